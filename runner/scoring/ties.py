"""Ties that a reference's own rows do not show: across its LIMIT, or on a sort key that it does not select.

The top 2 of 70, 55 and 55 has two right answers. When a reply differs from the reference, a wider query finds the rows
that tie, and the reply may then have any of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from anyio import to_thread

from runner.core.errors import Fault
from runner.core.suite import Case, Row
from runner.scoring.pairing import pair
from runner.scoring.rows import Comparison, tie_runs
from runner.scoring.rules import Rules
from runner.warehouse import SqlError, Table, Warehouse

if TYPE_CHECKING:
    from runner.warehouse.ordering import Widened

MOST_ROWS = 10_000  # that the wider query reads


@dataclass(frozen=True, slots=True)
class Ties:
    rows: list[Row]  # the wider query's
    runs: list[range]  # of rows that tie
    offset: int  # where the reference's own rows start
    cut_short: bool  # the last run may go on

    def closest(self, rules: Rules, expected: Sequence[Row], actual: Sequence[Row]) -> list[Row] | None:
        """The result most like `actual` that the reference could just as well have given."""
        end = self.offset + len(expected)
        if not expected or len(actual) != len(expected) or end > len(self.rows):
            return None
        runs = [run for run in self.runs if run.start < end and run.stop > self.offset]
        pool = [{name: row[name] for name in expected[0]} for row in self.rows[: runs[-1].stop]]
        headings = Comparison(rules, expected, actual).diff().headings
        columns = Comparison(rules, pool, actual).columns(headings)
        chosen: list[Row] = []
        unpaired = set(range(len(actual)))
        for run in sorted(runs, key=lambda run: not rules.ordered and (run.start < self.offset or run.stop > end)):
            places = range(max(run.start, self.offset) - self.offset, min(run.stop, end) - self.offset)
            pairs = pair(columns, run, places if rules.ordered else sorted(unpaired))
            rows = sorted(pairs, key=pairs.__getitem__)[: len(places)]
            if len(rows) < len(places):
                return self._give_up(run)
            chosen += [pool[row] for row in rows]
            unpaired -= {pairs[row] for row in rows}
        return chosen

    def _give_up(self, run: range) -> None:
        if self.cut_short and run is self.runs[-1]:
            raise Fault("the reference is ambiguous: too many rows tie at its LIMIT; add a sort key that decides")


async def find_ties(warehouse: Warehouse, case: Case) -> Ties | None:
    widened = await to_thread.run_sync(_widen, case.reference_sql or "", warehouse.dialect)
    if widened is None:
        return None
    try:
        table = await warehouse.query(widened.sql, case.as_of, widened.offset + MOST_ROWS)
    except SqlError:  # such as a sort key that is allowed in ORDER BY but not in SELECT
        return None
    return await to_thread.run_sync(_ties, widened, table)


def _widen(sql: str, dialect: str) -> "Widened | None":
    from runner.warehouse.ordering import widen

    return widen(sql, dialect, MOST_ROWS + 1)


def _ties(widened: "Widened", table: Table) -> Ties | None:
    keys = widened.ordering.columns(table.columns)
    if widened.ordering.ordered and not keys:
        return None
    return Ties(table.rows, tie_runs(table.rows, keys), widened.offset, table.truncated)
