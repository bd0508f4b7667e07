"""Line and scatter charts as SVG. Places are percentages, so a chart fits any width while its text keeps its size."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from runner.core.text import printable
from runner.render.chart_labels import LabelOffset, label_offsets

# A series has its own shape and dash as well as its own colour. When the colours run out, they pair up anew.
_SHAPES = (
    "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "M-2.7-2.7h5.4v5.4h-5.4z",
    "M0-3.8L3.8 0L0 3.8L-3.8 0z",
    "M0-3.6L3.6 2.8H-3.6z",
    "M0 3.6L3.6-2.8H-3.6z",
    "M-1.2-3.6h2.4v2.4h2.4v2.4h-2.4v2.4h-2.4v-2.4h-2.4v-2.4h2.4z",
)
COLOURS = 6
_DASHES = ("none", "6 3", "2 3", "9 3 2 3", "12 4", "4 6")
_MOST_MARKS = 16  # on a longer line, only the last point and the flagged ones keep their marks

STYLE = """
.s0{color:#2f5fd0}.s1{color:#b85c00}.s2{color:#0b7f78}.s3{color:#8a4bc2}.s4{color:#b5366f}.s5{color:#5f6b7a}
@media(prefers-color-scheme:dark){
.s0{color:#7fa4ff}.s1{color:#f0a45a}.s2{color:#4cc7bd}.s3{color:#c39bf0}.s4{color:#f08ab8}.s5{color:#a7b1bf}}
.chart,.chart svg{overflow:visible}
.chart a{color:inherit}
.chart text{fill:currentColor;font-size:11px;opacity:.72}
.chart .name{font-size:12px;font-weight:600;opacity:1}
.chart .grid{stroke:currentColor;opacity:.12}
.chart .band{fill:currentColor;opacity:.07}
.chart .line{fill:none;stroke:currentColor;stroke-width:1.75;stroke-linejoin:round;vector-effect:non-scaling-stroke}
.chart .whisker{stroke:currentColor;stroke-width:1.5;opacity:.5}
.chart .leader{stroke:currentColor;opacity:.6}
.chart .flag{fill:none;stroke:currentColor;stroke-width:1.5}
.chart .quiet:not(:hover) path{opacity:0}
"""
_DOCUMENT_STYLE = """
:root{font-family:system-ui,sans-serif;color:#1b1f27;background:#fff}
@media(prefers-color-scheme:dark){:root{color:#e6e9ef;background:#16191f}}
"""


class Point(NamedTuple):
    x: float
    y: float
    interval: Sequence[float] | None = None
    note: str = ""  # shown on hover
    flagged: bool = False  # drawn with a ring
    href: str | None = None


class Series(NamedTuple):
    name: str
    points: Sequence[Point]
    style: int = 0


@dataclass(frozen=True)
class Axis:
    """It runs from its first tick to its last."""

    ticks: Sequence[float]
    show: Callable[[float], str]
    scale: Callable[[float], float] = float

    @classmethod
    def over(cls, values: Iterable[float], show: Callable[[float], str], *, least_step: float = 0) -> "Axis":
        """Round steps from zero."""
        top = max(values, default=0) or 1
        power = 10 ** math.floor(math.log10(top / 4))
        step = max(least_step, next(power * each for each in (1, 2, 5, 10) if 4 * power * each >= top))
        return cls([step * number for number in range(math.ceil(round(top / step, 9)) + 1)], show)

    @classmethod
    def logarithmic(cls, values: Iterable[float], show: Callable[[float], str]) -> "Axis":
        """Powers of ten. A value below the first is drawn at the first."""
        powers = [math.log10(value) for value in values if value > 0] or [0]
        low = math.floor(min(powers))
        return cls([10.0**power for power in range(low, max(math.ceil(max(powers)), low + 1) + 1)], show, math.log10)

    @classmethod
    def shares(cls, lowest: float) -> "Axis":
        """Fifths, up to 100%."""
        return cls([fifth / 5 for fifth in range(min(int(5 * lowest), 4), 6)], "{:.0%}".format)

    def place(self, value: float) -> float:
        """From 0 to 100."""
        first, last = self.ticks[0], self.ticks[-1]
        if first == last:
            return 50
        low, high, at = map(self.scale, (first, last, min(max(value, first), last)))
        return round(100 * (at - low) / (high - low), 2)


SHARE = Axis((0, 0.5, 1), "{:.0%}".format)


@dataclass(frozen=True)
class Chart:
    title: str
    series: Sequence[Series]
    x: Axis
    y: Axis
    x_title: str = ""
    scatter: bool = False  # each series is one point, named where it stands if there is room

    def svg(self, place: str = "") -> str:
        """Tick labels fall outside the element, so leave room around it."""
        parts = [*self._axes(), *(self._draw(series) for series in self.series if series.points)]
        parts += [self._marks(series, flagged) for flagged in (False, True) for series in self.series]  # rings on top
        parts += self._names() if self.scatter else ()
        return f'<svg class="chart" role="img" aria-label="{_text(self.title)}" {place}>{"".join(parts)}</svg>'

    def _axes(self) -> Iterator[str]:
        for tick in self.y.ticks:
            y = self._down(tick)
            yield f'<line class="grid" x2="100%" y1="{y}%" y2="{y}%"/>'
            yield f'<text x="-10" y="{y}%" dy="4" text-anchor="end">{_text(self.y.show(tick))}</text>'
        for tick in self.x.ticks:
            x = self.x.place(tick)
            anchor = {0: "start", 100: "end"}.get(round(x), "middle")
            yield f'<text x="{x}%" y="100%" dy="20" text-anchor="{anchor}">{_text(self.x.show(tick))}</text>'
        if self.x_title:
            yield f'<text x="50%" y="100%" dy="38" text-anchor="middle">{_text(self.x_title)}</text>'

    def _draw(self, series: Series) -> str:
        joined = len(series.points) > 1
        parts = [self._line(series)] if joined else [self._whisker(point) for point in series.points]
        return f'<g class="s{series.style % COLOURS}">{"".join(parts)}</g>'

    def _marks(self, series: Series, flagged: bool) -> str:
        marks = "".join(self._mark(series, point) for point in series.points if point.flagged == flagged)
        return marks and f'<g class="s{series.style % COLOURS}">{marks}</g>'

    def _line(self, series: Series) -> str:
        bounded = [(point.x, point.interval) for point in series.points if point.interval]
        band = [(x, interval[0]) for x, interval in bounded] + [(x, interval[1]) for x, interval in reversed(bounded)]
        line = self._corners((point.x, point.y) for point in series.points)
        return (
            f'<svg viewBox="0 0 100 100" preserveAspectRatio="none">'
            f'<polygon class="band" points="{self._corners(band)}"/>'
            f'<polyline class="line" stroke-dasharray="{_DASHES[_form(series.style)]}" points="{line}"/></svg>'
        )

    def _whisker(self, point: Point) -> str:
        if not point.interval:
            return ""
        x, (low, high) = self.x.place(point.x), map(self._down, point.interval)
        return f'<line class="whisker" x1="{x}%" x2="{x}%" y1="{low}%" y2="{high}%"/>'

    def _mark(self, series: Series, point: Point) -> str:
        x = self.x.place(point.x)
        note = point.note or f"{series.name}: {self.y.show(point.y)} at {self.x.show(point.x)}"
        body = f'<title>{_text(note)}</title><circle r="8" fill="transparent"/>{_shape(series.style)}'
        if point.flagged:
            body += '<circle class="flag" r="7.5"/>'
        if point.href:
            body = f'<a href="{_text(point.href)}" tabindex="-1">{body}</a>'
        shown = len(series.points) <= _MOST_MARKS or point.flagged or point is series.points[-1]
        return f'<svg class="{"mark" if shown else "quiet"}" x="{x}%" y="{self._down(point.y)}%">{body}</svg>'

    def _names(self) -> Iterator[str]:
        marks = [(self.x.place(each.points[0].x), self._down(each.points[0].y), each.name) for each in self.series]
        for series, (x, y, name), spot in zip(self.series, marks, label_offsets(marks), strict=True):
            if spot:
                yield f'<svg class="named s{series.style % COLOURS}" x="{x}%" y="{y}%">{_name(name, spot)}</svg>'

    def _corners(self, points: Iterable[tuple[float, float]]) -> str:
        return " ".join(f"{self.x.place(x)},{self._down(y)}" for x, y in points)

    def _down(self, y: float) -> float:
        return round(100 - self.y.place(y), 2)


def swatch(style: int, place: str = "") -> str:
    """A series' line and mark, for a legend."""
    return (
        f'<svg class="swatch s{style % COLOURS}" viewBox="-12 -6 24 12" width="24" height="12" {place} '
        f'aria-hidden="true"><path d="M-12 0h24" stroke="currentColor" stroke-width="1.5" '
        f'stroke-dasharray="{_DASHES[_form(style)]}"/>{_shape(style)}</svg>'
    )


def document(charts: Sequence[Chart]) -> str:
    """A file of its own, with one chart below another."""
    panels = "".join(_panel(chart, 320 * number) for number, chart in enumerate(charts))
    size = f'width="720" height="{320 * len(charts)}" viewBox="0 0 720 {320 * len(charts)}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}><style>{_DOCUMENT_STYLE}{STYLE}</style>{panels}</svg>\n'


def _panel(chart: Chart, top: int) -> str:
    parts = [f'<text class="name" x="24" y="28">{_text(chart.title)}</text>']
    left, row = 24, 36
    for series in chart.series:
        if left + (width := 50 + 7 * len(series.name)) > 720:
            left, row = 24, row + 15
        parts += [
            swatch(series.style, f'x="{left}" y="{row}"'),
            f'<text x="{left + 30}" y="{row + 10}">{_text(series.name)}</text>',
        ]
        left += width
    parts.append(chart.svg('x="72" y="72" width="620" height="196"'))
    return f'<g class="chart" transform="translate(0 {top})">{"".join(parts)}</g>'


def _name(name: str, spot: LabelOffset) -> str:
    across, down = spot
    leader = f'<line class="leader" x2="{0.8 * across:g}" y2="{down}"/>' if down else ""
    anchor = "start" if across > 0 else "end"
    return f'{leader}<text class="name" x="{across}" y="{down + 4}" text-anchor="{anchor}">{_text(name)}</text>'


def _form(style: int) -> int:
    return (style + style // COLOURS) % len(_SHAPES)


def _shape(style: int) -> str:
    return f'<path d="{_SHAPES[_form(style)]}" fill="currentColor"/>'


def _text(text: str) -> str:
    return escape(printable(text))
