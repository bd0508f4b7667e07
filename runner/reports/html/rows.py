"""Actual rows against expected rows, paired as scoring paired them, with the wrong cells marked."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from runner.core.errors import Fault
from runner.core.suite import Case, Row
from runner.reports.html.values import ABSENT, LEADING_ROWS, MOST_COLUMNS, WIDEST_CELL, CellView, cell, heading
from runner.scoring.rows.comparison import RowDiff, RowPair, diff_rows

MOST_CELLS = 50_000  # more would take seconds to pair
_IN_SIGHT = 2  # columns that the narrowest screen shows


class ColumnView(NamedTuple):
    expected: str | None  # None for a column that only the reply has
    actual: str | None  # None for one that it lacks


class RowPairView(NamedTuple):
    number: int | None  # of the expected row, from 0 as in a mismatch's path
    expected: list[CellView] | None
    actual: list[CellView] | None


class RowDiffView(NamedTuple):
    columns: list[ColumnView]
    lines: list[RowPairView]
    total: int
    differing: int
    more_differing: int
    more_columns: int
    reordered: bool


def row_diff_view(
    case: Case,
    expected: Sequence[Row],
    actual: Sequence[Row],
    most_rows: int,
    most_columns: int = MOST_COLUMNS,
    widest: int = WIDEST_CELL,
) -> RowDiffView | None:
    """The rows and columns that differ are kept first. Returns None if there are too many cells to pair."""
    if sum(map(len, chain(expected, actual))) > MOST_CELLS:
        return None
    try:
        diff = diff_rows(case, expected, actual)
    except Fault:
        return None
    compared = [ColumnView(name, diff.headings.get(name)) for name in dict.fromkeys(chain.from_iterable(expected))]
    extra = [name for name in dict.fromkeys(chain.from_iterable(actual)) if name not in diff.headings.values()]
    columns = [*compared, *(ColumnView(None, name) for name in extra)]
    pairs = _chosen(diff, most_rows)
    wrong: set[str | None] = {name for pair in pairs for name in pair.wrong}
    ordered = _wrong_first(columns, wrong | {None} if case.extra_columns == "fail" else wrong)
    shown = ordered[:most_columns]
    differing = sum(map(_differs, diff.pairs))
    return RowDiffView(
        columns=[ColumnView(*(name and heading(name) for name in column)) for column in shown],
        lines=[_line(pair, expected, actual, shown, widest) for pair in pairs],
        total=len(diff.pairs),
        differing=differing,
        more_differing=max(0, differing - most_rows),
        more_columns=len(columns) - len(shown),
        reordered=ordered != columns,
    )


def _wrong_first(columns: list[ColumnView], wrong: set[str | None]) -> list[ColumnView]:
    """The first column keeps its place, since it tends to name the row."""
    if len(columns) <= _IN_SIGHT:
        return columns
    return [columns[0], *sorted(columns[1:], key=lambda column: column.expected not in wrong)]


def _differs(pair: RowPair) -> bool:
    return bool(pair.wrong) or pair.expected is None or pair.actual is None


def _chosen(diff: RowDiff, most: int) -> list[RowPair]:
    places = sorted(range(len(diff.pairs)), key=lambda place: not _differs(diff.pairs[place]))
    kept = sorted(places[:most])
    if len(places) > most and _differs(diff.pairs[places[0]]):
        kept = [place for place in kept if place < LEADING_ROWS or _differs(diff.pairs[place])]
    return [diff.pairs[place] for place in kept]


def _line(
    pair: RowPair, expected: Sequence[Row], actual: Sequence[Row], columns: Sequence[ColumnView], widest: int
) -> RowPairView:
    left, right = [], []
    for column in columns:
        wanted, got = _value(expected, pair.expected, column.expected), _value(actual, pair.actual, column.actual)
        if column.expected in pair.wrong:
            left.append(cell(wanted, widest, other=got)._replace(mark="wanted"))
            right.append(cell(got, widest, other=wanted)._replace(mark="wrong"))
        else:
            left.append(cell(wanted, widest))
            right.append(cell(got, widest))
    return RowPairView(pair.expected, None if pair.expected is None else left, None if pair.actual is None else right)


def _value(rows: Sequence[Row], at: int | None, name: str | None) -> Any:
    return ABSENT if at is None or name is None else rows[at].get(name, ABSENT)
