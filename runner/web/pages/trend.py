"""One suite's history: a line for each target, with its drift, and the charts."""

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


class TrendSample(NamedTuple):
    point: TrendPoint
    drift: Drift | None

    @property
    def accuracy(self) -> float | None:
        accuracy: float | None = self.point.figures["accuracy"]
        return accuracy

    @property
    def href(self) -> str:
        return cases_url(self.point.run_id, suite=self.point.suite, target=self.point.target)


class TargetTrend(NamedTuple):
    target: str
    style: int
    samples: list[TrendSample]  # oldest first

    @property
    def drifted(self) -> TrendSample | None:
        """The run in which the current drift began. A drop stays flagged for as long as it lasts."""
        began = None
        for sample in self.samples:
            if sample.accuracy is not None and not (
                began and began.drift and began.drift.lasts(sample.accuracy, sample.drift)
            ):
                began = sample if sample.drift else None
        return began


@dataclass(frozen=True)
class Trend:
    suite: str
    targets: list[TargetTrend]

    @classmethod
    def read(cls, db: Database, suite: str, styles: dict[str, int], runs: int) -> "Trend":
        """The suite's latest `runs`, on whichever of the targets in `styles` they asked."""
        samples = {target: _with_drift(trends.trend_points(db, suite, target, runs + WINDOW)) for target in styles}
        shown = set(_in_order([sample for each in samples.values() for sample in each])[-runs:])
        kept = {target: [sample for sample in each if _when(sample) in shown] for target, each in samples.items()}
        return cls(suite, [TargetTrend(target, styles[target], each) for target, each in kept.items() if each])

    @cached_property
    def samples(self) -> list[TrendSample]:
        """Newest first."""
        return sorted((sample for line in self.targets for sample in line.samples), key=_when, reverse=True)

    @cached_property
    def runs(self) -> list[tuple[int, str]]:
        return _in_order(self.samples)

    @property
    def is_gap(self) -> bool:
        return self.samples[0].point.kind == "quality-gap"

    @property
    def urgency(self) -> tuple[bool, bool]:
        """Whether accuracy has fallen, and whether a regression suite has a case that did not pass."""
        fallen = any(line.drifted and line.drifted.drift and line.drifted.drift.change < 0 for line in self.targets)
        return fallen, not self.is_gap and any(line.samples[-1].point.figures["passRate"] < 1 for line in self.targets)

    def accuracy(self) -> Chart:
        def to_point(x: int, sample: TrendSample) -> Point | None:
            if sample.accuracy is None:
                return None
            interval = sample.point.figures["accuracyInterval"]
            note = f"{_name(sample)}: {percent(sample.accuracy)} ({percent_range(interval)})"
            if sample.drift:
                note += f", {points(sample.drift.change)} points from the usual {percent(sample.drift.usual)}"
            return Point(x, sample.accuracy, interval, note, sample.drift is not None, sample.href)

        return Chart(f"Accuracy of {self.suite}", self._series(to_point), self._x(), SHARE)

    def latency(self) -> Chart | None:
        return self._measure("p95 latency", lambda f: f["latencyMs"] and f["latencyMs"]["p95"], duration, 1)

    def cost(self) -> Chart | None:
        return self._measure("Cost a case", lambda f: f["costPerCase"], money, 1e-6)

    def _measure(
        self, title: str, value: Callable[[dict[str, Any]], float | None], show: Callable[[float], str], step: float
    ) -> Chart | None:
        def to_point(x: int, sample: TrendSample) -> Point | None:
            y = value(sample.point.figures)
            return None if y is None else Point(x, y, note=f"{_name(sample)}: {show(y)}", href=sample.href)

        series = self._series(to_point)
        heights = [each.y for line in series for each in line.points]
        return Chart(title, series, self._x(), Axis.over(heights, show, least_step=step)) if heights else None

    def _series(self, to_point: Callable[[int, TrendSample], Point | None]) -> list[Series]:
        places = {run: x for x, run in enumerate(self.runs)}
        return [
            Series(target, [found for sample in samples if (found := to_point(places[_when(sample)], sample))], style)
            for target, style, samples in self.targets
        ]

    def _x(self) -> Axis:
        """Runs stand evenly apart, so that those of one busy hour do not hide one another."""
        times = [started_at for started_at, _ in self.runs]
        last = len(times) - 1
        format = "%b %d %H:%M" if times[-1] - times[0] < _TWO_DAYS_MS else "%b %d"
        return Axis(sorted({0, last, *([last // 2] if last > 8 else [])}), lambda x: moment(times[int(x)], format))


def _with_drift(stored: Sequence[TrendPoint]) -> list[TrendSample]:
    scored = [each for each in stored if each.figures["accuracy"] is not None]
    found = drifts([each.figures["accuracy"] for each in scored])
    by_entry = {each.entry_id: drift for each, drift in zip(scored, found, strict=True)}
    return [TrendSample(each, by_entry.get(each.entry_id)) for each in stored]


def _when(sample: TrendSample) -> tuple[int, str]:
    return sample.point.started_at, sample.point.run_id


def _in_order(samples: Sequence[TrendSample]) -> list[tuple[int, str]]:
    return sorted(set(map(_when, samples)))


def _name(sample: TrendSample) -> str:
    return f"{sample.point.target}, {moment(sample.point.started_at)}"
