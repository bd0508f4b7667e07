"""One suite from run to run: a track for each target, with its drift, and the charts of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from runner.compare.drift import WINDOW, Drift, drifts
from runner.render.chart import SHARE, Axis, Chart, Point, Series
from runner.render.numbers import duration, money, percent, percent_range, points
from runner.reports.html.templating import moment
from runner.store import trends
from runner.store.database import Database
from runner.store.trends import TrendPoint
from runner.web.pages.rendering import cases_url

_TWO_DAYS_MS = 2 * 86_400_000


class TrendMark(NamedTuple):
    reading: TrendPoint
    drift: Drift | None

    @property
    def accuracy(self) -> float | None:
        accuracy: float | None = self.reading.figures["accuracy"]
        return accuracy

    @property
    def href(self) -> str:
        return cases_url(self.reading.run_id, suite=self.reading.suite, target=self.reading.target)


class TargetTrend(NamedTuple):
    target: str
    style: int
    marks: list[TrendMark]  # oldest first

    @property
    def drifted(self) -> TrendMark | None:
        """The run in which the drift began that still holds. A fall does not become usual by lasting."""
        began = None
        for mark in self.marks:
            if mark.accuracy is not None and not (
                began and began.drift and began.drift.lasts(mark.accuracy, mark.drift)
            ):
                began = mark if mark.drift else None
        return began


@dataclass(frozen=True)
class Trend:
    suite: str
    tracks: list[TargetTrend]

    @classmethod
    def read(cls, db: Database, suite: str, styles: dict[str, int], runs: int) -> "Trend":
        """The suite's latest `runs`, on whichever of the targets in `styles` they asked."""
        marks = {target: _marks(trends.trend_points(db, suite, target, runs + WINDOW)) for target in styles}
        shown = set(_in_order([mark for each in marks.values() for mark in each])[-runs:])
        kept = {target: [mark for mark in each if _when(mark) in shown] for target, each in marks.items()}
        return cls(suite, [TargetTrend(target, styles[target], each) for target, each in kept.items() if each])

    @cached_property
    def marks(self) -> list[TrendMark]:
        """Newest first."""
        return sorted((mark for track in self.tracks for mark in track.marks), key=_when, reverse=True)

    @cached_property
    def runs(self) -> list[tuple[int, str]]:
        return _in_order(self.marks)

    @property
    def is_gap(self) -> bool:
        return self.marks[0].reading.kind == "quality-gap"

    @property
    def urgency(self) -> tuple[bool, bool]:
        """Whether accuracy has fallen, and whether a regression suite has a case that did not pass."""
        fallen = any(track.drifted and track.drifted.drift and track.drifted.drift.change < 0 for track in self.tracks)
        return fallen, not self.is_gap and any(track.marks[-1].reading.figures["passRate"] < 1 for track in self.tracks)

    def accuracy(self) -> Chart:
        def point(x: int, mark: TrendMark) -> Point | None:
            if mark.accuracy is None:
                return None
            interval = mark.reading.figures["accuracyInterval"]
            note = f"{_name(mark)}: {percent(mark.accuracy)} ({percent_range(interval)})"
            if mark.drift:
                note += f", {points(mark.drift.change)} points from the usual {percent(mark.drift.usual)}"
            return Point(x, mark.accuracy, interval, note, mark.drift is not None, mark.href)

        return Chart(f"Accuracy of {self.suite}", self._series(point), self._x(), SHARE)

    def latency(self) -> Chart | None:
        return self._measure("p95 latency", lambda f: f["latencyMs"] and f["latencyMs"]["p95"], duration, 1)

    def cost(self) -> Chart | None:
        return self._measure("Cost a case", lambda f: f["costPerCase"], money, 1e-6)

    def _measure(
        self, title: str, value: Callable[[dict[str, Any]], float | None], show: Callable[[float], str], step: float
    ) -> Chart | None:
        def point(x: int, mark: TrendMark) -> Point | None:
            y = value(mark.reading.figures)
            return None if y is None else Point(x, y, note=f"{_name(mark)}: {show(y)}", href=mark.href)

        series = self._series(point)
        heights = [each.y for line in series for each in line.points]
        return Chart(title, series, self._x(), Axis.over(heights, show, least_step=step)) if heights else None

    def _series(self, point: Callable[[int, TrendMark], Point | None]) -> list[Series]:
        places = {run: x for x, run in enumerate(self.runs)}
        return [
            Series(target, [found for mark in marks if (found := point(places[_when(mark)], mark))], style)
            for target, style, marks in self.tracks
        ]

    def _x(self) -> Axis:
        """Runs stand evenly apart, so that those of one busy hour do not hide one another."""
        times = [started_at for started_at, _ in self.runs]
        last = len(times) - 1
        format = "%b %d %H:%M" if times[-1] - times[0] < _TWO_DAYS_MS else "%b %d"
        return Axis(sorted({0, last, *([last // 2] if last > 8 else [])}), lambda x: moment(times[int(x)], format))


def _marks(readings: Sequence[TrendPoint]) -> list[TrendMark]:
    scored = [each for each in readings if each.figures["accuracy"] is not None]
    found = drifts([each.figures["accuracy"] for each in scored])
    by_entry = {each.entry_id: drift for each, drift in zip(scored, found, strict=True)}
    return [TrendMark(each, by_entry.get(each.entry_id)) for each in readings]


def _when(mark: TrendMark) -> tuple[int, str]:
    return mark.reading.started_at, mark.reading.run_id


def _in_order(marks: Sequence[TrendMark]) -> list[tuple[int, str]]:
    return sorted(set(map(_when, marks)))


def _name(mark: TrendMark) -> str:
    return f"{mark.reading.target}, {moment(mark.reading.started_at)}"
