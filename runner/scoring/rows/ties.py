"""Ties that a reference's own rows do not show: across its LIMIT, or on a sort key that it does not select.

The top 2 of 70, 55 and 55 has two right answers. When a reply differs from the reference, a wider query finds the rows
that tie, and the reply may then have any of them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING

from anyio import to_thread

from runner.core.errors import Fault
from runner.core.suite import Case, Row
from runner.scoring.rows.comparison import RowComparison, tie_runs
from runner.scoring.rows.pairing import ColumnPair, pair
from runner.scoring.rows.rules import RowRules
from runner.warehouse import SqlError, Table, Warehouse

if TYPE_CHECKING:
    from runner.warehouse.ordering import Widened

MOST_TIED = 10_000  # rows that the wider query reads beyond the LIMIT


@dataclass(frozen=True, slots=True)
class Ties:
    rows: list[Row]  # the wider query's
    runs: list[range]  # of rows that tie
    offset: int  # where the reference's own rows start
    cut_short: bool  # the last run may go on

    def closest(self, case: Case, expected: Sequence[Row], actual: Sequence[Row]) -> list[Row] | None:
        """A result that the reference could just as well have given and that `actual` matches, if there is one."""
        if len(actual) != len(expected):
            return None
        rules = RowRules.of(case, expected)
        headings = RowComparison(rules, expected, actual).diff().headings
        wider = RowComparison(rules, self.rows, actual)
        # A renamed column that holds another of the tied rows does not fit the reference's own, so try the wider rows.
        bindings = chain([headings], wider.bindings_of_part())
        return next(filter(None, (self._paired(wider.columns(each), len(actual), rules) for each in bindings)), None)

    def accepted(self, count: int, accepts: Callable[[Row], bool]) -> list[Row] | None:
        """A result that the reference could just as well have given, all of whose rows are accepted."""
        chosen: list[Row] = []
        for run, places in self._stretches(count, ordered=True):
            rows = list(islice(filter(accepts, self.rows[run.start : run.stop]), len(places)))
            if len(rows) < len(places):
                self._require_whole(run)
                return None
            chosen += rows
        return chosen

    def _require_whole(self, run: range) -> None:
        if self.cut_short and run is self.runs[-1]:
            raise Fault("the reference is ambiguous: too many rows tie at its LIMIT; add a sort key")

    def _paired(self, columns: Sequence[ColumnPair], count: int, rules: RowRules) -> list[Row] | None:
        chosen: list[Row] = []
        unpaired = set(range(count))
        for run, places in self._stretches(count, rules.ordered):
            pairs = pair(columns, run, places if rules.ordered else sorted(unpaired))
            rows = sorted(pairs, key=pairs.__getitem__)[: len(places)]
            if len(rows) < len(places):
                self._require_whole(run)
                return None
            chosen += [self.rows[row] for row in rows]
            unpaired -= {pairs[row] for row in rows}
        return chosen if not unpaired else None

    def _stretches(self, count: int, ordered: bool) -> list[tuple[range, range]]:
        """Each run with the places that it fills in the result. Out of order, runs with no choice pick first."""
        stretches = [
            (run, range(max(run.start - self.offset, 0), min(run.stop - self.offset, count))) for run in self.runs
        ]
        stretches = [(run, places) for run, places in stretches if places]
        return stretches if ordered else sorted(stretches, key=lambda each: len(each[0]) > len(each[1]))


async def find_ties(warehouse: Warehouse, case: Case, rows: list[Row]) -> Ties | None:
    limit = len(rows) + MOST_TIED
    widened = await to_thread.run_sync(_widen, case.references[0], warehouse.dialect, limit + 1)
    if widened is None or not rows:
        return None
    try:
        table = await warehouse.query(widened.sql, case.as_of, widened.offset + limit)
    except SqlError:  # such as a sort key that is allowed in ORDER BY but not in SELECT
        return None
    return await to_thread.run_sync(_ties, case, rows, widened, table)


def _widen(sql: str, dialect: str, limit: int) -> "Widened | None":
    from runner.warehouse.ordering import widen

    return widen(sql, dialect, limit)


def _ties(case: Case, rows: list[Row], widened: "Widened", table: Table) -> Ties | None:
    keys = widened.ordering.columns(table.columns)
    if widened.ordering.ordered and not keys:
        return None
    # By position: a database names a column after its expression, which the wider query may spell otherwise.
    renamed = [dict(zip(rows[0], row.values(), strict=False)) for row in table.rows]
    ties = Ties(renamed, tie_runs(table.rows, keys), widened.offset, table.truncated)
    return ties if ties.closest(case, rows, rows) else None  # trusted only if it holds the reference's own rows
