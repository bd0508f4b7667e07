"""Differences in which tables a SELECT reads, and in how it joins them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from runner.diagnosis.repair.edits import Draft, Edit, EditPhase, remove
from runner.diagnosis.repair.expressions import SelectPair
from runner.diagnosis.repair.filters import Condition, conditions
from runner.diagnosis.repair.nodes import Node, key, likeness, own_columns, pair_off, unwrapped
from runner.diagnosis.repair.sources import Source, sources, tables_under
from runner.diagnosis.repair.wording import Finding, listed

_JOINS = {"": "an inner join", "LEFT": "a left join", "RIGHT": "a right join", "FULL": "a full join"}


def pair_sources(pair: SelectPair) -> tuple[list[tuple[Source, Source]], list[Source], list[Source]]:
    """The sources that stand for each other, the agent's others, and the reference's others."""

    def same_table(own: Source, other: Source) -> float:
        """A table that is joined twice is told apart by how it is used."""
        if not own.table or own.table != other.table:
            return 0
        return 1 + (likeness(own.join, other.join) if own.join and other.join else own.join is other.join)

    def similar_queries(own: Source, other: Source) -> float:
        if not (own.query and other.query and same_data(own, other)):
            return 0
        return same_data(own, other) + likeness(own.query, other.query)

    def same_data(own: Source, other: Source) -> float:
        ours, theirs = tables_under(own.node), tables_under(other.node)
        return len(ours & theirs) / max(len(ours | theirs), 1)

    def can_stand_in(own: Source, other: Source) -> bool:
        used = {each.name.lower() for each in own_columns(pair.own) if each.table.lower() == own.alias}
        return used <= pair.schema.columns(other).keys()

    scores = same_table, similar_queries, same_data, can_stand_in, lambda own, other: bool(own.query and other.query)
    return pair_off(sources(pair.own), sources(pair.other), *scores)


def replace_source(pair: SelectPair, own: Source, other: Source) -> Edit:
    new = other.node.copy()
    new.set("alias", exp.TableAlias(this=own.identifier, columns=new.args["alias"].args.get("columns")))

    def apply(draft: Draft) -> None:
        draft.ambiguous.update(pair.schema.columns(other))
        draft.replace(own.node, new)

    if own.table in tables_under(other.node) and other.query and _has_one_row_each(other.query):
        does = "joins every row of {0}, which repeats rows" if len(sources(pair.own)) > 1 else "reads every row of {0}"
        template = f"{does}, where the reference first reduces it to one row for each key"
        finding = Finding(template, own.name, shared=f"do not aggregate {own.name.lower()} first")
        return Edit(pair.own, "joins", finding, apply, explains_columns=True)
    if other.table in tables_under(own.node) and own.query and (group := own.query.args.get("group")):
        template = "first reduces {0} to one row for each {1}, where the reference reads every row"
        finding = Finding(
            template,
            other.name,
            listed(group.expressions) if group.expressions else "group",
            shared=f"aggregate {other.table} too early",
        )
        return Edit(pair.own, "joins", finding, apply, explains_columns=True)
    ours, theirs = (f"{each.node.text('db')}.{each.name}".lstrip(".") for each in (own, other))
    quoted = exp.Subquery(this=other.query.copy()) if other.query else theirs
    shared = f"read {ours} in place of {theirs}".lower()
    finding = Finding("reads {0}, where the reference reads {1}", ours, quoted, shared=shared)
    return Edit(pair.own, "joins", finding, apply)


def add_joins(
    pair: SelectPair, missing: Sequence[Source], register: Callable[[Source, Edit], None], settled: set[int]
) -> Iterator[Edit]:
    """Each comes after the sources that its condition uses. The conditions that they take are added to `settled`."""
    waiting, theirs = list(missing), conditions(pair.other)

    def conditions_of(source: Source) -> list[Condition]:
        absent = {each.alias for each in waiting if each is not source}
        own = (
            c
            for c in theirs
            if (c.is_link and source.alias in c.aliases) or (c.join and c.join.side and c.join is source.join)
        )
        return [each for each in own if not each.aliases & absent and id(each.node) not in settled]

    while waiting:
        source = next((each for each in waiting if conditions_of(each)), waiting[0])
        taken = conditions_of(source)
        waiting.remove(source)
        settled.update(id(each.node) for each in taken)
        edit = _add_join(pair, source, [each.node for each in taken])
        register(source, edit)
        yield edit


def _add_join(pair: SelectPair, source: Source, on: list[Node]) -> Edit:
    piece = pair.translate(exp.and_(*on)) if on else None
    joined = [
        each for each in sources(pair.other) if any(c.table.lower() == each.alias for n in on for c in own_columns(n))
    ]
    others_optional = any(_is_optional(pair.other, each) for each in joined if each.alias != source.alias)
    side = "LEFT" if _is_optional(pair.other, source) else "RIGHT" if others_optional else None
    join = exp.Join(
        this=source.node.copy(), on=piece and piece.node, side=piece and side, kind=None if piece else "CROSS"
    )

    def apply(draft: Draft) -> None:
        draft.ambiguous.update(pair.schema.columns(source))
        if draft[pair.own].args.get("from_"):
            draft[pair.own].append("joins", join.copy())
        else:
            draft.set(pair.own, "from_", exp.From(this=source.node.copy()))

    joined_with = exp.Subquery(this=source.query.copy()) if source.query else source.name  # an alias says nothing
    finding = Finding("lacks the join to {0}", joined_with, shared=f"lack a join to {source.name.lower()}")
    return Edit(pair.own, "joins", finding, apply, piece.needs if piece else ())


def drop_join(pair: SelectPair, source: Source) -> Edit:
    """It changes nothing while the query still uses the table for more than the join."""

    def apply(draft: Draft) -> None:
        select, node = draft[pair.own], draft[source.node]
        assert isinstance(select, exp.Select)
        joins, clause = select.args.get("joins"), node.parent
        is_outer = isinstance(clause, exp.Join) and clause.side
        links = (
            c
            for c in conditions(select)
            if (c.is_link and source.alias in c.aliases) or (is_outer and c.join is clause)
        )
        own = [each.node for each in links]
        own += _unread_columns(select, source.alias)
        joining = {id(column) for each in own for column in each.find_all(exp.Column)}
        if not (joins and clause) or any(id(each) not in joining for each in _uses(select, source.alias)):
            return
        linked = [each for each in joins if each.args.get("on")]
        for each in own:
            remove(each)
        gone = clause if isinstance(clause, exp.Join) else joins[0]
        if rest := gone.args.get("on"):
            draft.add_condition(pair.own, "where", rest)
        if gone is not clause:
            clause.set("this", gone.this)
        gone.pop()
        for join in (each for each in linked if not each.args.get("on")):
            join.set("kind", "CROSS")  # after a comma, PostgreSQL would hide the earlier tables from a later ON
            join.set("side", None)

    shared = f"add a join to {source.name.lower()}"
    finding = Finding("joins {0}, which the reference does not", source.name, shared=shared)
    return Edit(pair.own, "joins", finding, apply, phase=EditPhase.DROP_JOINS, dropped_join=source)


def subquery_for_joins(pair: SelectPair, extra: Sequence[Source], drops: Sequence[Edit]) -> Iterator[Edit]:
    """Where the agent joins a table that the reference only tests, with IN or EXISTS."""
    for condition in conditions(pair.other):
        tested = [(s, drop) for s, drop in zip(extra, drops, strict=True) if s.table in tables_under(condition.node)]
        if not tested or condition.arg != "where" or not (piece := pair.translate(condition.node)):
            continue
        aliases = {source.alias for source, _ in tested}
        stale = [each.node for each in conditions(pair.own) if each.aliases & aliases and not each.is_link]

        def apply(draft: Draft, stale: list[Node] = stale, new: Node = piece.node) -> None:
            for node in stale:
                draft.remove(node)
            draft.add_condition(pair.own, "where", new)

        name = tested[0][0].name
        finding = Finding(
            "joins {0}, where the reference tests {1}",
            name,
            piece.node,
            shared=f"join {name.lower()} in place of a subquery",
        )
        silent = tuple(replace(drop, finding=None) for _, drop in reversed(tested))
        repeating = tested[0][0] if _tests_the_same_rows(condition.node, stale) else None
        yield Edit(pair.own, "joins", finding, apply, piece.needs + silent, dropped_join=repeating)


def _tests_the_same_rows(test: Node, filters: Sequence[Node]) -> bool:
    """Whether IN or EXISTS looks for just what a join with these filters finds, so that the join only repeats rows."""
    inner = test.find(exp.Select) if isinstance(unwrapped(test), exp.In | exp.Exists) else None
    if not inner or inner.args.get("limit") or inner.args.get("group"):
        return False
    theirs = (each.node for each in conditions(inner) if not each.is_link)
    return {key(each, tables=False) for each in theirs} == {key(each, tables=False) for each in filters}


def side_edits(pair: SelectPair, paired: Sequence[tuple[Source, Source]]) -> Iterator[Edit]:
    """Inner against outer joins. The two queries may list their tables in different orders."""
    optional = [_is_optional(pair.other, other) for _, other in paired]
    used = {each.join.side for each in sources(pair.other) if each.join}
    for place, (own, _) in enumerate(paired):
        if not (own.join and own.join.args.get("on")):
            continue
        earlier = place > 0 and all(optional[:place])
        side = ("FULL" if earlier and "FULL" in used else "LEFT") if optional[place] else "RIGHT" if earlier else ""
        if side != own.join.side:
            yield _change_side(pair, own, own.join, side, side if side in used or not side else max(used))


def _change_side(pair: SelectPair, source: Source, join: exp.Join, side: str, their_side: str) -> Edit:
    """`their_side` is how the reference writes the join that is `side` in the agent's order of tables."""

    def apply(draft: Draft) -> None:
        draft[join].set("side", side or None)
        draft[join].set("kind", None)

    ours, theirs = _JOINS[join.side], _JOINS[their_side]
    partner = joined_to(pair.own, source)
    unmatched = {"LEFT": "the rows of {1}", "RIGHT": "the rows of {0}"}.get(side or join.side, "the rows")
    does = "keeps" if not side or join.side == "FULL" else "drops"
    effect = f"{does} {'all the rows' if join.side == 'FULL' else unmatched} that have no match"
    template = f"uses {ours} between {{1}} and {{0}}, which {effect}, where the reference "
    template += "has the two the other way round" if ours == theirs else f"uses {theirs}"
    shared = "keep the wrong side of an outer join" if ours == theirs else f"use {ours} in place of {theirs}"
    return Edit(join, "joins", Finding(template, source.name, partner, shared=shared), apply)


def joined_to(select: exp.Select, source: Source) -> str:
    """The name of the first source that a condition links it with."""
    linked = linked_to(select, source)
    return next((each.name for each in sources(select) if each.alias in linked), "the other tables")


def linked_to(select: exp.Select, source: Source) -> set[str]:
    """The aliases of the sources that a condition links it with."""
    return set().union(*(each.aliases for each in conditions(select) if source.alias in each.aliases)) - {source.alias}


def _is_optional(select: exp.Select, source: Source) -> bool:
    """Whether a row of the result may have no row of this source."""
    found = sources(select)
    later = found[[each.alias for each in found].index(source.alias) + 1 :]
    own_side = source.join.side if source.join else ""
    return own_side in ("LEFT", "FULL") or any(each.join and each.join.side in ("RIGHT", "FULL") for each in later)


def _unread_columns(select: exp.Select, alias: str) -> list[Node]:
    """The columns of one source that a CTE or a subquery passes on, and that nothing else in the query names."""
    if not isinstance(select.parent, exp.CTE | exp.Subquery) or select.find_ancestor(exp.Where):
        return []
    outside = select.root().walk(prune=lambda node: node is select)
    named = {each.name.lower() for each in outside if isinstance(each, exp.Column)}
    passed_on = (item for item in select.expressions if isinstance(item.unalias(), exp.Column))
    return [
        item for item in passed_on if item.unalias().table.lower() == alias and item.output_name.lower() not in named
    ]


def _uses(select: exp.Select, alias: str) -> Iterator[Node]:
    """The columns that refer to one of its sources. A subquery may have another source with that alias."""

    def hides(node: Node) -> bool:
        inner = node is not select and isinstance(node, exp.Select)
        return isinstance(node, exp.With) or (inner and any(each.alias == alias for each in sources(node)))

    return (each for each in select.walk(prune=hides) if isinstance(each, exp.Column) and each.table.lower() == alias)


def _has_one_row_each(query: exp.Query) -> bool:
    return bool(query.args.get("group") or query.args.get("distinct"))
