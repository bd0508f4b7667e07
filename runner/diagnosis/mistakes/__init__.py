"""Makes plausible mistakes in a reference, both to audit its case and to explain rows that came without SQL.

shape.py        where a query's columns come from, and which of its parts reach the result
uniqueness.py   what its keys make unique
logic.py        whether a change to a condition can alter any row
filters.py, periods.py, joins.py, measures.py, modifiers.py, nulls.py and columns.py each make one kind of mistake
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING

from anyio import to_thread
from sqlglot import exp

from runner.diagnosis.mistakes import columns, filters, joins, measures, modifiers, nulls, periods
from runner.diagnosis.mistakes.mistake import Change, Mistake
from runner.diagnosis.mistakes.shape import QueryShape
from runner.diagnosis.repair.nodes import Node
from runner.diagnosis.repair.parsing import parse, write
from runner.diagnosis.repair.sources import SchemaIndex

if TYPE_CHECKING:
    from runner.core.suite import Case
    from runner.warehouse import Warehouse
    from runner.warehouse.constraints import Constraints
    from runner.warehouse.table import Schema

__all__ = ["Mistake", "Mistakes"]

MOST_MISTAKES = 2_000  # far above what a real query allows, and what any limit on queries would let us run


@dataclass(frozen=True, slots=True)
class Mistakes:
    shape: QueryShape
    found: list[Mistake]  # of each part of the query, the grossest comes first

    @classmethod
    async def of(cls, case: "Case", warehouse: "Warehouse") -> "Mistakes | None":
        """For one of `case.per_reference()`. None if its SQL cannot be parsed."""
        schema, constraints = await warehouse.schema(), await warehouse.constraints()
        return await to_thread.run_sync(cls._read, case, warehouse.dialect, schema, constraints)

    @classmethod
    def _read(cls, case: "Case", dialect: str, schema: "Schema", constraints: "Constraints") -> "Mistakes | None":
        try:
            if (tree := parse(case.references[0], dialect, SchemaIndex(schema))) is None:
                return None
            shape = QueryShape(tree, case, dialect, schema, constraints)
            return cls(shape, list(islice(_mistakes(shape), MOST_MISTAKES)))
        except RecursionError:
            return None

    async def sql(self, mistake: Mistake | None = None) -> str:
        """The reference with this mistake in it, or with none."""
        return await self.sql_with(mistake.changes if mistake else ())

    async def sql_with(self, changes: Sequence[Change]) -> str:
        return await to_thread.run_sync(self._write, changes)

    def _write(self, changes: Sequence[Change]) -> str:
        tree: Node = self.shape.tree.copy()
        holder = exp.Paren(this=tree)  # so that the whole query can be replaced too
        copies = dict(zip(map(id, self.shape.tree.dfs()), tree.dfs(), strict=True))
        for old, new in changes:
            if new is None:
                _remove(copies[id(old)])
            else:
                copies[id(old)].replace(new.copy())
        return write(holder.this.pop(), self.shape.dialect)


def _mistakes(shape: QueryShape) -> Iterator[Mistake]:
    kinds = (filters.in_select, joins.in_select, measures.in_select, modifiers.in_select)
    finer = (periods.in_select, nulls.in_select)
    return chain(
        (mistake for kind in kinds for select in shape.selects for mistake in kind(shape, select)),
        modifiers.in_set_operations(shape),
        periods.in_query(shape),
        filters.in_query(shape),
        (mistake for kind in finer for select in shape.selects for mistake in kind(shape, select)),
        columns.in_query(shape),
    )


def _remove(node: Node) -> None:
    """Take out a clause, an item of a list or one side of AND or OR, and with it any clause that is then empty."""
    while isinstance(node.parent, exp.Paren | exp.Where | exp.Having | exp.Qualify):
        node = node.parent
    parent = node.parent
    if isinstance(parent, exp.Connector):
        parent.replace(parent.expression if parent.this is node else parent.this)
    elif isinstance(parent, exp.Filter):
        parent.replace(parent.this)
    elif isinstance(parent, exp.If | exp.Join):
        node.replace(exp.Literal.number(1).eq(1))
    else:
        node.pop()
