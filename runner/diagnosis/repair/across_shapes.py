"""Edits for queries of different shapes, as when one filters in a CTE and the other at the end.

Each SELECT of the agent's is compared with each of the reference's, by the names of their columns. The edits do not
add up to the reference, so they are tried alone or in pairs.
"""

from collections.abc import Iterator

from sqlglot import exp

from runner.diagnosis.repair import joins
from runner.diagnosis.repair.columns import column_edits
from runner.diagnosis.repair.edits import Edit, Piece, merged
from runner.diagnosis.repair.expressions import SelectPair
from runner.diagnosis.repair.filters import conditions, filter_edits
from runner.diagnosis.repair.modifiers import distinct_edits, limit_edits, order_edits
from runner.diagnosis.repair.nodes import (
    Node,
    aggregates_later,
    key,
    likeness,
    own_columns,
    own_nodes,
    unwrapped,
    words,
)
from runner.diagnosis.repair.sources import SchemaIndex, sources, tables_under

MOST_PAIRS = 60  # of SELECTs, the most alike first
MOST_DEPTH = 4  # of CTEs through which a column is followed
_VALUES = (exp.Column, exp.Func, exp.Binary, exp.Window)


def edits_across_shapes(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> list[Edit]:
    """The likeliest first. A mistake that is made in several places is also offered as one edit."""
    pairs = [(a, b) for a in own.find_all(exp.Select) for b in reference.find_all(exp.Select)]
    related = [(a, b) for a, b in pairs if tables_under(a) & tables_under(b)] if len(pairs) > 1 else []
    in_both = _parts(own) & _parts(reference)
    by_gist: dict[tuple[str, ...], dict[int, Edit]] = {}
    for a, b in sorted(related, key=lambda each: -likeness(*each))[:MOST_PAIRS]:
        pair = SelectPair(a, b, schema, ByName(a, schema), lambda *_: [])
        for coarse in _edits(pair, tables_under(reference)):
            for edit in (coarse, *coarse.finer):
                if edit.finding and not _is_only_moved(edit, in_both):
                    by_gist.setdefault(edit.finding.gist, {}).setdefault(id(edit.at), edit)
    found: list[Edit] = []
    for same in (list(each.values()) for each in by_gist.values()):
        found += same if len(same) == 1 else [*same, merged(same)]
    return sorted(found, key=_unlikeliness)


def _edits(pair: SelectPair, wanted_tables: set[str]) -> Iterator[Edit]:
    paired, extra, _ = joins.pair_sources(pair)
    yield from filter_edits(pair, {other.alias: own.join for own, other in paired}, ())
    columns = column_edits(pair, "some" if pair.own.parent else "all")
    yield from () if aggregates_later(pair.own, pair.other) else columns.edits
    yield from distinct_edits(pair)
    if (order := pair.other.args.get("order")) and (piece := pair.translate(order)):
        yield from order_edits(pair.own, piece, columns.changed)
    if pair.other.args.get("limit"):
        yield from limit_edits(pair.own, pair.other)
    yield from joins.side_edits(pair, paired)
    yield from (joins.drop_join(pair, each) for each in extra if not tables_under(each.node) <= wanted_tables)


class ByName:
    """Writes parts of the reference for one SELECT of the agent's, by what their columns are called or made of."""

    def __init__(self, select: exp.Select, schema: SchemaIndex) -> None:
        self._schema = schema
        self._visible = [(source, schema.columns(source)) for source in sources(select)]
        self._computed = {
            key(spelled_out(item, schema), tables=False): exp.column(item.args["alias"], source.identifier)
            for source, columns in self._visible
            for item in columns.values()
            if isinstance(item, exp.Alias) and not item.this.is_number
        }

    def __call__(self, node: Node) -> Piece | None:
        holder = exp.Paren(this=node.copy())
        inner = {each.alias for query in node.find_all(exp.Select) for each in sources(query)}
        for part, copy in list(zip(node.dfs(), holder.this.dfs(), strict=True)):
            if copy.root() is not holder or (isinstance(part, exp.Column) and part.table.lower() in inner):
                continue
            if not inner and isinstance(part, _VALUES) and (computed := self._computed_as(part)):
                copy.replace(computed.copy())
            elif isinstance(part, exp.Column):
                if not (column := self._column(part)):
                    return None
                bracketed = isinstance(column, exp.Binary) and isinstance(copy.parent, exp.Binary)
                copy.replace(exp.Paren(this=column) if bracketed else column)
        return Piece(holder.this.pop())

    def _computed_as(self, part: Node) -> Node | None:
        return self._computed.get(key(spelled_out(part, self._schema), tables=False)) if self._computed else None

    def _column(self, column: exp.Column) -> Node | None:
        """One that the reference computes in a subquery is replaced by its definition, where that can be written."""
        definition = definition_of(column, self._schema)
        if definition and (defined := self(definition)):
            return defined.node
        name, table = column.name.lower(), column.meta.get("table", "").lower()
        holders = [
            each for each, names in self._visible if name in names and (definition or each.table in (None, table))
        ]
        if not holders:
            return None
        copy = column.copy()
        copy.set("table", max(holders, key=lambda each: table in tables_under(each.node)).identifier)
        return copy


def spelled_out(node: Node, schema: SchemaIndex, depth: int = MOST_DEPTH) -> Node:
    """In terms of the warehouse's own columns."""
    holder = exp.Paren(this=node.copy())
    for column, copy in list(zip(own_columns(node), own_columns(holder.this), strict=True)):
        if depth and (definition := definition_of(column, schema)):
            copy.replace(spelled_out(definition, schema, depth - 1))
    return holder


def definition_of(column: exp.Column, schema: SchemaIndex) -> Node | None:
    select = column.find_ancestor(exp.Select)
    for source in sources(select) if select else ():
        if source.alias == column.table.lower() and source.query:
            item = schema.columns(source).get(column.name.lower())
            return item.unalias() if item else None
    return None


def _parts(query: exp.Query) -> set[str]:
    """Its conditions, columns and keys, without the names of their tables."""
    found: list[Node] = []
    for select in query.find_all(exp.Select):
        found += [each.node for each in conditions(select)]
        found += [each for each in own_nodes(select) if isinstance(each, exp.AggFunc | exp.Distinct)]
    return {key(each, tables=False) for each in found}


def _is_only_moved(edit: Edit, in_both: set[str]) -> bool:
    """Whether it adds, drops or replaces something that both queries have somewhere."""
    nodes = edit.finding.nodes if edit.finding else []
    return edit.clause != "order" and bool(nodes) and all(key(each, tables=False) in in_both for each in nodes)


def _unlikeliness(edit: Edit) -> tuple[bool, float]:
    """A part that is nearly the reference's is the likeliest mistake, and then one that is missing or added."""
    nodes = edit.finding.nodes if edit.finding else []
    near = len(nodes) == 2 and bool(words(nodes[0]) & words(nodes[1]) or nodes[0].is_number)
    return edit.clause not in ("filter", "columns", "joins"), 0 if near else 1 + len(nodes)


def meaning(node: Node, schema: SchemaIndex) -> str:
    """Equal for the same value at any level of either query. Which rows an aggregate takes is left out."""
    value = unwrapped(spelled_out(node, schema))
    if isinstance(value, exp.Select):  # a subquery that stands for one figure
        value = unwrapped(value.expressions[0])
    value = value.this if isinstance(value, exp.Filter) else value
    if isinstance(value, exp.Sum) and isinstance(case := unwrapped(value.this), exp.Case):
        taken = case.args["ifs"][0].args["true"]
        value = exp.Count() if taken.name == "1" else exp.Sum(this=taken.copy())
    return "count" if isinstance(value, exp.Count) and not value.find(exp.Distinct) else key(value, tables=False)
