"""The metrics of each stage of a load run, and the load at which the agent began to degrade."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import erfc, sqrt
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from runner.core.load import DROPPED, WARM_UP, Stage
from runner.core.outcome import CASE_SKIPPED, Totals
from runner.core.run import Run
from runner.load import queries as stored
from runner.stats import intervals, paired, percentiles
from runner.stats.intervals import CaseScore, Interval
from runner.stats.percentiles import Percentiles
from runner.store.database import Database

NOTICEABLE_MS = 50  # less than this may be any machine's noise
_LOOP_ITERATIONS = 6  # event loop iterations that one request needs to connect, send and read its reply


class AccuracyChange(NamedTuple):
    """The change in accuracy from the baseline stage, on the cases that both scored."""

    difference: float
    p_value: float

    @property
    def fell(self) -> bool:
        return self.difference < 0 and self.p_value < 0.05


@dataclass(frozen=True, kw_only=True)
class StageMetrics:
    stage: Stage
    seconds: float  # longer than the stage where requests or replies backed up
    groups: Sequence[stored.StageGroup]
    latency: Percentiles | None
    service: Percentiles | None
    first_token: Percentiles | None
    lag: Percentiles | None
    change: AccuracyChange | None = None
    by_suite: Mapping[str, "StageMetrics"] = field(default_factory=dict)  # for those that have gates of their own

    @property
    def totals(self) -> Totals:
        return Totals(*(self.count(status) for status in ("PASS", "FAIL", "DEGRADED", "SKIPPED")))

    @property
    def scored(self) -> int:
        return self.count("PASS") + self.count("FAIL")

    @property
    def asked(self) -> int:
        """The number of results, without those of cases that have `skip`."""
        return self.totals.total - sum(group.attempts for group in self.groups if group.reason == CASE_SKIPPED)

    @property
    def cost_per_case(self) -> float | None:
        """Unknown if any scored reply has no cost, as in the summary of an ordinary run."""
        priced = sum(group.priced for group in self.groups)
        unpriced = any(group.priced < group.attempts for group in self.groups if group.status in ("PASS", "FAIL"))
        return sum(group.cost for group in self.groups) / priced if priced and not unpriced else None

    @property
    def errors(self) -> Counter[str]:
        """Counts DEGRADED results: the target's errors by their reason, and the others by their cause."""
        kinds: Counter[str] = Counter()
        for group in self.groups:
            if group.cause:
                kinds[group.reason if group.cause == "target" and group.reason else group.cause] += group.attempts
        return kinds

    @property
    def target_errors(self) -> int:
        return sum(group.attempts for group in self.groups if group.cause == "target" and group.reason != DROPPED)

    @property
    def sent(self) -> int:
        return sum(group.attempts for group in self.groups if group.reason != DROPPED)

    @property
    def achieved_rate(self) -> float:
        return self.sent / self.seconds if self.seconds else 0

    @property
    def correct_per_second(self) -> float:
        return self.count("PASS") / self.seconds if self.seconds else 0

    @property
    def client_limited(self) -> bool:
        """Lag under a tenth of the median service time is ignored, unless requests had to wait for a slot."""
        slack = self.service.p50 / 10 if self.service and not self.stage.queued else 0
        return bool(self.errors[DROPPED] or (self.lag and self.lag.p95 > max(NOTICEABLE_MS, slack)))

    @property
    def agent_p95(self) -> float:
        """The p95 of service time, less all that a busy client may have added to it."""
        return self.service.p95 - _LOOP_ITERATIONS * self.stage.stall_ms if self.service else 0

    def count(self, status: str, suites: Collection[str] | None = None) -> int:
        return sum(group.attempts for group in self._of(suites) if group.status == status)

    def cases(self, suites: Collection[str] | None = None) -> dict[int, CaseScore]:
        passed, scored = Counter[int](), Counter[int]()
        for group in self._of(suites):
            if group.status in ("PASS", "FAIL"):
                scored[group.case_id] += group.attempts
                passed[group.case_id] += group.attempts * (group.status == "PASS")
        return {case: CaseScore(passed[case], attempts) for case, attempts in scored.items()}

    def accuracy(self, suites: Collection[str] | None = None) -> float | None:
        scores = Counter(self.cases(suites).values())
        return intervals.accuracy(scores) if scores else None

    def accuracy_interval(self) -> Interval | None:
        scores = Counter(self.cases().values())
        return intervals.accuracy_interval(scores) if scores else None

    def _of(self, suites: Collection[str] | None) -> Iterator[stored.StageGroup]:
        return (group for group in self.groups if suites is None or group.suite in suites)


def measure(db: Database, run: Run, stage: Stage) -> StageMetrics:
    groups, seconds = stored.groups(db, run, stage), stored.seconds(db, run, stage)

    def of(suite: str | None) -> StageMetrics:
        def timing(name: stored.Timing) -> Percentiles | None:
            return percentiles.of_sorted(*stored.timings(db, run, stage, name, suite))

        return StageMetrics(
            stage=stage,
            seconds=seconds,
            groups=[group for group in groups if suite in (None, group.suite)],
            latency=timing("latency"),
            service=timing("service"),
            first_token=timing("first_token"),
            lag=timing("lag"),
        )

    gated = {suite.name for suite in run.plan.suites if suite.gates} & {group.suite for group in groups}
    return replace(of(None), by_suite={name: of(name) for name in gated})


# The gates and each format all need the metrics of the run that just ended, so they are cached.
_cache: dict[tuple[Path, str], Sequence[StageMetrics]] = {}


def measure_all(db: Database, run: Run) -> Sequence[StageMetrics]:
    """In the order that they ran, without the warm-up."""
    if stages := _cache.get(key := (db.path, run.id)):
        return stages
    stages = _measure_and_compare(db, run)
    if run.finished_at:
        _cache.clear()
        _cache[key] = stages
    return stages


def _measure_and_compare(db: Database, run: Run) -> list[StageMetrics]:
    stages = [measure(db, run, stage) for stage in run.plan.require_load().stages if stage.number != WARM_UP]
    if not stages:
        return []
    baseline = baseline_stage(stages)
    changes = {
        each.stage: found
        for each in stages
        if each is not baseline and (found := _change(baseline.cases(), each.cases()))
    }
    adjusted = paired.holm([change.p_value for change in changes.values()])
    changes = {stage: change._replace(p_value=p) for (stage, change), p in zip(changes.items(), adjusted, strict=True)}
    return [replace(each, change=changes.get(each.stage)) for each in stages]


def baseline_stage(stages: Sequence[StageMetrics]) -> StageMetrics:
    """The stage with the lightest load."""
    return min(stages, key=lambda each: each.stage.level)


def _change(baseline: Mapping[int, CaseScore], loaded: Mapping[int, CaseScore]) -> AccuracyChange | None:
    """The Cochran-Mantel-Haenszel test. Each case is its own stratum, so the mix of cases cannot explain a fall."""
    pairs = [(baseline[case], loaded[case]) for case in baseline.keys() & loaded.keys()]
    if not pairs:
        return None
    excess = variance = 0.0
    for before, after in pairs:
        passed, scored = before.passed + after.passed, before.scored + after.scored
        excess += after.passed - after.scored * passed / scored
        variance += before.scored * after.scored * passed * (scored - passed) / (scored**2 * (scored - 1))
    p_value = erfc(max(0, abs(excess) - 0.5) / sqrt(2 * variance)) if variance else 1
    return AccuracyChange(fmean(after.rate - before.rate for before, after in pairs), p_value)


def degradation(each: StageMetrics, baseline: StageMetrics) -> list[str]:
    """How the agent did worse here than in the baseline stage. Our own lag is left out of it."""
    symptoms = {
        "slower": baseline.service and each.agent_p95 > 2 * baseline.service.p95 + NOTICEABLE_MS,
        "less accurate": each.change and each.change.fell,
        "more errors": each.sent and baseline.sent and _error_interval(each)[0] > _error_interval(baseline)[1],
    }
    return [symptom for symptom, shown in symptoms.items() if shown]


def _error_interval(each: StageMetrics) -> Interval:
    return intervals.wilson(each.target_errors, each.sent)


def knee(stages: Sequence[StageMetrics]) -> tuple[StageMetrics, StageMetrics] | None:
    """The last stage before the agent degraded, and the first in which it did."""
    rising = sorted(stages, key=lambda each: each.stage.level)
    return next(((rising[place], each) for place, each in enumerate(rising[1:]) if degradation(each, rising[0])), None)
