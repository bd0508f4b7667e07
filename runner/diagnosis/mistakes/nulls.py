"""Mistakes in how a query allows for NULL."""

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from runner.diagnosis.mistakes.measures import rewritten
from runner.diagnosis.mistakes.mistake import Mistake
from runner.diagnosis.mistakes.shape import QueryShape, is_repetition
from runner.diagnosis.repair.nodes import Node, own_columns, own_nodes
from runner.diagnosis.repair.wording import column_names


def in_select(shape: QueryShape, select: Node) -> Iterator[Mistake]:
    for node in (each for each in own_nodes(select) if not is_repetition(each)):
        if isinstance(node, exp.Coalesce):
            shared = f"do not allow for NULL in {column_names([node.this])}"
            data = f"a row where {shape.text(node.this)} IS NULL" if _is_needed(shape, select, node) else None
            yield replace(rewritten(shape, select, node, node.this.copy(), shared), exposed_by=data)
        elif isinstance(node, exp.NullSafeNEQ):
            shared = f"do not allow for NULL in {column_names([node])}"
            yield rewritten(shape, select, node, exp.NEQ(**node.copy().args), shared)
        elif isinstance(node, exp.Avg) and isinstance(node.this, exp.Column) and shape.is_nullable(node.this, select):
            zeroed = exp.Coalesce(this=node.this.copy(), expressions=[exp.Literal.number(0)])
            yield rewritten(shape, select, node, exp.Avg(this=zeroed), "average NULL as 0")


def _is_needed(shape: QueryShape, select: Node, call: exp.Coalesce) -> bool:
    """Whether one NULL in a table's own column would change the result without it. In SUM, it would not."""
    origin = shape.origin(call.this, select)
    if not origin or origin.optional or not (shape.is_nullable(call.this, select) and shape.matters(call)):
        return False
    around = shape.conditions_around(select)
    tested = {shape.identity(column, owner) for condition, owner in around for column in own_columns(condition)}
    return isinstance(call.parent, exp.Avg | exp.Add | exp.Sub) and shape.identity(call.this, select) not in tested
