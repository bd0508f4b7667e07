"""Expected rows beside actual rows, paired as scoring paired them, with the wrong cells marked."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from runner.core.errors import Fault
from runner.core.suite import Case, Row
from runner.reports.html.values import MOST_COLUMNS, CellView, cell
from runner.scoring.rows.comparison import RowDiff, RowPair, diff_rows

MOST_CELLS = 50_000  # more would take seconds to pair


class RowPairView(NamedTuple):
    number: int | None  # of the expected row, from 0 as in a mismatch's path
    expected: list[CellView] | None
    actual: list[CellView] | None


class RowDiffView(NamedTuple):
    expected_columns: list[str]
    actual_columns: list[str]
    lines: list[RowPairView]
    total: int
    differing: int
    more_columns: int


def row_diff_view(case: Case, expected: Sequence[Row], actual: Sequence[Row], most_rows: int) -> RowDiffView | None:
    """If not all rows fit, those that differ are kept. Returns None if there are too many cells to pair."""
    if sum(map(len, chain(expected, actual))) > MOST_CELLS:
        return None
    try:
        diff = diff_rows(case, expected, actual)
    except Fault:
        return None
    names = list(dict.fromkeys(chain.from_iterable(expected)))
    # A column that the reply lacks keeps its place, so that its absence can be marked.
    compared = [(name, diff.headings.get(name)) for name in names]
    extra = [heading for heading in dict.fromkeys(chain.from_iterable(actual)) if heading not in diff.headings.values()]
    columns: list[tuple[str | None, str | None]] = [*compared, *((None, heading) for heading in extra)]
    shown = columns[:MOST_COLUMNS]
    return RowDiffView(
        expected_columns=[cell(name).text for name, _ in shown if name is not None],
        actual_columns=[cell(f"({name})" if heading is None else heading).text for name, heading in shown],
        lines=[_line(pair, expected, actual, shown) for pair in _chosen(diff, most_rows)],
        total=len(diff.pairs),
        differing=sum(map(_differs, diff.pairs)),
        more_columns=len(columns) - len(shown),
    )


def _differs(pair: RowPair) -> bool:
    return bool(pair.wrong) or pair.expected is None or pair.actual is None


def _chosen(diff: RowDiff, most: int) -> list[RowPair]:
    places = sorted(range(len(diff.pairs)), key=lambda place: not _differs(diff.pairs[place]))
    return [diff.pairs[place] for place in sorted(places[:most])]


def _line(
    pair: RowPair, expected: Sequence[Row], actual: Sequence[Row], columns: Sequence[tuple[str | None, str | None]]
) -> RowPairView:
    left = right = None
    if pair.expected is not None:
        row = expected[pair.expected]
        left = [
            cell(row.get(name, ""))._replace(mark="wanted" if name in pair.wrong else "")
            for name, _ in columns
            if name is not None
        ]
    if pair.actual is not None:
        row = actual[pair.actual]
        right = [
            cell(row.get(heading, "(absent)") if heading is not None else "(absent)")._replace(
                mark="wrong" if name in pair.wrong else ""
            )
            for name, heading in columns
        ]
    return RowPairView(pair.expected, left, right)
