"""Mistakes in what a query computes: its aggregates, its arithmetic and its windows."""

from collections.abc import Iterator

from sqlglot import exp

from runner.core.explanation import FailureCause
from runner.diagnosis.mistakes.logic import constant
from runner.diagnosis.mistakes.mistake import Change, Mistake
from runner.diagnosis.mistakes.shape import QueryShape, is_repetition, written_nodes
from runner.diagnosis.mistakes.uniqueness import Determined, group_keys, has_one_row_for
from runner.diagnosis.repair.edits import clause_of
from runner.diagnosis.repair.nodes import Node, key, own_columns, own_nodes, unwrapped
from runner.diagnosis.repair.wording import column_names, listed

# An audit tries the first of each.
_CONFUSED: dict[type[Node], tuple[type[Node], ...]] = {
    exp.Sum: (exp.Avg, exp.Count, exp.Max),
    exp.Avg: (exp.Sum, exp.Max, exp.Min),
    exp.Max: (exp.Min, exp.Sum, exp.Avg),
    exp.Min: (exp.Max, exp.Sum, exp.Avg),
    exp.Median: (exp.Avg,),
}


def in_select(shape: QueryShape, select: Node) -> Iterator[Mistake]:
    for node in written_nodes(select):
        if type(node) in _CONFUSED:
            yield from _other_aggregate(shape, select, node)
        if isinstance(node, exp.Count | exp.Sum | exp.Avg) and node.this:
            yield from _other_rows(shape, select, node)
        elif isinstance(node, exp.Add | exp.Sub | exp.Mul):
            yield from _without_term(shape, select, node)
        elif isinstance(node, exp.Window):
            yield from _without_partition(shape, select, node)
        elif isinstance(node, exp.Div):
            yield from _average_of_ratios(shape, select, node)


def everywhere(old: Node, new: Node | None, select: Node) -> list[Change]:
    """A change to a result column, and the same wherever the query groups or sorts by that column."""
    clause = old
    while clause.parent and clause.parent is not select:
        clause = clause.parent
    if clause.arg_key != "expressions":
        return [(old, new)]
    wanted = key(old)
    others = (each for each in own_nodes(select) if type(each) is type(old) and each is not old)
    twins = [each for each in others if _repeats_a_column(each) and key(each) == wanted]
    return [(each, new) for each in (old, *twins)]


def rewritten(shape: QueryShape, select: Node, old: Node, new: Node, shared: str) -> Mistake:
    """One expression for another, in any clause."""
    new.meta.update(old.meta)
    changes = everywhere(old, new, select)
    causes = [clause_of(each) for each, _ in changes]
    wrong = f"with {shape.text(new)} in place of {shape.text(old)}"
    return Mistake(cause="grouping" if "grouping" in causes else causes[0], changes=changes, wrong=wrong, shared=shared)


def _repeats_a_column(node: Node) -> bool:
    clause = node.find_ancestor(exp.Group, exp.Order, exp.Window, exp.Select)
    return is_repetition(node) or (isinstance(clause, exp.Group | exp.Order) and isinstance(clause.parent, exp.Select))


def _swap(shape: QueryShape, select: Node, cause: FailureCause, old: Node, new: Node, data: str | None) -> Mistake:
    new.meta.update(old.meta)
    clauses: dict[type[object], FailureCause] = {exp.Where: "filter", exp.Having: "grouping", exp.Order: "order"}
    return Mistake(
        cause=clauses.get(type(old.find_ancestor(exp.Where, exp.Having, exp.Order)), cause),
        changes=everywhere(old, new, select),
        wrong=f"with {shape.text(new)} in place of {shape.text(old)}",
        shared="lack DISTINCT" if isinstance(old.this, exp.Distinct) else f"compute {column_names([old])} differently",
        exposed_by=data if shape.matters(old) else None,
    )


def _other_aggregate(shape: QueryShape, select: Node, node: Node) -> Iterator[Mistake]:
    if node.expressions:  # MAX(a, b) is no aggregate in SQLite
        return
    group = _group_of(shape, select, node)
    is_extreme = isinstance(node, exp.Min | exp.Max)
    # MAX(CASE ...) picks the one value of a pivot, and any aggregate does where all rows of a group agree.
    is_moot = group.one_row or (is_extreme and (group.has(node.this) or bool(node.find(exp.Case, exp.If))))
    needed = f"rows with different values of {shape.text(node.this)}" if is_extreme else "several rows"
    data = None if is_moot or _only_its_sign_matters(node) else needed + _in_one_group(select, node)
    if node.find_ancestor(exp.Select, exp.Order, exp.Having) is not select and data:
        data += ", so that the two pick or sort the rows differently"
    for place, other in enumerate(_CONFUSED[type(node)]):
        yield _swap(shape, select, "columns", node, other(this=node.this.copy()), None if place else data)


def _other_rows(shape: QueryShape, select: Node, node: Node) -> Iterator[Mistake]:
    """An aggregate that takes repeated values or NULLs when it should not, or the reverse."""
    argument, kind = node.this, type(node)
    if isinstance(argument, exp.Distinct) and len(argument.expressions) == 1:
        value = argument.expressions[0]
        taken = [each.args["true"] for each in value.find_all(exp.If)] or [value]  # of CASE WHEN ... THEN id END
        is_moot = _group_of(shape, select, node, *taken).one_row or _only_its_sign_matters(node)
        data = f"two rows with the same {shape.text(value)}{_in_one_group(select, node)}"
        yield _swap(shape, select, "distinct", node, kind(this=value.copy()), None if is_moot else data)
    elif isinstance(argument, exp.Column) and not argument.is_star:
        yield _swap(shape, select, "distinct", node, kind(this=exp.Distinct(expressions=[argument.copy()])), None)
        if kind is exp.Count:
            yield _swap(shape, select, "columns", node, exp.Count(this=exp.Star()), None)


def _without_term(shape: QueryShape, select: Node, node: Node) -> Iterator[Mistake]:
    """Such as `price` for `price * quantity`, or `amount` for `amount - discount`."""
    term = unwrapped(node.expression)
    if own_columns(term) and own_columns(node.this):
        data = f"a row where {shape.text(term)} is not {int(isinstance(node, exp.Mul))}"
        is_plain = isinstance(term, exp.Column | exp.Coalesce) and not Determined(shape, select, []).has(term)
        is_shown = node.find_ancestor(exp.Select, exp.Order, exp.Predicate) is select
        yield _swap(shape, select, "columns", node, node.this.copy(), data if is_plain and is_shown else None)


def _average_of_ratios(shape: QueryShape, select: Node, node: exp.Div) -> Iterator[Mistake]:
    top, bottom = (unwrapped(each.this if isinstance(each, exp.Nullif) else each) for each in (node.left, node.right))
    if isinstance(top, exp.Sum) and isinstance(bottom, exp.Sum):
        ratio = node.copy()
        ratio.set("this", exp.paren(top.this) if isinstance(top.this, exp.Binary) else top.this.copy())
        ratio.set("expression", exp.Nullif(this=bottom.this.copy(), expression=exp.Literal.number(0)))
        yield rewritten(shape, select, node, exp.Avg(this=ratio), "average ratios in place of dividing totals")


def _without_partition(shape: QueryShape, select: Node, window: exp.Window) -> Iterator[Mistake]:
    if not (keys := window.args.get("partition_by")):
        return
    names = shape.text(listed(keys))
    is_moot = all(map(Determined(shape, select, []).has, keys)) or not shape.matters(window)
    new = window.copy()
    new.set("partition_by", None)
    yield Mistake(
        cause="grouping",
        changes=everywhere(window, new, select),
        wrong=f"without PARTITION BY {names}",
        shared="partition a window differently",
        exposed_by=None if is_moot else f"rows for several values of {names}",
    )


def _group_of(shape: QueryShape, select: Node, aggregate: Node, *more: Node) -> Determined:
    """What is the same in all the rows that an aggregate takes together, if they agree in `more` too."""
    window = _window_of(aggregate)
    keys = [*(window.args.get("partition_by") or () if window else group_keys(select)), *more]
    if window and has_one_row_for(shape, select, keys):
        keys += [exp.column(name, each.alias) for each in shape.sources(select) for name in shape.index.columns(each)]
    return Determined(shape, select, keys)


def _window_of(aggregate: Node) -> Node | None:
    parent = aggregate.parent.parent if isinstance(aggregate.parent, exp.Filter) else aggregate.parent
    return parent if isinstance(parent, exp.Window) else None


def _in_one_group(select: Node, aggregate: Node) -> str:
    window = _window_of(aggregate)
    return " in one group" if (window.args.get("partition_by") if window else group_keys(select)) else ""


def _only_its_sign_matters(aggregate: Node) -> bool:
    test = aggregate.parent
    if not isinstance(test, exp.Predicate) or isinstance(aggregate, exp.Min | exp.Max):
        return False
    bounds = [constant(each) for each in test.iter_expressions() if each is not aggregate]
    return isinstance(test, exp.Is) or bounds == [0] or (bounds == [1] and isinstance(test, exp.GTE | exp.LT))
