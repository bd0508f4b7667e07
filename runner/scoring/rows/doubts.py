"""Reasons to doubt a comparison of rows: a mistake in the case that decided it, or a match that may be chance."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from runner.core.columns import StrayName, fold, headings_of, stray_names
from runner.core.errors import Fault
from runner.core.suite import Case, Row
from runner.scoring.rows.cells import is_moment, read_cell
from runner.scoring.rows.comparison import RowComparison, RowDiff
from runner.scoring.rows.rules import matching_headings
from runner.scoring.verdict import Verdict, degraded

FEW_VALUES = 3  # a column with no more distinct values than this may fit another by chance
_DAY_ZERO = datetime(1899, 12, 30)  # of the days that a spreadsheet counts
_SERIAL_DAYS = (367, 73_051)  # 1901 to 2099


def unless_misnamed(case: Case, expected: Sequence[Row], verdict: Verdict, again: Callable[[Case], Verdict]) -> Verdict:
    """Withhold the verdict if it would change, had an option that names no column named one."""
    for stray in stray_names(case, expected):
        if (verdict.status == "PASS") != (stray.field == "exactColumns"):
            continue  # exactColumns can only take a pass away, and the others can only give one
        if any(again(each).status != verdict.status for each in _corrected(case, stray, expected)):
            return degraded(stray.field, Fault(f"the suite is at fault: {stray}", "request"))
    return verdict


def _corrected(case: Case, stray: StrayName, expected: Sequence[Row]) -> Iterator[Case]:
    """With no column of a like name, the option may come from the suite's defaults and be meant for other cases."""
    for column in [stray.nearest] if stray.nearest else stray.columns:
        if stray.field == "orderBy":
            kept = [name for name in case.order_by if fold(name) in map(fold, stray.columns)]
            yield case.model_copy(update={"order_by": (*kept, column)})
        elif stray.field == "columnAliases":
            aliases = case.column_aliases or {}
            yield case.model_copy(update={"column_aliases": {column: aliases[stray.name]} | aliases})
        elif stray.nearest or all(isinstance(row.get(column), int) for row in expected):  # such as a year or an id
            yield case.model_copy(update={"exact_columns": (*case.exact_columns, column)})


def chance_matches(comparison: RowComparison, diff: RowDiff) -> Iterator[str]:
    """Warn of each column that was picked by a few values, where the reply has another that could be the answer."""
    headings = headings_of(comparison.actual)
    spare = [heading for heading in headings if heading not in diff.headings.values()]
    for name, heading in diff.headings.items() if spare else ():
        if heading in matching_headings(name, headings, comparison.rules.aliases):
            continue
        values = {read_cell(row.get(heading)).value for row in comparison.actual}
        is_rank = values == set(range(1, len(values) + 1))
        rivals = [other for other in spare if _kinds(comparison.actual, other) & _kinds(comparison.actual, heading)]
        if rivals and (len(values) <= FEW_VALUES or is_rank):
            yield (
                f'"{name}" matched the reply\'s "{heading}" by value alone, which may be chance, as the reply also has'
                f' "{rivals[0]}"; columnAliases or extraColumns: fail would settle it'
            )


def _kinds(rows: Sequence[Row], column: str) -> set[type]:
    return {type(read_cell(row[column]).value) for row in rows if row.get(column) is not None} or {str, Decimal}


def serial_dates(comparison: RowComparison, diff: RowDiff) -> dict[str, Any]:
    """The columns that expect a spreadsheet's count of days where the reply has dates, each with its first value."""
    found = {}
    for name, heading in diff.headings.items():
        wanted = [row[name] for row in comparison.expected if row.get(name) is not None]
        got = [row[heading] for row in comparison.actual if row.get(heading) is not None]
        if wanted and got and all(map(is_moment, got)) and all(map(as_date, wanted)):
            found[name] = wanted[0]
    return found


def as_date(serial: Any) -> str | None:
    days = read_cell(serial).value
    if isinstance(days, str) or not (days.is_finite() and _SERIAL_DAYS[0] <= days < _SERIAL_DAYS[1]):
        return None
    return (_DAY_ZERO + timedelta(seconds=round(days * 86400))).isoformat().removesuffix("T00:00:00")


def with_dates(expected: Sequence[Row], serials: dict[str, Any], again: Callable[[list[Row]], Verdict]) -> Verdict:
    """A reply that has those dates is not blamed. One that is wrong even so still fails."""
    name, serial = next(iter(serials.items()))
    why = f'"{name}" holds {serial}, a spreadsheet\'s serial number for the date {as_date(serial)}; write it as a date'
    verdict = again([{key: as_date(cell) if key in serials else cell for key, cell in row.items()} for row in expected])
    if verdict.status == "PASS":
        return degraded("expectedRows", Fault(f"the suite is at fault: {why}", "request"))
    return replace(verdict, warnings=(*verdict.warnings, why))
