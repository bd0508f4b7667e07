"""Pairing expected rows with actual rows one to one, where order does not say which goes with which.

Sorting both sides mispairs rows that lie within tolerance of each other. So rows are split into blocks that no match
can cross, which nearly always hold one row a side, and the blocks that hold more get a true matching.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate, pairwise
from operator import or_

from runner.core.errors import Fault
from runner.scoring.rows.cells import ANYTHING, Cell, Margin
from runner.scoring.rows.matching import largest_matching

LARGEST_BLOCK = 30_000  # a matching's memory grows with the square of this: about 250 MB here


@dataclass(frozen=True, slots=True)
class ColumnPair:
    """One column's cells on both sides."""

    margin: Margin
    expected: Sequence[Cell]
    actual: Sequence[Cell]

    def matches(self, expected_row: int, actual_row: int) -> bool:
        return self.margin.matches(self.expected[expected_row], self.actual[actual_row])


def pair(columns: Sequence[ColumnPair], expected: Sequence[int], actual: Sequence[int]) -> dict[int, int]:
    """The most pairs of these rows that match in every column, as expected row to actual row."""
    pairs: dict[int, int] = {}
    for block in _blocks(columns, expected, actual):
        pairs |= _pair_block(columns, *block)
    return pairs


def pair_by_likeness(columns: Sequence[ColumnPair], expected: Sequence[int], actual: Sequence[int]) -> dict[int, int]:
    """Pair rows that do not match, so that the wrong cells can be named: by the most telling column first."""
    pairs: dict[int, int] = {}
    for column in sorted(columns, key=_how_telling, reverse=True):
        unpaired = defaultdict(list)
        for row in reversed(actual):
            unpaired[column.actual[row].value].append(row)
        for row in expected:
            if alike := unpaired[column.expected[row].value]:
                pairs[row] = alike.pop()
        taken = set(pairs.values())
        expected, actual = [row for row in expected if row not in pairs], [row for row in actual if row not in taken]
    return pairs


def _how_telling(column: ColumnPair) -> tuple[int, bool]:
    return len(set(column.expected)), isinstance(column.expected[0].value, str)


def _blocks(
    columns: Sequence[ColumnPair], expected: Sequence[int], actual: Sequence[int]
) -> Iterator[tuple[Sequence[int], Sequence[int]]]:
    if (len(expected) <= 1 and len(actual) <= 1) or not columns:
        yield expected, actual
        return
    keys = [
        _block_keys([column.expected[row] for row in expected] + [column.actual[row] for row in actual], column.margin)
        for column in columns
    ]
    blocks: defaultdict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for place, (row, key) in enumerate(zip([*expected, *actual], zip(*keys, strict=True), strict=True)):
        blocks[key][place >= len(expected)].append(row)
    yield from blocks.values()


def _block_keys(cells: list[Cell], margin: Margin) -> Sequence[Hashable]:
    """A key for each cell, the same for any two that could match."""
    if all(cell.identity for cell in cells):
        return [cell.identity for cell in cells]
    if margin.relative > 1 or any(
        cell is ANYTHING or (cell.identity and isinstance(cell.value, str)) for cell in cells
    ):
        return [None] * len(cells)
    keys: list[Hashable] = [cell.value for cell in cells]
    numbers = sorted((cell.value, place) for place, cell in enumerate(cells) if isinstance(cell.value, Decimal))
    for (lower, before), (upper, place) in pairwise(numbers):
        if lower == upper or margin.matches(*_larger_first(lower, upper)):
            keys[place] = keys[before]
    return keys


def _larger_first(lower: Decimal, upper: Decimal) -> tuple[Cell, Cell]:
    """A relative tolerance reaches further from the number of greater size."""
    return (Cell(upper), Cell(lower)) if upper + lower >= 0 else (Cell(lower), Cell(upper))


def _pair_block(columns: Sequence[ColumnPair], expected: Sequence[int], actual: Sequence[int]) -> dict[int, int]:
    if not expected or not actual:
        return {}
    if len(expected) > 1 or len(actual) > 1:
        expected = sorted(expected, key=lambda row: [_sort_key(column.expected[row]) for column in columns])
        actual = sorted(actual, key=lambda row: [_sort_key(column.actual[row]) for column in columns])
    pairs = dict(zip(expected, actual, strict=False))
    if all(column.matches(*rows) for rows in pairs.items() for column in columns):
        return pairs
    if len(expected) == len(actual) == 1:
        return {}
    if max(len(expected), len(actual)) > LARGEST_BLOCK:
        raise Fault(
            f"more than {LARGEST_BLOCK:,} rows lie within tolerance of one another, too many to pair: "
            "name a key in exactColumns, or sort the rows"
        )
    options = [(1 << len(actual)) - 1] * len(expected)
    for column in columns:
        index = _Index([column.actual[row] for row in actual], column.margin)
        for place, row in enumerate(expected):
            options[place] &= index.matching(column.expected[row])
    return {expected[taker]: actual[item] for taker, item in largest_matching(options).items()}


def _sort_key(cell: Cell) -> tuple[bool, Decimal | str, str]:
    return isinstance(cell.value, str), cell.value, cell.unit or ""


class _Index:
    """`Margin.matches` against many actual cells at once. Bit `j` of a set stands for cell `j`."""

    def __init__(self, cells: Sequence[Cell], margin: Margin) -> None:
        self._margin = margin
        self._by_text: defaultdict[str, int] = defaultdict(int)
        self._by_identity: defaultdict[str | None, int] = defaultdict(int)
        self._by_unit: defaultdict[str | None, int] = defaultdict(int)
        numbers = []
        for place, cell in enumerate(cells):
            self._by_identity[cell.identity] |= 1 << place
            self._by_unit[cell.unit] |= 1 << place
            if isinstance(cell.value, str):
                self._by_text[cell.value] |= 1 << place
            else:
                numbers.append((cell.value, place))
        numbers.sort()
        self._numbers = [number for number, _ in numbers]
        self._smallest = list(accumulate((1 << place for _, place in numbers), or_, initial=0))

    def matching(self, expected: Cell) -> int:
        if expected is ANYTHING:
            return -1
        if isinstance(expected.value, str):
            found = self._by_text[expected.value]
        else:
            low, high = self._margin.around(expected.value)
            found = self._smallest[bisect_right(self._numbers, high)] ^ self._smallest[bisect_left(self._numbers, low)]
        if expected.identity:
            found = (found & self._by_identity[None]) | self._by_identity[expected.identity]
        return found & (self._by_unit[None] | self._by_unit[expected.unit]) if expected.unit else found
