"""Walks the two queries side by side, and lists the edits that together make the agent's into the reference."""

from collections.abc import Iterator

from sqlglot import exp

from runner.diagnosis.repair import joins, set_operations
from runner.diagnosis.repair.columns import ColumnDiff, column_edits, renamings
from runner.diagnosis.repair.edits import Edit, Piece
from runner.diagnosis.repair.expressions import SelectPair, Use
from runner.diagnosis.repair.filters import conditions, filter_edits
from runner.diagnosis.repair.modifiers import distinct_edits, limit_edits, order_edits
from runner.diagnosis.repair.nodes import Node, aggregates_later, likeness, unwrapped
from runner.diagnosis.repair.sources import SchemaIndex, Source, first_select, sources

MOST_OTHER_LEVELS = 2


class Alignment:
    """Learns what the agent calls each table and column of the reference, from the innermost queries outward."""

    def __init__(self, own: exp.Query, reference: exp.Query, schema: SchemaIndex, use: Use = "all") -> None:
        self.alternatives: list[Edit] = []  # to be tried in place of some of `edits`, and not with them all
        self._root = first_select(own)
        self._schema = schema
        self._aliases: dict[str, exp.Identifier] = {}  # every alias of the reference is unique
        self._names: dict[tuple[str, str], exp.Identifier] = {}  # by the reference's alias and column
        self._needs: dict[tuple[str, str | None], Edit] = {}  # the same; None stands for any column
        self._columns: dict[int, ColumnDiff] = {}  # by the id of the agent's SELECT
        self._compared: set[int] = set()
        self._pairs: set[tuple[int, int]] = set()
        self._queries = own, reference
        self.edits = self._compare(own, reference, use)

    def of_other_levels(self) -> list[list[Edit]]:
        """The edits between SELECTs that read the same tables but lie at different depths, so were not compared."""
        ours, theirs = (list(query.find_all(exp.Select)) for query in self._queries)
        pairs = [(a, b) for a in ours for b in theirs if (id(a), id(b)) not in self._pairs and _tables(a) & _tables(b)]
        closest = sorted(pairs, key=lambda pair: -likeness(*pair))[:MOST_OTHER_LEVELS]
        found = [(a, b, Alignment(a, b, self._schema, "all" if a is self._root else "some")) for a, b in closest]
        return [
            [edit for edit in each.edits if edit.clause in ("filter", "joins") or not aggregates_later(a, b)]
            for a, b, each in found
        ]

    def _translate(self, node: Node) -> Piece:
        copy, needs = node.copy(), []
        for column in copy.find_all(exp.Column):
            alias, name = column.table.lower(), column.name.lower()
            needs += [self._needs[each] for each in ((alias, None), (alias, name)) if each in self._needs]
            if alias in self._aliases:
                column.set("table", self._aliases[alias].copy())
            if (alias, name) in self._names:
                column.set("this", self._names[alias, name].copy())
        return Piece(copy, tuple(dict.fromkeys(needs)))

    def _compare(self, own: Node, other: Node, use: Use) -> list[Edit]:
        own, other = unwrapped(own), unwrapped(other)
        if id(own) in self._compared:  # a CTE that is read twice
            return []
        self._compared.add(id(own))
        if isinstance(own, exp.Select) and isinstance(other, exp.Select):
            return list(self._selects(SelectPair(own, other, self._schema, self._translate, self._compare), use))
        if not (isinstance(own, exp.SetOperation) or isinstance(other, exp.SetOperation)):
            return []
        paired, edits = set_operations.align(own, other, self._translate)
        self._compared.discard(id(own))
        edits = [edit for ours, theirs in paired for edit in self._compare(ours, theirs, "all")] + edits
        self._compared.add(id(own))
        if isinstance(own, exp.SetOperation):
            edits += order_edits(own, self._order_of_set(own, other), {})
            edits += limit_edits(own, other)
        return edits

    def _selects(self, pair: SelectPair, use: Use) -> Iterator[Edit]:
        self._pairs.add((id(pair.own), id(pair.other)))
        paired, extra, missing = joins.pair_sources(pair)
        for own, other in paired:
            yield from self._sources(pair, own, other)
        settled = {id(c.node) for c in conditions(pair.own) if c.is_link and c.aliases & {s.alias for s in extra}}
        added = list(joins.add_joins(pair, missing, self._note_join, settled))
        dropped = [joins.drop_join(pair, source) for source in extra]
        yield from filter_edits(pair, {other.alias: own.join for own, other in paired}, settled)
        columns = self._columns[id(pair.own)] = column_edits(pair, use)
        yield from columns.edits
        yield from distinct_edits(pair)
        if not isinstance(pair.other.parent, exp.SetOperation) or isinstance(pair.own.parent, exp.SetOperation):
            order = pair.other.args.get("order")
            yield from order_edits(pair.own, self._translate(order) if order else None, columns.changed)
            yield from limit_edits(pair.own, pair.other)
        yield from joins.side_edits(pair, paired)
        yield from (*reversed(dropped), *added)
        self.alternatives += joins.subquery_for_joins(pair, extra, dropped)
        if pair.own is self._root:
            self.alternatives += renamings(pair, columns)

    def _sources(self, pair: SelectPair, own: Source, other: Source) -> Iterator[Edit]:
        self._aliases[other.alias] = own.identifier
        if own.query and other.query:
            yield from self._compare(own.query, other.query, "some")
            self._note_columns(own, other)
        elif own.table != other.table or own.node.text("db").lower() != other.node.text("db").lower():
            yield (replacing := joins.replace_source(pair, own, other))
            for name in self._schema.columns(other).keys() - self._schema.columns(own).keys():
                self._needs[other.alias, name] = replacing

    def _note_columns(self, own: Source, other: Source) -> None:
        diff = self._columns.get(id(first_select(own.query or own.node)), ColumnDiff())
        own_names = {id(item): name for name, item in self._schema.columns(own).items()}
        for place, name in enumerate(self._schema.columns(other)):
            partner = diff.partners.get(place)
            if isinstance(partner, Edit):
                self._needs[other.alias, name] = partner
            elif partner and (spelled := partner.args.get("alias") or partner.this):
                own_name = own_names.get(id(partner), partner.output_name.lower())
                is_own = isinstance(spelled, exp.Identifier) and spelled.name.lower() == own_name
                self._names[other.alias, name] = spelled if is_own else exp.to_identifier(own_name or name)

    def _note_join(self, source: Source, edit: Edit) -> None:
        self._needs[source.alias, None] = edit

    def _order_of_set(self, own: Node, other: Node) -> Piece | None:
        """The ORDER BY of a set operation can name only result columns, which the agent may call otherwise."""
        if not other.args.get("order"):
            return None
        order, diff = other.args["order"].copy(), self._columns.get(id(first_select(own)), ColumnDiff())
        names = [item.output_name.lower() for item in self._schema.outputs(other)]
        for column in list(order.find_all(exp.Column)):
            partner = diff.partners.get(names.index(name)) if (name := column.name.lower()) in names else None
            if isinstance(partner, Node) and partner.output_name:
                column.replace(exp.column(partner.output_name))
        return Piece(order)


def _tables(select: exp.Select) -> set[str]:
    return {source.table for source in sources(select) if source.table}
