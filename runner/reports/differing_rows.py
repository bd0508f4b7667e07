"""The first few rows that differ, as a small table of text."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from runner.core.errors import Fault
from runner.core.suite import Case, Row
from runner.core.text import clip, count, one_line
from runner.core.transcript import as_text
from runner.render import layout
from runner.scoring.rows.comparison import RowPair, diff_rows

MOST_CELLS = 20_000  # more would take too long to pair again
MOST_ROWS = 3
_WIDEST_CELL = 28
_ABSENT = "(absent)"


class _Line(NamedTuple):
    label: str
    cells: list[str]
    wrong: frozenset[int] = frozenset()  # the places of the cells to highlight


class DifferingRows(NamedTuple):
    heading: list[str]
    lines: list[_Line]
    more: int

    def text(self, width: int, paint: layout.Paint = lambda _, text: text) -> Iterator[str]:
        """If the columns do not all fit, the first one and those that differ are kept."""
        lines = [_Line("", self.heading), *self.lines]
        widths = [max(map(layout.width, column)) for column in zip(*(line.cells for line in lines), strict=True)]
        wrong = {place for line in lines if line.label == "got" for place in line.wrong}
        room, kept = width - len("expected"), list[int]()
        for place in sorted(
            range(len(widths)), key=lambda place: (place != min(wrong, default=0), place > 0, place not in wrong)
        ):
            if not kept or widths[place] + 2 <= room:
                room -= widths[place] + 2
                kept.append(place)
        for label, cells, marked in lines:
            colour = "green" if label in ("expected", "missing") else "red"
            shown = (
                (paint(colour, cells[place]) if place in marked else cells[place])
                + " " * (widths[place] - layout.width(cells[place]))
                for place in sorted(kept)
            )
            yield "  ".join([paint("dim", label.ljust(len("expected"))), *shown]).rstrip()
        hidden = len(widths) - len(kept)
        left_out = [count(self.more, "more differing row")] * bool(self.more) + [count(hidden, "more column")] * bool(
            hidden
        )
        if left_out:
            yield paint("dim", f"and {' and '.join(left_out)}")


def differing_rows(case: Case, expected: Sequence[Row], actual: Sequence[Row]) -> DifferingRows | None:
    """None if no row differs, or if there are too many to pair."""
    if sum(map(len, chain(expected, actual))) > MOST_CELLS:
        return None
    try:
        diff = diff_rows(case, expected, actual)
    except Fault:
        return None
    pairs = [pair for pair in diff.pairs if pair.wrong or None in (pair.expected, pair.actual)]
    names = dict.fromkeys(chain.from_iterable(expected))
    columns: list[tuple[str | None, str | None]] = [(name, diff.headings.get(name)) for name in names]
    if not names or len(diff.headings) < len(names):  # the values may be under another heading
        others = dict.fromkeys(chain.from_iterable(actual))
        columns += [(None, heading) for heading in others if heading not in diff.headings.values()]
    if not (pairs and columns):
        return None
    lines = [line for pair in pairs[:MOST_ROWS] for line in _lines(pair, expected, actual, columns)]
    heading = [_short(name or heading or "") for name, heading in columns]
    return DifferingRows(heading, lines, max(0, len(pairs) - MOST_ROWS))


def _lines(
    pair: RowPair, expected: Sequence[Row], actual: Sequence[Row], columns: Sequence[tuple[str | None, str | None]]
) -> list[_Line]:
    wanted = {} if pair.expected is None else expected[pair.expected]
    got = {} if pair.actual is None else actual[pair.actual]
    left = ["" if name is None else wanted.get(name, "") for name, _ in columns]
    right = [_ABSENT if heading is None else got.get(heading, _ABSENT) for _, heading in columns]
    if pair.actual is None or pair.expected is None:
        label, values = ("missing", left) if pair.actual is None else ("extra", right)
        return [_Line(label, [_short(_rounded(value)) for value in values], frozenset(range(len(values))))]
    wrong = frozenset(place for place, (name, _) in enumerate(columns) if name in pair.wrong)
    cells = [
        _told_apart(*both) if n in wrong else [_short(_rounded(each)) for each in both]
        for n, both in enumerate(zip(left, right, strict=True))
    ]
    return [_Line(label, [both[side] for both in cells], wrong) for side, label in enumerate(("expected", "got"))]


def _told_apart(wanted: Any, got: Any) -> list[str]:
    """Two values that differ, in the shortest form in which they still look different."""
    forms: tuple[Callable[[Any], str], ...] = (_rounded, as_text, repr)
    texts = next(([form(wanted), form(got)] for form in forms if form(wanted) != form(got)), [_rounded(got)] * 2)
    same = next((n for n, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), min(map(len, texts)))
    return [_short(text if same < _WIDEST_CELL else f"…{text[same - 10 :]}") for text in texts]


def _rounded(value: Any) -> str:
    if isinstance(value, float):
        return as_text(round(value, 4) if abs(value) >= 1 else float(f"{value:.4g}"))
    return "NULL" if value is None else as_text(value)


def _short(text: str) -> str:
    return one_line(clip(text, _WIDEST_CELL))
