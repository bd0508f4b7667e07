"""Mistakes of habit, such as averaging ratios. They explain rows, and no audit reports them."""

from collections.abc import Iterator
from datetime import timedelta

from sqlglot import exp

from runner.core.explanation import FailureCause
from runner.diagnosis.mistakes.measures import everywhere
from runner.diagnosis.mistakes.mistake import Mistake
from runner.diagnosis.mistakes.shape import QueryShape, is_repetition
from runner.diagnosis.repair.edits import clause_of
from runner.diagnosis.repair.nodes import Node, aggregates, day_of, key, own_nodes, unwrapped
from runner.diagnosis.repair.wording import column_names

MOST_JOINS = 4  # for one SELECT, each of which costs a query

_GRAINS = ("DAY", "WEEK", "MONTH", "QUARTER", "YEAR")


def in_select(shape: QueryShape, select: Node) -> Iterator[Mistake]:
    for old in (each for each in own_nodes(select) if not is_repetition(each)):
        for new, shared in _other_forms(shape, select, old):
            new.meta.update(old.meta)
            changes = everywhere(old, new, select)
            causes = [clause_of(each) for each, _ in changes]
            cause: FailureCause = "grouping" if "grouping" in causes else causes[0]
            wrong = f"with {shape.text(new)} in place of {shape.text(old)}"
            yield Mistake(cause=cause, changes=changes, wrong=wrong, shared=shared)
    yield from _coarser_groups(shape, select)
    yield from list(_repeating_joins(shape, select))[:MOST_JOINS]


def _other_forms(shape: QueryShape, select: Node, node: Node) -> Iterator[tuple[Node, str]]:
    """What is often written in place of this node, each with what such failures share."""
    if isinstance(node, exp.Coalesce):
        yield node.this.copy(), f"do not allow for NULL in {column_names([node.this])}"
    elif isinstance(node, exp.NullSafeNEQ):
        yield exp.NEQ(**node.copy().args), f"do not allow for NULL in {column_names([node])}"
    elif isinstance(node, exp.Avg) and isinstance(node.this, exp.Column) and shape.is_nullable(node.this, select):
        zeroed = exp.Coalesce(this=node.this.copy(), expressions=[exp.Literal.number(0)])
        yield exp.Avg(this=zeroed), "average NULL as 0"
    elif isinstance(node, exp.LT) and (day := day_of(node.expression.find(exp.Literal) or node)):
        yield node.this <= exp.Literal.string(day - timedelta(1)), "lose the last day of a period"
    elif isinstance(node, exp.DateTrunc | exp.TimestampTrunc):
        for grain in (each for each in _GRAINS if each != node.text("unit").upper()):
            other = node.copy()
            other.set("unit", exp.Literal.string(grain) if node.args["unit"].is_string else exp.var(grain))
            yield other, f"truncate {column_names([node])} to another unit"
    elif isinstance(node, exp.Div):
        top, bottom = (
            unwrapped(each.this if isinstance(each, exp.Nullif) else each) for each in (node.left, node.right)
        )
        if isinstance(top, exp.Sum) and isinstance(bottom, exp.Sum):
            divisor = exp.Nullif(this=bottom.this.copy(), expression=exp.Literal.number(0))
            ratio = node.copy()
            ratio.set("this", exp.paren(top.this) if isinstance(top.this, exp.Binary) else top.this.copy())
            ratio.set("expression", divisor)
            yield exp.Avg(this=ratio), "average ratios in place of dividing totals"


def _coarser_groups(shape: QueryShape, select: Node) -> Iterator[Mistake]:
    """Without a key that is not shown, groups of the same name are merged."""
    keys = select.args["group"].expressions if select.args.get("group") else []
    shown = {key(each) for each in select.expressions}
    for hidden in (each for each in keys if len(keys) > 1 and key(each) not in shown):
        wrong, shared = f"that does not group by {shape.text(hidden)}", f"do not group by {column_names([hidden])}"
        yield Mistake(cause="grouping", changes=[(hidden, None)], wrong=wrong, shared=shared)


def _repeating_joins(shape: QueryShape, select: Node) -> Iterator[Mistake]:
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
