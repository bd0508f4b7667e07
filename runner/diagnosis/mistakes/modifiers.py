"""Mistakes in DISTINCT, GROUP BY, ORDER BY and LIMIT, and in UNION and its like."""

from collections.abc import Iterator

from sqlglot import exp

from runner.diagnosis.mistakes.logic import Value, constant
from runner.diagnosis.mistakes.measures import everywhere
from runner.diagnosis.mistakes.mistake import Mistake
from runner.diagnosis.mistakes.shape import QueryShape, arms, user_of, written_nodes
from runner.diagnosis.mistakes.uniqueness import (
    Determined,
    distinct_keys,
    has_one_row_for,
    is_unique,
    limit_of,
    repeats_matter,
)
from runner.diagnosis.repair.nodes import Node, key, reversed_key, unwrapped
from runner.diagnosis.repair.wording import column_names, listed

LARGEST_TOP = 100  # a larger LIMIT is a safeguard, and no part of the question


def in_select(shape: QueryShape, select: Node) -> Iterator[Mistake]:
    yield from _distinct(shape, select)
    yield from _order_and_limit(shape, select)
    for window in written_nodes(select):
        if isinstance(window, exp.Window) and (order := window.args.get("order")):
            keys = window.args.get("partition_by") or []
            is_moot = has_one_row_for(shape, select, keys) or not _shows_which_row(shape, select, window)
            yield _reversed(shape, select, order, audited=shape.matters(window) and not is_moot)
    yield from _coarser_groups(shape, select)


def in_set_operations(shape: QueryShape) -> Iterator[Mistake]:
    run = {id(each) for each in shape.selects}
    for operation in (each for each in shape.tree.find_all(exp.SetOperation) if id(arms(each)[0]) in run):
        yield from _order_and_limit(shape, operation)
        name, halves = operation.key.upper(), (operation.this, operation.expression)
        whole, part = halves[::-1] if isinstance(operation, exp.Intersect) else halves
        is_moot = name != "EXCEPT" and operation.args.get("distinct") and _contains(shape, whole, part)
        matters = shape.matters(operation) and not is_moot
        if isinstance(operation, exp.Union):
            yield _other_union(shape, operation)
        # Keeping the operator keeps its removal of repeated rows, so that only the second half is lost.
        second = operation.this if isinstance(operation, exp.Intersect) else _without_rows(operation.expression)
        data = {
            "UNION": "a row that only the second half gives",
            "INTERSECT": "a row that only the first half gives",
            "EXCEPT": "a row that both halves give",
        }[name]
        yield Mistake(
            cause="filter",
            changes=[(operation.expression, second)],
            wrong=f"that ignores the second half of {name}",
            shared=f"lack one half of {name}",
            exposed_by=data if matters else None,
        )


def _contains(shape: QueryShape, whole: Node, part: Node) -> bool:
    """Whether one query lists a whole table, in which a foreign key promises every row of the other."""
    whole, part = unwrapped(whole), unwrapped(part)
    tables = [source.table for source in shape.sources(whole)]
    if len(tables) != 1 or not tables[0] or shape.conditions(whole) or whole.args.get("limit"):
        return False
    pairs = zip(shape.index.outputs(part), shape.index.outputs(whole), strict=False)
    return all(shape.refers_to(shape.origin(one, part), shape.origin(other, whole)) for one, other in pairs)


def _without_rows(query: Node) -> Node:
    empty = unwrapped(query).copy()
    for arm in arms(empty):
        if isinstance(arm, exp.Select):
            arm.where("1 = 0", copy=False)
    return exp.Subquery(this=empty) if isinstance(query, exp.Subquery) else empty


def _other_union(shape: QueryShape, union: exp.Union) -> Mistake:
    new, distinct = union.copy(), bool(union.args.get("distinct"))
    new.set("distinct", not distinct)
    audited = distinct and not _are_disjoint(shape, union) and shape.matters(union) and repeats_matter(shape, union)
    return Mistake(
        cause="distinct",
        changes=[(union, new)],
        wrong="with UNION ALL in place of UNION" if distinct else "with UNION in place of UNION ALL",
        shared="lack DISTINCT" if distinct else "add DISTINCT",
        exposed_by="a row that both halves give" if audited else None,
    )


def _are_disjoint(shape: QueryShape, union: exp.Union) -> bool:
    """Whether some column has a constant of its own in each part, as a label does."""
    parts = [[_constant_of(shape, arm, item) for item in shape.index.outputs(arm)] for arm in arms(union)]
    return any(None not in column and len(set(column)) == len(parts) for column in zip(*parts, strict=False))


def _constant_of(shape: QueryShape, select: Node, item: Node) -> Value | None:
    tests = (each for each in map(unwrapped, shape.conditions(select)) if isinstance(each, exp.EQ))
    return constant(next((each.expression for each in tests if key(each.this) == key(item)), item))


def _distinct(shape: QueryShape, select: Node) -> Iterator[Mistake]:
    if distinct := select.args.get("distinct"):
        on = distinct.args.get("on")
        keys = distinct_keys(shape, select)
        is_moot = has_one_row_for(shape, select, keys) or not (on or repeats_matter(shape, select))
        data = f"two rows with the same {shape.text(listed(keys))}" if keys else "two equal rows"
        yield Mistake(
            cause="distinct",
            changes=[(distinct, None)],
            wrong="without DISTINCT",
            shared="lack DISTINCT",
            exposed_by=None if is_moot or not shape.matters(select) else data,
        )
    elif shape.is_result(select) and not is_unique(shape, select, shape.index.outputs(select)):
        new = select.copy()
        new.set("distinct", exp.Distinct())
        yield Mistake(cause="distinct", changes=[(select, new)], wrong="that adds DISTINCT", shared="add DISTINCT")


def _order_and_limit(shape: QueryShape, query: Node) -> Iterator[Mistake]:
    order, limit = query.args.get("order"), query.args.get("limit")
    one_row = isinstance(query, exp.Select) and has_one_row_for(shape, query, [])
    if order:
        yield _reversed(shape, query, order, audited=shape.order_matters(query) and not one_row)
    if order and limit:
        wrong = f"without ORDER BY {shape.text(listed(order.expressions))}"
        yield Mistake(cause="order", changes=[(order, None)], wrong=wrong, shared="lack a sort key")
    if limit and (size := limit_of(query)):
        is_list = shape.is_result(query) or shape.readers(query) or isinstance(user_of(query), exp.In)
        audited = order and is_list and size <= LARGEST_TOP and not one_row and shape.order_matters(query)
        yield Mistake(
            cause="limit",
            changes=[(limit, None)],
            wrong=f"without LIMIT {size}",
            shared="lack a LIMIT",
            exposed_by=f"more than {size} {'row' if size == 1 else 'rows'} to choose from" if audited else None,
        )


def _reversed(shape: QueryShape, query: Node, order: Node, *, audited: bool) -> Mistake:
    """The first key that decides anything. After DISTINCT ON, that is the one that picks a row."""
    distinct = query.args.get("distinct") if order.parent is query else None
    on = distinct.args.get("on") if isinstance(distinct, exp.Distinct) else None
    picked = {key(each) for each in on.expressions or [on]} if on else set()
    old = next((each for each in order.expressions if key(each.this) not in picked), order.expressions[0])
    name, window = shape.text(old.this), order.parent if isinstance(order.parent, exp.Window) else None
    keys = window.args.get("partition_by") or [] if window else []
    is_constant = isinstance(query, exp.Select) and Determined(shape, query, keys).has(old.this)
    data = f"rows with different values of {name}" + " in one group" * bool(keys)
    return Mistake(
        cause="order",
        changes=everywhere(old, reversed_key(old, shape.dialect), query),
        wrong=f"that sorts {'a window ' * bool(window)}by {name} in the opposite direction",
        shared="sort in the wrong direction",
        exposed_by=data if audited and not is_constant else None,
    )


def _shows_which_row(shape: QueryShape, select: Node, window: Node) -> bool:
    """False where rows are only numbered to keep one of each group, and nothing but the group's key is then read."""
    if not isinstance(window.this, exp.RowNumber):
        return True
    group = Determined(shape, select, window.args.get("partition_by") or [])
    return any(key(item) != key(window) and not group.has(item) for item in shape.outputs_read(select))


def _coarser_groups(shape: QueryShape, select: Node) -> Iterator[Mistake]:
    """Without a key that is not shown, groups of the same name are merged."""
    keys = select.args["group"].expressions if select.args.get("group") else []
    shown = {key(each) for each in select.expressions}
    for hidden in (each for each in keys if len(keys) > 1 and key(each) not in shown):
        wrong, shared = f"that does not group by {shape.text(hidden)}", f"do not group by {column_names([hidden])}"
        yield Mistake(cause="grouping", changes=[(hidden, None)], wrong=wrong, shared=shared)
