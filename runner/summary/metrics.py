"""The metrics of any slice of a run: a suite on a target, a whole target, or one of its failure classes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from runner.core.outcome import Totals
from runner.stats import intervals
from runner.stats.intervals import CaseScore, Interval, ScoreCounts
from runner.stats.percentiles import Percentiles
from runner.store.aggregates import CaseGroup

Number = TypeVar("Number", int, float)
_EVERY_K_UP_TO = 16  # beyond it, pass^k is given for the largest k alone


@dataclass(frozen=True, slots=True, kw_only=True)
class Metrics:
    """None always means unknown, never zero."""

    totals: Totals
    missing: int  # attempts that were planned and have no final result
    asked: int  # the results, without those of cases that have `skip`
    tallies: ScoreCounts  # of the scored cases
    mean_score: float | None
    rubrics_not_applied: int
    reused: int  # replies from an earlier run, which no figure of time or cost includes

    elapsed_ms: float
    waited_ms: float  # summed over the attempts; no part of latency
    timed: int  # how many attempts the latency is computed from
    latency: Percentiles | None

    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    cost_per_case: float | None
    cost_per_correct: float | None
    judge_tokens: int | None
    judge_cost: float | None

    @property
    def scored(self) -> int:
        return self.totals.passed + self.totals.failed

    @property
    def planned(self) -> int:
        """What people are shown shares of, so that a run which was cut short does not look complete."""
        return self.asked + self.missing

    @property
    def pass_rate(self) -> float:
        return self.totals.passed / max(self.asked, 1)

    @property
    def coverage(self) -> float:
        return self.scored / max(self.asked, 1)

    @property
    def accuracy(self) -> float | None:
        return intervals.accuracy(self.tallies) if self.tallies else None

    @property
    def interval(self) -> Interval | None:
        return intervals.accuracy_interval(self.tallies) if self.tallies else None

    @property
    def flaky(self) -> int:
        return sum(cases for score, cases in self.tallies.items() if score.flaky)

    @property
    def pass_hat_k(self) -> dict[int, float]:
        return {k: intervals.pass_hat_k(self.tallies, k) for k in self._ks()}

    @property
    def pass_at_k(self) -> dict[int, float]:
        return {k: intervals.pass_at_k(self.tallies, k) for k in self._ks()}

    def _ks(self) -> list[int]:
        most = max((score.scored for score in self.tallies), default=0)
        return [k for k in range(1, most + 1) if k <= _EVERY_K_UP_TO or k == most]

    def as_json(self) -> dict[str, Any]:
        tokens = {"inputTokens": self.input_tokens, "outputTokens": self.output_tokens}
        return {
            "totalDurationMs": round(self.elapsed_ms),
            "totals": totals_json(self.totals),
            "missing": self.missing,
            "planned": self.planned,
            "passRate": self.pass_rate,
            "coverage": self.coverage,
            "scoredCases": sum(self.tallies.values()),
            "accuracy": self.accuracy,
            "accuracyInterval": self.interval,
            "passHatK": {str(k): chance for k, chance in self.pass_hat_k.items()},
            "passAtK": {str(k): chance for k, chance in self.pass_at_k.items()},
            "flakyCases": self.flaky,
            "meanScore": self.mean_score,
            "rubricsNotApplied": self.rubrics_not_applied,
            "reused": self.reused,
            "latencyMs": self.latency and {name: round(ms) for name, ms in self.latency._asdict().items()},
            "latencySamples": self.timed,
            "waitedMs": round(self.waited_ms),
            "usage": None if self.input_tokens is None else tokens,
            "cost": self.cost,
            "costPerCase": self.cost_per_case,
            "costPerCorrect": self.cost_per_correct,
            "judgeTokens": self.judge_tokens,
            "judgeCost": self.judge_cost,
        }


def totals_json(totals: Totals) -> dict[str, int]:
    return {name: getattr(totals, name) for name in ("total", "passed", "failed", "degraded", "skipped")}


def totals_of(groups: Sequence[CaseGroup]) -> Totals:
    return Totals(
        passed=sum(group.passed * group.cases for group in groups),
        failed=sum((group.scored - group.passed) * group.cases for group in groups),
        degraded=sum(group.degraded for group in groups),
        skipped=sum(group.skipped for group in groups),
    )


def combine(groups: Sequence[CaseGroup], planned: int, latency: Percentiles | None) -> Metrics:
    totals = totals_of(groups)
    tallies: Counter[CaseScore] = Counter()
    for group in groups:
        if group.scored:
            tallies[CaseScore(group.passed, group.scored)] += group.cases
    # If any reply has no price, the cost is unknown: a partial sum would be mistaken for the total.
    cost = None if any(group.unpriced for group in groups) else _sum_known(group.cost for group in groups)
    judge_cost = (
        None if any(group.judge_unpriced for group in groups) else _sum_known(group.judge_cost for group in groups)
    )
    return Metrics(
        totals=totals,
        missing=max(0, planned - totals.total),
        asked=totals.total - sum(group.case_skips for group in groups),
        tallies=tallies,
        mean_score=_per(_sum_known(group.points for group in groups), sum(group.graded for group in groups)),
        rubrics_not_applied=sum(group.rubrics_not_applied for group in groups),
        reused=sum(group.reused for group in groups),
        elapsed_ms=_elapsed_ms(groups),
        waited_ms=sum(group.waited_ms for group in groups),
        timed=sum(group.timed for group in groups),
        latency=latency,
        input_tokens=_sum_known(group.input_tokens for group in groups),
        output_tokens=_sum_known(group.output_tokens for group in groups),
        cost=cost,
        cost_per_case=_per(cost, sum(group.paid_replies for group in groups)),
        cost_per_correct=_per(cost, sum(group.paid_passes for group in groups)),
        judge_tokens=_sum_known(group.judge_tokens for group in groups),
        judge_cost=judge_cost,
    )


def _elapsed_ms(groups: Sequence[CaseGroup]) -> float:
    """From the first start to the last end, capped at the attempts' total time so that a long pause is left out."""
    times = [time for group in groups for time in (group.began_at, group.ended_at) if time is not None]
    span = max(times, default=0) - min(times, default=0)
    return min(span, sum(group.duration_ms + group.waited_ms for group in groups))


def _sum_known(values: Iterable[Number | None]) -> Number | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _per(amount: float | None, count: int) -> float | None:
    return None if amount is None or count == 0 else amount / count
