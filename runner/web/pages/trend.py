"""One suite's history: a line for each target, with its drift, and the charts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from statistics import median_low
from typing import Any, NamedTuple

from runner.compare.drift import WINDOW, Drift, Reading, drifts, levels
from runner.core.clock import now_ms
from runner.render.chart import SHARE, Axis, Chart, Point, Series
from runner.render.numbers import duration, money, percent, percent_range
from runner.reports.html.templating import moment
from runner.store import trends
from runner.store.database import Database
from runner.store.trends import TrendPoint
from runner.web.pages.rendering import cases_url

_TWO_DAYS_MS = 2 * 86_400_000
_cached_drifts = lru_cache(maxsize=512)(drifts)  # a history changes only when a run ends


class TrendSample(NamedTuple):
    point: TrendPoint
    drift: Drift | None = None  # that began in this run
    level: float | None = None  # its accuracy, less any change that lost attempts could account for

    @property
    def is_partial(self) -> bool:
        """Whether it lost so many attempts that its accuracy would mislead."""
        return self.accuracy is not None and self.level is None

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
    def drifted(self) -> "StandingDrift | None":
        """The drift that has not been undone. A later step takes over its date only if it is far larger."""
        standing = None
        for sample in self.samples:
            if sample.level is None:
                continue
            drift = sample.drift
            if standing and not Drift(standing.usual, standing.first_step).lasts(sample.level):
                is_overshot = drift and Drift(standing.usual, -standing.first_step).lasts(sample.level)
                standing, drift = None, drift if is_overshot else None  # a recovery is no drift of its own
            if drift and (not standing or drift.change / standing.change > 3):
                step = sample.level - drift.usual
                standing = StandingDrift(sample, drift.usual, step if step * drift.change > 0 else drift.change, 0)
            if standing:
                standing = standing._replace(change=sample.level - standing.usual or standing.first_step)
        return standing

    @property
    def has_stopped(self) -> bool:
        """Whether it has been silent for two days, and for twice its longest recent pause."""
        times = [sample.point.started_at for sample in self.samples[-WINDOW:]]
        longest = max((later - earlier for earlier, later in pairwise(times)), default=0)
        return now_ms() - times[-1] > max(_TWO_DAYS_MS, 2 * longest)


class StandingDrift(NamedTuple):
    began: TrendSample
    usual: float
    first_step: float
    change: float  # as of the latest run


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
    def has_stopped(self) -> bool:
        return all(line.has_stopped for line in self.targets)

    @cached_property
    def fall(self) -> float:
        """The largest that stands, or 0. A target that the suite has gone on without is left out."""
        return max([0, *(-drifted.change for line in self._current if (drifted := line.drifted))])

    @cached_property
    def shortfall(self) -> float:
        """The share of a regression suite that did not pass last time, on its worst target."""
        return 0 if self.is_gap else max(1 - line.samples[-1].point.figures["passRate"] for line in self._current)

    @property
    def urgency(self) -> tuple[float, float, bool]:
        return self.fall, self.shortfall, self.has_stopped

    @property
    def _current(self) -> list[TargetTrend]:
        return [line for line in self.targets if not line.has_stopped] or self.targets

    def accuracy(self) -> Chart:
        def to_point(x: int, sample: TrendSample) -> Point | None:
            if sample.accuracy is None or sample.is_partial:
                return None
            interval = sample.point.figures["accuracyInterval"]
            note = f"{_name(sample)}: {percent(sample.accuracy)} ({percent_range(interval)})"
            if sample.drift:
                note += f", where a drift from the usual {percent(sample.drift.usual)} began"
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

        def show(x: float) -> str:
            return moment(times[int(x)], f"{format} %Z" if x == last else format)

        has_middle = last > 8 and format == "%b %d"
        return Axis(sorted({0, last, *([last // 2] if has_middle else [])}), show)


def _with_drift(stored: Sequence[TrendPoint]) -> list[TrendSample]:
    samples = {each.entry_id: TrendSample(each) for each in stored}
    if scored := [each for each in stored if each.figures["accuracy"] is not None]:
        readings = _readings([each.figures for each in scored])
        known = [(point, level) for point, level in zip(scored, levels(readings), strict=True) if level is not None]
        attempts = median_low(each.scored + each.lost for each in readings)
        found = _cached_drifts(tuple(level for _, level in known), attempts)
        for (point, level), drift in zip(known, found, strict=True):
            samples[point.entry_id] = TrendSample(point, drift, level)
    return list(samples.values())


def _readings(runs: Sequence[dict[str, Any]]) -> list[Reading]:
    """What a suite skips as a rule, or loses in every run, is no change and is not counted as lost."""
    skipped = median_low(each["totals"]["skipped"] for each in runs)
    lost = [each["totals"]["degraded"] + each["missing"] + max(0, each["totals"]["skipped"] - skipped) for each in runs]
    always = min(lost)
    return [
        Reading(each["accuracy"], each["totals"]["passed"] + each["totals"]["failed"], number - always)
        for each, number in zip(runs, lost, strict=True)
    ]


def _when(sample: TrendSample) -> tuple[int, str]:
    return sample.point.started_at, sample.point.run_id


def _in_order(samples: Sequence[TrendSample]) -> list[tuple[int, str]]:
    return sorted(set(map(_when, samples)))


def _name(sample: TrendSample) -> str:
    return f"{sample.point.target}, {moment(sample.point.started_at)}"
