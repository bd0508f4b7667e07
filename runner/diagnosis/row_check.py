"""A case's own row check, applied to any query or rows."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import cast

from runner.core import jsonio
from runner.core.reply import Reply
from runner.core.suite import Case, Row
from runner.diagnosis.queries import BoundedWarehouse
from runner.scoring.references import Reference, ReferenceSource
from runner.scoring.rows.check import against_reference
from runner.scoring.rows.ties import find_ties
from runner.warehouse import SqlError, Warehouse


@dataclass(frozen=True, slots=True)
class RowCheck:
    case: Case  # with at most one referenceSql
    warehouse: BoundedWarehouse
    expected: list[Row]  # what the reference gives now
    _reference: Reference
    _results: dict[str, int] = field(default_factory=dict)  # a hash of the rows of each query that ran

    @classmethod
    async def of(cls, case: Case, warehouse: BoundedWarehouse) -> "RowCheck":
        """Run the reference of one of `case.per_reference()`. Raise `Fault` if it cannot be run."""
        table = await warehouse.query(case.references[0], case.as_of)
        if table.truncated:
            raise SqlError("it gives more rows than the warehouse's maxRows", "request")

        async def fetch() -> list[Row]:
            return table.rows

        source = ReferenceSource(fetch, math.inf, partial(find_ties, cast(Warehouse, warehouse), case))
        return cls(case, warehouse, table.rows, await source.fresh())

    @classmethod
    def of_rows(cls, case: Case, warehouse: BoundedWarehouse, expected: list[Row]) -> "RowCheck":
        """For a case that has no referenceSql."""
        return cls(case, warehouse, expected, Reference(expected))

    async def accepts(self, rows: list[Row]) -> bool:
        if len(rows) != len(self.expected) and not self.case.ignore_duplicates:
            return False  # which spares the work of describing how they differ
        return (await against_reference(self.case, self._reference, Reply(rows=rows))).status == "PASS"

    async def passes(self, sql: str) -> bool:
        """Whether a reply with this SQL would pass. It costs one query, which reads no more rows than it must."""
        enough = None if self.case.ignore_duplicates else max(len(self.expected), 1)
        table = await self.warehouse.try_query(sql, self.case.as_of, enough)
        if table is None:
            return False
        self._results[sql] = hash(sql if table.truncated else jsonio.dumps(table.rows))
        return not table.truncated and await self.accepts(table.rows)

    def known_result(self, sql: str) -> int | None:
        """Equal for queries that `passes` found to give the same rows. None for one that failed or was not tried."""
        return self._results.get(sql)
