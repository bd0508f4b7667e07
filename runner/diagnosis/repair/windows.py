"""Edits for a window function that the reference writes in another way, or computes before a filter."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from sqlglot import exp

from runner.diagnosis.repair.across_shapes import ByName, meaning
from runner.diagnosis.repair.edits import Draft, Edit, clause_of
from runner.diagnosis.repair.filters import conditions
from runner.diagnosis.repair.nodes import (
    Node,
    column_alias,
    conjuncts,
    key,
    own_columns,
    own_nodes,
    parts_of,
)
from runner.diagnosis.repair.sentences import of_column
from runner.diagnosis.repair.sources import SchemaIndex, Source, sources
from runner.diagnosis.repair.wording import Finding, column_names

_WRAPPED = "windowed"  # the alias of a SELECT that is made a subquery, so that a filter can follow it
_WINDOW_FUNCTIONS = ({exp.Lag, exp.Lead}, {exp.RowNumber, exp.Rank, exp.DenseRank}, {exp.FirstValue, exp.LastValue})


def window_edits(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    yield from _window_functions(own, reference)
    yield from _windows(own, reference, schema)
    yield from _early_filters_with_bounds(own, reference, schema)


def _window_functions(own: exp.Query, reference: exp.Query) -> Iterator[Edit]:
    """A function that is easily taken for another, such as LEAD for LAG."""
    for alike in _WINDOW_FUNCTIONS:
        for old, wanted in product(parts_of(own, *alike), dict.fromkeys(map(type, parts_of(reference, *alike)))):
            if wanted is not type(old):
                new = wanted(**old.copy().args)
                names = [each.sql_name() for each in (old, new) if isinstance(each, exp.Func)]
                finding = Finding("uses {0}, where the reference uses {1}", *names, shared=f"do not use {names[1]}")
                yield Edit(old, clause_of(old), finding, partial(Draft.replace, node=old, new=new))


def _windows(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    """Any keys by which the reference divides its rows, or the direction in which it sorts the same value anywhere."""
    for window in parts_of(own, exp.Window):
        if not window.parent_select:
            continue
        name, translate = column_alias(window), ByName(window.parent_select, schema)
        for partition in _partitions(reference):
            keys = list(map(translate, partition))
            new = window.copy()
            new.set("partition_by", [each.node for each in keys if each])
            if all(keys) and key(new) != key(window):
                finding = of_column(window, new, name, whole=False)
                yield Edit(window, clause_of(window), finding, partial(Draft.replace, node=window, new=new))
        for old, other in product(parts_of(window, exp.Ordered), parts_of(reference, exp.Ordered)):
            ways = ["descending" if each.args.get("desc") else "ascending" for each in (old, other)]
            if ways[0] != ways[1] and meaning(old.this, schema) == meaning(other.this, schema):
                new = other.copy()
                new.set("this", old.this.copy())
                template = f"sorts the window of {{0}} by {{1}} {ways[0]}, where the reference sorts {ways[1]}"
                finding = Finding(template, name or window.this, old.this, shared="sort in the wrong direction")
                yield Edit(old, "order", finding, partial(Draft.replace, node=old, new=new))


def _partitions(query: exp.Query) -> Iterator[Sequence[Node]]:
    """Without a window, GROUP BY, DISTINCT ON and a subquery's link to the outer query do the same work."""
    yield from (window.args.get("partition_by") or () for window in parts_of(query, exp.Window))
    if query.find(exp.Window):
        return
    yield from (group.expressions for group in parts_of(query, exp.Group) if group.expressions)
    yield from (each.args["on"].expressions for each in parts_of(query, exp.Distinct) if each.args.get("on"))
    for select in query.find_all(exp.Select):
        inner = {each.alias for each in sources(select)}
        links = [each.node for each in conditions(select) if each.is_link and not each.aliases <= inner]
        if links:
            yield [column for link in links for column in own_columns(link) if column.table.lower() in inner]


def early_filters(own: exp.Query) -> Iterator[Edit]:
    """A filter that keeps rows from a window, as when a running total or the latest row sees only those that pass."""
    readers = {id(each.query): (select, each) for select in own.find_all(exp.Select) for each in sources(select)}
    for select in own.find_all(exp.Select):
        if not any(isinstance(each, exp.Window) for each in own_nodes(select)):
            continue
        for tests, later in _filters_under(select):
            if select.args.get("qualify"):
                add = partial(Draft.add_condition, owner=select, arg="qualify", condition=later)
            elif id(select) in readers and not select.args.get("group"):
                add = partial(_filter_in_reader, later, select, *readers[id(select)])
            elif outside := _as_read(later, select, exp.to_identifier(_WRAPPED)):
                add = partial(_filter_outside, outside, select)
            else:
                continue
            template = "filters on {0} before the window is computed, and passes when it filters afterwards"
            finding = Finding(template, exp.and_(*tests), shared="filter before a window")
            yield Edit(tests[0], "filter", finding, partial(_move, tests, add))


def _early_filters_with_bounds(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    """The same, where the reference's window sees a wider range of that column, such as the year to date."""
    wanted = [each for where in parts_of(reference, exp.Where) for each in conjuncts(where)]
    for edit in early_filters(own):
        assert edit.finding and edit.at.parent_select
        early, select = edit.finding.nodes[0], edit.at.parent_select
        for bound in (each for each in wanted if column_names([each]) == column_names([early])):
            if piece := ByName(select, schema)(bound):
                template = "filters on {0} before the window is computed, where the reference computes it over {1}"
                add = partial(Draft.add_condition, owner=select, arg="where", condition=piece.node)
                finding = Finding(template, early, bound, shared=edit.finding.shared)
                yield Edit(edit.at, "filter", finding, add, needs=(replace(edit, finding=None),))


def _filters_under(select: exp.Select) -> Iterator[tuple[list[Node], Node]]:
    """The tests of each column, in it or in a query that it reads, each with how this SELECT would write them."""
    for owner, source in [(select, None), *((each.query, each) for each in sources(select) if each.query)]:
        by_column: dict[str, list[Node]] = {}
        for test in conjuncts(owner.args.get("where")):
            by_column.setdefault(column_names([test]), []).append(test)
        for tests in by_column.values():
            if later := _as_read(exp.and_(*tests), owner, source.identifier) if source else exp.and_(*tests):
                yield tests, later


def _as_read(test: Node, select: Node, alias: exp.Identifier) -> Node | None:
    """A SELECT's test as its reader would write it. A month stands in for its days, where only that is given."""
    holder = exp.Paren(this=test.copy())
    given = [each for each in select.expressions if each.output_name and not each.find(exp.AggFunc, exp.Window)]
    for column in own_columns(holder):
        items = [each for each in given if list(map(key, own_columns(each))) == [key(column)]]
        item = min(items, key=lambda each: key(each) != key(column), default=column if select.is_star else None)
        if item is None:
            return None
        column.replace(exp.column((item.args.get("alias") or item.this).copy(), alias.copy()))
    written: Node = holder.this.pop()
    return written


def _move(tests: Sequence[Node], add: Callable[[Draft], None], draft: Draft) -> None:
    for test in tests:
        draft.remove(test)
    add(draft)


def _filter_in_reader(test: Node, select: exp.Select, reader: Node, source: Source, draft: Draft) -> None:
    moved, names = test.copy(), {key(each): each.args.get("alias") for each in select.expressions}
    for column in own_columns(moved):
        if key(column) not in names and not select.is_star:
            names[key(column)] = None
            draft[select].append("expressions", column.copy())
        if alias := names.get(key(column)):
            column.set("this", alias.copy())
        column.set("table", source.identifier)
        column.meta.pop("bare", None)
    draft.add_condition(reader, "where", moved)


def _filter_outside(test: Node, select: exp.Select, draft: Draft) -> None:
    inner, outer = draft[select], exp.select("*").where(test)
    inner.replace(outer)
    outer.set("from_", exp.From(this=exp.Subquery(this=inner, alias=exp.TableAlias(this=exp.to_identifier(_WRAPPED)))))
    places = {key(each): number for number, each in enumerate(inner.expressions, 1)}
    keys = inner.args["order"].expressions if inner.args.get("order") else []
    can_sort = all(key(each.this) in places for each in keys)
    for each in keys if can_sort else ():
        each.set("this", exp.Literal.number(places[key(each.this)]))
    for clause in ("with_", "limit", "offset", *["order"] * can_sort):
        if node := inner.args.get(clause):
            outer.set(clause, node.pop())
