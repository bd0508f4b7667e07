"""The metrics of each stage of a load run."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import erfc, inf, sqrt
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from runner.core.load import DROPPED, WARM_UP, Stage
from runner.core.outcome import CASE_SKIPPED, Totals
from runner.core.run import Plan, Run
from runner.load import queries as stored
from runner.load.throughput import Throughput, closed_loop, open_loop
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


class TurnMetrics(NamedTuple):
    asked: int
    service: Percentiles | None


@dataclass(frozen=True, kw_only=True, eq=False)
class StageMetrics:
    stage: Stage
    throughput: Throughput
    groups: Sequence[stored.StageGroup]
    latency: Percentiles | None
    service: Percentiles | None
    first_token: Percentiles | None
    lag: Percentiles | None
    service_sample: Sequence[float] = ()  # milliseconds, in ascending order
    inter_token: Percentiles | None = None
    streamed_tokens: int | None = None
    passed_in_time: int | None = None  # None without an objective on latency
    turns: Sequence[TurnMetrics] = ()
    change: AccuracyChange | None = None
    by_suite: Mapping[str, "StageMetrics"] = field(default_factory=dict)  # for those that have gates of their own

    @property
    def seconds(self) -> float:
        """Longer than the stage where requests or replies backed up."""
        return self.throughput.seconds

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
        """Unknown if any reply has no cost, as in the summary of an ordinary run."""
        priced = sum(group.priced for group in self.groups)
        answered = (group for group in self.groups if group.cause != "target" and group.reason != CASE_SKIPPED)
        unpriced = any(group.priced < group.attempts for group in answered)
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
        return self._per_second(self.sent)

    @property
    def answer_rate(self) -> float:
        return self.throughput.pace or self._per_second(self.sent - self.target_errors)

    @property
    def correct_per_second(self) -> float:
        return self._per_second(self.count("PASS"))

    @property
    def goodput(self) -> float | None:
        return None if self.passed_in_time is None else self._per_second(self.passed_in_time)

    @property
    def tokens_per_second(self) -> float | None:
        return None if self.streamed_tokens is None else self._per_second(self.streamed_tokens)

    @property
    def client_limited(self) -> bool:
        """Lag under a tenth of the median service time is ignored, unless requests had to wait for a slot."""
        if self.errors[DROPPED] or (self.stage.concurrency and self.stage.queued):
            return True
        slack = self.service.p50 / 10 if self.service and not self.stage.queued else 0
        return bool(self.lag and self.lag.p95 > max(NOTICEABLE_MS, slack))

    @property
    def noise_ms(self) -> float:
        """How much of a change in service time may be the machine's or the client's doing."""
        return NOTICEABLE_MS + _LOOP_ITERATIONS * self.stage.stall_ms

    @property
    def queued_up(self) -> bool:
        """Whether requests piled up at the agent."""
        return self.throughput.queueing * 1000 > self.noise_ms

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

    def _per_second(self, number: int) -> float:
        return number / self.seconds if self.seconds else 0

    def _of(self, suites: Collection[str] | None) -> Iterator[stored.StageGroup]:
        return (group for group in self.groups if suites is None or group.suite in suites)


def measure(db: Database, run: Run, stage: Stage) -> StageMetrics:
    groups, (requests, thinning) = stored.groups(db, run, stage), stored.request_times(db, run, stage)
    # A stage that is still going, or was killed, has no stored length.
    length = stage.seconds or max((each.due for each in requests), default=0)
    if stage.concurrency:
        throughput = closed_loop(requests, length, stage.concurrency, thinning)
    else:
        throughput = open_loop(requests, length, thinning)

    def of(suite: str | None) -> StageMetrics:
        def timing(name: stored.Timing) -> Percentiles | None:
            return percentiles.of_sorted(*stored.timings(db, run, stage, name, suite))

        return StageMetrics(
            stage=stage,
            throughput=throughput,
            groups=[group for group in groups if suite in (None, group.suite)],
            latency=timing("latency"),
            service=timing("service"),
            first_token=timing("first_token"),
            lag=timing("lag"),
        )

    gated = {suite.name for suite in run.plan.suites if suite.gates} & {group.suite for group in groups}
    limits, tokens = _latency_limits(run.plan), stored.streamed_tokens(db, run, stage)
    return replace(
        of(None),
        by_suite={name: of(name) for name in gated},
        service_sample=sorted((each.ended - each.sent) * 1000 for each in requests),
        inter_token=percentiles.of_sorted(*stored.timings(db, run, stage, "inter_token")) if tokens else None,
        streamed_tokens=tokens,
        passed_in_time=stored.passed_within(db, run, stage, limits) if min(limits.values()) < inf else None,
        turns=[TurnMetrics(n, percentiles.of_sorted(n, times)) for n, times in stored.turn_timings(db, run, stage)],
    )


def _latency_limits(plan: Plan) -> dict[str, float]:
    """Each suite's objective in milliseconds: the stricter of the run's and its own."""
    return {
        suite.name: 1000 * min(gates.max_latency_p95 or inf for gates in (plan.gates, suite.gates) if gates)
        for suite in plan.suites
    }


# The gates and each format all need the metrics of the run that just ended, so they are cached.
_cache: dict[tuple[Path, str, float | None], Sequence[StageMetrics]] = {}


def measure_all(db: Database, run: Run) -> Sequence[StageMetrics]:
    """In the order that they ran, without the warm-up."""
    if stages := _cache.get(key := (db.path, run.id, run.plan.gates.max_latency_p95)):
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
