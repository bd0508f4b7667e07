"""Places the labels of a scatter chart so that none covers a point or another label."""

from collections.abc import Sequence
from typing import NamedTuple

# In pixels, as the stylesheet lays out a plot. On a narrower screen it hides the names, and the legend remains.
_WIDTHS = (640, 1100)
_HEIGHT = 224
_LINE = 15
_LETTER = 7.5
_MARK = 8  # from its centre to the outside of its ring
_GAP = 11


class LabelOffset(NamedTuple):
    """Pixels from a mark to the nearer end of its name."""

    across: int
    down: int


_OFFSETS = [LabelOffset(side * _GAP, line * _LINE) for line in (0, -1, 1, -2, 2, -3, 3, -4, 4) for side in (1, -1)]


class _Box(NamedTuple):
    lefts: list[float]  # one for each of the widths
    width: float
    middle: float

    def is_left_of(self, other: "_Box") -> bool:
        return all(left + self.width <= theirs for left, theirs in zip(self.lefts, other.lefts, strict=True))

    def clears(self, other: "_Box") -> bool:
        return abs(self.middle - other.middle) >= _LINE - 1 or self.is_left_of(other) or other.is_left_of(self)

    @property
    def fits(self) -> bool:
        return self.lefts[0] >= 0 and self.lefts[0] + self.width <= _WIDTHS[0] and -_LINE <= self.middle <= _HEIGHT


def label_offsets(marks: Sequence[tuple[float, float, str]]) -> list[LabelOffset | None]:
    """The nearest free offset for each x, y and name, or None. Positions are percentages from the top left."""
    taken = [_box(x, y, LabelOffset(-_MARK, 0), 2 * _MARK) for x, y, _ in marks]

    def take(x: float, y: float, width: float) -> LabelOffset | None:
        for offset in _OFFSETS:
            box = _box(
                x, y, offset if offset.across > 0 else LabelOffset(offset.across - round(width), offset.down), width
            )
            if box.fits and all(map(box.clears, taken)):
                taken.append(box)
                return offset
        return None

    return [take(x, y, _LETTER * len(name)) for x, y, name in marks]


def _box(x: float, y: float, start: LabelOffset, width: float) -> _Box:
    return _Box([x * each / 100 + start.across for each in _WIDTHS], width, y * _HEIGHT / 100 + start.down)
