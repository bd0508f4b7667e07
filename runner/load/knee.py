"""What the stages show together: which of them strained the agent, and how many answers a second it can give."""

from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple

from runner.load.metrics import NOTICEABLE_MS, StageMetrics, baseline_stage
from runner.stats import intervals
from runner.stats.intervals import Interval

BEHIND = "falling behind"
_FEW_ERRORS = 0.02  # a share of requests


class Knee(NamedTuple):
    below: StageMetrics | None  # None if even the lightest stage was strained
    strained: StageMetrics


class Capacity(NamedTuple):
    """In answers a second, right or wrong."""

    rate: float
    interval: Interval


def knee(stages: Sequence[StageMetrics]) -> Knee | None:
    below = None
    for each in sorted(stages, key=lambda each: each.stage.level):
        if strain(each, stages):
            return Knee(below, each)
        below = each
    return None


def strain(each: StageMetrics, stages: Sequence[StageMetrics]) -> list[str]:
    """The signs that the load was too much. Our own lag is left out of them."""
    baseline = baseline_stage(stages)
    slower, more_errors = _is_slower(each, baseline), _has_more_errors(each, baseline)
    signs = {
        BEHIND: not (slower or more_errors) and is_saturated(each, stages),  # those two already say how it showed
        "slower": slower,
        "less accurate": each.change and each.change.fell,
        "more errors": more_errors,
    }
    return [sign for sign, shown in signs.items() if shown]


def is_saturated(each: StageMetrics, stages: Sequence[StageMetrics]) -> bool:
    """Whether the agent was offered more than it could answer, so that the rest queued up or ended in errors."""
    heavier = [other for other in stages if other.stage.level > each.stage.level and _is_measured(other)]
    if not _is_measured(each) or any(_scales(each, other) and not other.queued_up for other in heavier):
        return False  # an agent that coped with more load was only unlucky here
    if each.queued_up:
        return True
    if _error_interval(each)[0] > _FEW_ERRORS:
        if heavier:
            return not any(_scales(each, other) for other in heavier)
        return _has_more_errors(each, baseline_stage(stages)) or 2 * each.errors["rate-limit"] > each.target_errors
    lighter = [other for other in stages if other.stage.level < each.stage.level and _is_measured(other)]
    return any(_only_waited_longer(other, each) for other in lighter)


def capacity(stages: Sequence[StageMetrics]) -> Capacity | None:
    """From the saturated stage that is surest of a high rate. None if no stage reached the agent's limit."""
    saturated = [each for each in stages if is_saturated(each, stages)]
    if not saturated:
        return None
    best = max(saturated, key=lambda each: _rate_interval(each)[0])
    fastest = max(stages, key=lambda each: each.answer_rate)
    if fastest not in saturated and fastest.answer_rate > _rate_interval(best)[1]:
        # The agent gives less when overloaded than it did before, so its limit lies between the two stages.
        level = min((each.stage.level for each in saturated if each.stage.level > fastest.stage.level), default=0)
        low, high = _rate_interval(fastest)
        return Capacity(fastest.answer_rate, (low, max(high, fastest.answer_rate * level / fastest.stage.level)))
    return Capacity(best.answer_rate, _rate_interval(best))


def _is_measured(each: StageMetrics) -> bool:
    return each.answer_rate > 0


def _rate_interval(each: StageMetrics) -> Interval:
    return each.answer_rate * (1 - each.throughput.margin), each.answer_rate * (1 + each.throughput.margin)


def _scales(lighter: StageMetrics, heavier: StageMetrics) -> bool:
    """Whether answers grew by at least half as much as the load did."""
    return heavier.answer_rate / lighter.answer_rate - 1 >= (heavier.stage.level / lighter.stage.level - 1) / 2


def _only_waited_longer(lighter: StageMetrics, heavier: StageMetrics) -> bool:
    """In a closed loop, more users who get no more answers are waiting for each other."""
    if not (heavier.stage.concurrency and heavier.service and lighter.service) or heavier.client_limited:
        return False
    halfway = (1 + heavier.stage.level / lighter.stage.level) / 2
    waited_ms = heavier.service.p50 - lighter.service.p50
    return waited_ms > heavier.noise_ms and _rate_interval(heavier)[1] < halfway * _rate_interval(lighter)[0]


def _is_slower(each: StageMetrics, baseline: StageMetrics) -> bool:
    """A p95 of few requests is rough, so slow answers must also be clearly more common than they were."""
    if not baseline.service or each.agent_p95 <= (limit := 2 * baseline.service.p95 + NOTICEABLE_MS):
        return False

    def slow_share(stage: StageMetrics) -> Interval:
        times = stage.service_sample
        return intervals.wilson(len(times) - bisect(times, limit), len(times))

    return slow_share(each)[0] > slow_share(baseline)[1]


def _has_more_errors(each: StageMetrics, baseline: StageMetrics) -> bool:
    return bool(each.sent and baseline.sent and _error_interval(each)[0] > _error_interval(baseline)[1])


def _error_interval(each: StageMetrics) -> Interval:
    return intervals.wilson(each.target_errors, each.sent)
