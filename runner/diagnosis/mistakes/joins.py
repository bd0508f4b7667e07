"""Mistakes in joins: the wrong kind, the wrong key, a condition left out, or a whole join too few or too many."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from sqlglot import exp

from runner.diagnosis.mistakes.filters import is_guaranteed
from runner.diagnosis.mistakes.logic import is_link, tests_in
from runner.diagnosis.mistakes.mistake import Mistake
from runner.diagnosis.mistakes.shape import QueryShape, arms, user_of
from runner.diagnosis.mistakes.uniqueness import Determined, counts_rows, group_keys, is_grouped
from runner.diagnosis.repair.nodes import Node, aggregates, conjuncts, key, own_columns, unwrapped
from runner.diagnosis.repair.sources import Source

MOST_NEEDLESS = 4  # joins for one SELECT, each of which costs a query


def in_select(shape: QueryShape, select: Node) -> Iterator[Mistake]:
    for source in shape.sources(select):
        if (join := source.join) and join.args.get("on") and join.kind in ("", "INNER", "OUTER"):
            links = [each for each in conjuncts(join.args["on"]) if is_link(each)]
            yield from _other_kind(shape, select, source, join)
            yield from _left_out(shape, select, source, join)
            for link in links:
                yield from _other_key(shape, select, link)
                if len(links) > 1:  # never the only one, which would pair every row with every other
                    yield _without_link(shape, select, link, source.name)
    own = {each.alias for each in shape.sources(select)}
    for link in (each for each in conjuncts(select.args.get("where")) if is_link(each)):
        if outer := [each for each in own_columns(link) if each.table.lower() not in own]:
            mistake = _without_link(shape, select, link, outer[0].meta.get("table", "the outer query"))
            user = user_of(select)
            yield replace(mistake, exposed_by=None) if user and is_guaranteed(shape, select, user) else mistake
    yield from islice(_needless_joins(shape, select), MOST_NEEDLESS)


def _other_kind(shape: QueryShape, select: Node, source: Source, join: exp.Join) -> Iterator[Mistake]:
    """An inner join is what people write by default, so only an outer one shows that its author chose it."""
    new = join.copy()
    new.set("side", None if join.side else "LEFT")
    new.set("kind", None)
    kinds = [f"{side} JOIN" if side else "an inner join" for side in (new.side, join.side)]
    keeps_rows = join.side == "LEFT" and shape.matters(join) and _keeps_unmatched_rows(shape, select, source, join)
    data = f"a row of {_partner(shape, select, source, join)} with no match in {source.name}"
    if is_grouped(select):  # the data may have such a row already, in a group whose figures it does not change
        data += ", which adds a group or changes a figure"
    yield Mistake(
        cause="joins",
        changes=[(join, new)],
        wrong=f"with {kinds[0]} to {source.name} in place of {kinds[1]}",
        shared="use the wrong kind of join",
        exposed_by=data if keeps_rows else None,
    )


def _keeps_unmatched_rows(shape: QueryShape, select: Node, source: Source, join: exp.Join) -> bool:
    """Whether a row can lack a match in this LEFT JOIN, and then show in the result."""
    conditions = conjuncts(join.args["on"])
    if all(is_link(each) and _always_matches(shape, select, source, each) for each in conditions):
        return False
    theirs = {shape.identity(exp.column(name, source.alias), select) for name in shape.index.columns(source)}
    for condition, owner in shape.conditions_around(select):
        if source.query and any(owner is each or owner.parent_select is each for each in arms(source.query)):
            continue
        tested = {shape.identity(each, owner) for each in own_columns(condition)}
        keeps_null = any(_accepts_null(each) for each in tests_in(condition))
        if tested & theirs and not keeps_null and _reads(shape, owner, select):
            return False
    measures = [each for item in select.expressions for each in aggregates(item)]
    if is_grouped(select) and not group_keys(select):  # aggregates of the joined table skip the NULLs
        return not all(any(c.table.lower() == source.alias for c in own_columns(each)) for each in measures)
    return True


def _reads(shape: QueryShape, reader: Node, select: Node) -> bool:
    return reader is select or any(_reads(shape, reader, each) for each, _ in shape.readers(select))


def _accepts_null(test: Node) -> bool:
    if isinstance(test, exp.Is):
        return not (isinstance(test.parent, exp.Not) or test.args.get("negate"))
    if isinstance(test, exp.GT | exp.GTE) and isinstance(test.this, exp.Count):
        return False
    return bool(test.find(exp.Coalesce, exp.Count, exp.NullSafeNEQ))


def _always_matches(shape: QueryShape, select: Node, source: Source, link: Node) -> bool:
    own, joined = sorted(own_columns(link), key=lambda each: each.table.lower() == source.alias)
    child, parent = shape.origin(own, select), shape.origin(joined, select)
    if source.query and child and parent and child.table == parent.table:  # such as totals of the same rows
        owners = (shape.trace(each, select)[1] for each in (own, joined))
        ours, theirs = ({key(each, tables=False) for each in shape.conditions(owner)} for owner in owners)
        return child.column == parent.column and theirs <= ours
    is_whole = not (source.query and any(shape.conditions(arm) for arm in arms(source.query)))
    return is_whole and shape.refers_to(child, parent) and _is_never_null(shape, select, own)


def _is_never_null(shape: QueryShape, select: Node, column: exp.Column) -> bool:
    """Also where its table comes by a LEFT JOIN that always matches."""
    source = shape.source_of(column, select)
    if not (source and source.table and source.join and source.join.side == "LEFT"):
        return not shape.is_nullable(column, select)
    links = conjuncts(source.join.args.get("on"))
    matches = all(is_link(each) and _always_matches(shape, select, source, each) for each in links)
    return matches and column.name.lower() in shape.constraints(source.table).not_null


def _left_out(shape: QueryShape, select: Node, source: Source, join: exp.Join) -> Iterator[Mistake]:
    """A join whose columns are never used is there to keep the rows that have a match."""
    inside = {id(each) for each in join.dfs()}
    columns = (each for each in select.find_all(exp.Column) if id(each) not in inside)
    if join.side or select.is_star or any(each.table.lower() == source.alias for each in columns):
        return
    others = (each for each in own_columns(join.args["on"]) if each.table.lower() != source.alias)
    is_lookup = bool(source.table) and Determined(shape, select, others).has_row_of(source)
    audited = shape.matters(join) and not is_lookup and not shape.case.expected_tables
    partner = _partner(shape, select, source, join)
    data = f"a row of {partner} with no match in {source.name}" + ", or several" * counts_rows(shape, select)
    yield Mistake(
        cause="joins",
        changes=[(join, None)],
        wrong=f"without the join to {source.name}",
        shared=f"lack a join to {source.name.lower()}",
        exposed_by=data if audited else None,
    )


def _other_key(shape: QueryShape, select: Node, link: Node) -> Iterator[Mistake]:
    """In place of a foreign key: another that leads to the same table, or the table's own id."""
    for own, other in (sides := own_columns(link), sides[::-1]):
        source, parent = shape.source_of(own, select), shape.origin(other, select)
        if not (source and source.table and parent):
            continue
        constraints, wanted = shape.constraints(source.table), (parent.table, parent.column)
        names = [name for name, to in constraints.references.items() if to == wanted]
        names += [parent.column] * ({parent.column} in constraints.keys and source.table != parent.table)
        is_foreign = own.name.lower() in names or own.name.lower().endswith("_id")
        # Where the query uses both keys, as for flights in either direction, an exchange may mean the same.
        used = {key(each) for each in shape.tree.find_all(exp.Column) if is_link(each.parent or each)}
        is_read = sum(each.table == other.table for each in select.find_all(exp.Column)) > 1 or select.is_star
        for name in (each for each in names if is_foreign and each != own.name.lower()):
            new = shape.index.columns(source).get(name, exp.column(name))
            new.set("table", source.identifier)
            audited = is_read and shape.matters(link) and key(new) not in used
            yield Mistake(
                cause="joins",
                changes=[(own, new)],
                wrong=f"that joins on {source.name}.{new.name} in place of {source.name}.{own.name}",
                shared="join on the wrong columns",
                exposed_by=f"rows of {source.name} for which the two give different results" if audited else None,
            )


def _without_link(shape: QueryShape, select: Node, link: Node, name: str) -> Mistake:
    left, right = map(unwrapped, link.iter_expressions())
    is_implied = Determined(shape, select, [left], without=link).has(right) and isinstance(link.parent, exp.And)
    is_implied &= Determined(shape, select, [right], without=link).has(left)
    join = link.find_ancestor(exp.Join, exp.Select)
    if isinstance(join, exp.Join):  # the rest of a composite key may already find the row
        rest = [each for other in conjuncts(join.args["on"]) if other is not link for each in own_columns(other)]
        found = Determined(shape, select, rest, without=link)
        is_implied |= found.has(left) or found.has(right)
    return Mistake(
        cause="joins",
        changes=[(link, None)],
        wrong=f"without the join condition {shape.text(link)}",
        shared="lack a join condition",
        exposed_by=None if is_implied or not shape.matters(link) else f"a row that matches {name} in all else",
    )


def _partner(shape: QueryShape, select: Node, source: Source, join: exp.Join) -> str:
    others = (shape.source_of(each, select) for each in own_columns(join.args["on"]))
    return next((each.name for each in others if each and each is not source), shape.sources(select)[0].name)


def _needless_joins(shape: QueryShape, select: Node) -> Iterator[Mistake]:
    """A needless join to a table that has several rows for each of those that are counted or added up."""
    if not any(isinstance(each, exp.Sum | exp.Count | exp.Avg) for each in aggregates(select)):
        return
    read = {source.table: source for source in shape.sources(select) if source.table}
    for table, source in read.items():
        for child, foreign, own in shape.children_of(table):
            if child.name.lower() not in read:
                link = exp.column(foreign, "_child", quoted=True).eq(exp.column(own, source.identifier))
                joined = select.copy()
                joined.append("joins", exp.Join(this=exp.alias_(child, "_child", table=True), on=link))
                for column in joined.find_all(exp.Column):
                    column.meta.pop("bare", None)  # the new table may have a column of that name
                wrong = f"with a join to {child.name}, which repeats rows of {source.name}"
                shared = f"repeat rows by joining {child.name.lower()}"
                yield Mistake(cause="joins", changes=[(select, joined)], wrong=wrong, shared=shared)
