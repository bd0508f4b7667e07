"""Comparing expected rows with actual rows: which row goes with which, and which cells differ."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from runner.core.columns import headings_of
from runner.core.suite import Case, Row
from runner.scoring.rows.cells import ABSENT, ANYTHING, NOISE, Cell, read_cell
from runner.scoring.rows.pairing import ColumnPair, pair, pair_by_likeness
from runner.scoring.rows.rules import RowRules, matching_headings

MOST_BINDINGS = 24  # ways to try of giving renamed columns to expected ones


class RowPair(NamedTuple):
    """Rows by their index. A row with no partner has None beside it."""

    expected: int | None
    actual: int | None
    wrong: tuple[str, ...] = ()  # the expected columns that differ


@dataclass(frozen=True, slots=True)
class RowDiff:
    pairs: list[RowPair]  # in expected order, then the actual rows left over; ignored duplicates are left out
    headings: Mapping[str, str]  # for each expected column that has one, the actual column compared with it
    ambiguous: Mapping[str, list[str]]  # expected columns that several actual ones fit equally well

    @property
    def same(self) -> bool:
        return not any(wrong or expected is None or actual is None for expected, actual, wrong in self.pairs)


def diff_rows(case: Case, expected: Sequence[Row], actual: Sequence[Row]) -> RowDiff:
    """Compare rows as scoring does. Large results take a while: call this off the event loop."""
    return RowComparison(RowRules.of(case, expected), expected, actual).diff()


def tie_runs(rows: Sequence[Row], order_by: Sequence[str]) -> list[range]:
    """Split sorted rows into the runs that are equal in these columns."""
    runs: list[range] = []
    first: list[Cell] = []
    for index, row in enumerate(rows):
        key = [read_cell(row.get(column), whole_exact=True) for column in order_by]
        if runs and all(map(NOISE.matches, first, key)):
            runs[-1] = range(runs[-1].start, index + 1)
        else:
            first = key
            runs.append(range(index, index + 1))
    return runs


class RowComparison:
    def __init__(self, rules: RowRules, expected: Sequence[Row], actual: Sequence[Row]) -> None:
        self.rules = rules
        self.expected = expected
        self.actual = actual
        self._names = headings_of(expected)
        self._headings = headings_of(actual)
        self._expected_cells: dict[str, list[Cell]] = {}
        self._actual_cells: dict[str | None, list[Cell]] = {}

    def diff(self) -> RowDiff:
        found = {name: matching_headings(name, self._headings, self.rules.aliases) for name in self._names}
        diff = self._diff_from(found)
        if self.rules.same_named and self.rules.by_values and not diff.same:  # only their values tell those apart
            other = self._diff_from(found | {name: [] for name in self.rules.same_named & found.keys()})
            return other if other.same else diff
        return diff

    def _diff_from(self, found: Mapping[str, list[str]]) -> RowDiff:
        ambiguous = {name: headings for name, headings in found.items() if len(headings) > 1}
        named = {name: headings[0] for name, headings in found.items() if len(headings) == 1}
        unnamed = [name for name, headings in found.items() if not headings]
        if not (unnamed and self.rules.by_values):
            return self._diff(named, ambiguous)
        unclaimed = [heading for heading in self._headings if heading not in chain.from_iterable(found.values())]
        diff = self._diff_by_values(named, ambiguous, {name: self._fitting(name, unclaimed) for name in unnamed})
        return diff if diff.same or diff.ambiguous or not named else self._diff_relabelled(named, unnamed) or diff

    def bindings_of_part(self) -> Iterator[dict[str, str]]:
        """Ways to give every expected column a heading by its values, where the actual rows are only some of them."""
        found = {name: matching_headings(name, self._headings, self.rules.aliases) for name in self._names}
        named = {name: headings[0] for name, headings in found.items() if len(headings) == 1}
        unnamed = [name for name, headings in found.items() if not headings]
        rows = range(len(self.expected)), range(len(self.actual))

        @cache
        def fitting(name: str) -> list[str]:
            return [each for each in self._headings if len(pair([self._column(name, each)], *rows)) == len(self.actual)]

        if unnamed and self.rules.by_values:
            bindings = islice(_relabellings(unnamed, fitting, named, {}), MOST_BINDINGS)
            yield from (binding for binding in bindings if len(binding) == len(self._names))

    def columns(self, headings: Mapping[str, str]) -> list[ColumnPair]:
        return [self._column(name, headings.get(name)) for name in self._names]

    def _column(self, name: str, heading: str | None) -> ColumnPair:
        whole = self.rules.whole_exact
        if name not in self._expected_cells:
            cells = [read_cell(row[name], whole) if name in row else ANYTHING for row in self.expected]
            self._expected_cells[name] = cells
        if heading not in self._actual_cells:
            cells = [read_cell(row[heading], whole) if heading in row else ABSENT for row in self.actual]
            self._actual_cells[heading] = cells
        return ColumnPair(self.rules.margin(name), self._expected_cells[name], self._actual_cells[heading])

    def _diff(self, headings: Mapping[str, str], ambiguous: Mapping[str, list[str]]) -> RowDiff:
        columns = dict(zip(self._names, self.columns(headings), strict=True))
        present = [column for name, column in columns.items() if name in headings]
        expected, actual = self._counted_rows(present)
        partners = self._partners(present, expected, actual)
        pairs = [
            RowPair(row, partners[row], tuple(name for name, c in columns.items() if not c.matches(row, partners[row])))
            if row in partners
            else RowPair(row, None)
            for row in expected
        ]
        taken = set(partners.values())
        return RowDiff(pairs + [RowPair(None, row) for row in actual if row not in taken], headings, ambiguous)

    def _counted_rows(self, columns: Sequence[ColumnPair]) -> tuple[Sequence[int], Sequence[int]]:
        if self.rules.distinct and columns:
            return _firsts([column.expected for column in columns]), _firsts([column.actual for column in columns])
        return range(len(self.expected)), range(len(self.actual))

    def _partners(
        self, columns: Sequence[ColumnPair], expected: Sequence[int], actual: Sequence[int]
    ) -> dict[int, int]:
        if self.rules.ordered and not self.rules.order_by:
            return dict(zip(expected, actual, strict=False))
        partners: dict[int, int] = {}
        for run in self._runs(expected):
            left, right = expected[run], actual[run]
            for method in (pair, pair_by_likeness) if len(left) > 1 or len(right) > 1 else ():
                found = method(columns, left, right) if left and right else {}
                partners |= found
                taken = set(found.values())
                left, right = [row for row in left if row not in found], [row for row in right if row not in taken]
            partners.update(zip(left, right, strict=False))
        return partners

    def _runs(self, expected: Sequence[int]) -> list[slice]:
        """The stretches within which rows may change places."""
        if not self.rules.ordered:
            return [slice(None)]
        keys = [matching_headings(column, self._names, {}) for column in self.rules.order_by]
        if not all(keys):  # rows cannot be seen to tie on a column that they lack
            return [slice(place, place + 1) for place in range(len(expected))]
        runs = tie_runs([self.expected[row] for row in expected], [found[0] for found in keys])
        return [slice(run.start, run.stop) for run in runs]

    def _fitting(self, name: str, headings: Sequence[str]) -> list[str]:
        """Those of these actual columns that hold the expected column's values, in any order."""
        return [heading for heading in headings if self._fits(self._column(name, heading))]

    def _fits(self, column: ColumnPair) -> bool:
        expected, actual = self._counted_rows([column])
        if len(expected) != len(actual):
            return False
        ends_found = all(any(column.matches(end, row) for row in actual) for end in (expected[0], expected[-1]))
        return ends_found and len(pair([column], expected, actual)) == len(expected)

    def _diff_by_values(
        self, named: dict[str, str], ambiguous: dict[str, list[str]], fitting: dict[str, list[str]]
    ) -> RowDiff:
        bindings = list(islice(_bindings(list(fitting.items()), {}), MOST_BINDINGS))
        passing = [diff for binding in bindings if (diff := self._diff(named | binding, ambiguous)).same]
        if not passing:
            return self._diff(self._with_leftovers(named | bindings[0], ambiguous), ambiguous)
        first = passing[0].headings
        spare = {name for diff in passing for name in fitting if diff.headings.get(name) not in first.values()}
        if not spare:
            return passing[0]
        sure = {name: heading for name, heading in first.items() if name not in spare}
        return self._diff(sure, ambiguous | {name: fitting[name] for name in spare})

    def _diff_relabelled(self, named: dict[str, str], unnamed: list[str]) -> RowDiff | None:
        """A match in which the reply uses one expected column's name for another, as in `press AS name`."""
        fitting = cache(lambda name: self._fitting(name, self._headings))
        bindings = islice(_relabellings(unnamed, fitting, named, {}), MOST_BINDINGS)
        diffs = (self._diff(binding, {}) for binding in bindings if len(binding) == len(self._names))
        return next((diff for diff in diffs if diff.same), None)

    def _with_leftovers(self, headings: dict[str, str], ambiguous: Mapping[str, list[str]]) -> dict[str, str]:
        """Columns that nothing fits take the ones left over, in order, so that their wrong cells can be named."""
        names = [name for name in self._names if name not in headings]
        left = [heading for heading in self._headings if heading not in headings.values()]
        return headings | dict(zip(names, left, strict=True)) if len(names) == len(left) and not ambiguous else headings


def _bindings(fitting: list[tuple[str, list[str]]], chosen: dict[str, str]) -> Iterator[dict[str, str]]:
    """Each way to give these columns different headings. A column with none left goes without."""
    if not fitting:
        yield chosen
        return
    (name, headings), *rest = fitting
    for choice in [{name: heading} for heading in headings if heading not in chosen.values()] or [{}]:
        yield from _bindings(rest, chosen | choice)


def _relabellings(
    waiting: list[str], fitting: Callable[[str], list[str]], named: dict[str, str], chosen: dict[str, str]
) -> Iterator[dict[str, str]]:
    """Each way to give the waiting columns headings, where a column whose namesake is taken must find another.

    Only a column without a namesake starts such a chain, so columns can never just swap their names.
    A dead end is yielded unfinished, so that it counts towards the caller's limit.
    """
    free = [heading for heading in fitting(waiting[0]) if heading not in chosen.values()] if waiting else []
    if not free:
        yield named | chosen
    for heading in free:
        kept = {name: own for name, own in named.items() if own != heading}
        displaced = [name for name in named if name not in kept]
        yield from _relabellings(waiting[1:] + displaced, fitting, kept, chosen | {waiting[0]: heading})


def _firsts(columns: Sequence[Sequence[Cell]]) -> list[int]:
    """The index of each row that repeats no earlier one."""
    seen: dict[tuple[Cell, ...], int] = {}
    for index, row in enumerate(zip(*columns, strict=True)):
        seen.setdefault(row, index)
    return list(seen.values())
