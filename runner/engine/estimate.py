"""Estimates a plan's time and cost, from its rate limits and each target's last run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from runner.core.config import Config, Limits, TargetConfig
from runner.core.reply import Usage
from runner.store.history import TargetAverages


@dataclass(frozen=True, slots=True)
class TargetEstimate:
    """None means unknown. With no earlier run, `seconds` is the shortest time that the rate limits allow."""

    target: str
    attempts: int
    seconds: float | None
    cost: float | None
    judge_cost: float | None
    based_on: str | None


def estimate(
    config: Config, planned: Mapping[str, int], averages: Mapping[str, TargetAverages | None]
) -> list[TargetEstimate]:
    """`planned` holds the number of attempts that each target will be sent."""
    estimates = []
    for name, settings in config.targets.items():
        shares_a_limit = [other for other, each in config.targets.items() if each.limits == settings.limits]
        peers = shares_a_limit if isinstance(settings.limits, str) else [name]
        average, attempts = averages[name], planned[name]
        alongside = [(min(attempts, planned[peer]), averages[peer]) for peer in peers]
        estimates.append(
            TargetEstimate(
                target=name,
                attempts=attempts,
                seconds=_seconds(config.limits_of(settings), alongside) or None,
                cost=_times(attempts, _cost_each(settings, average) if average else None),
                judge_cost=_times(attempts, average.judge_cost if average and config.judges else None),
                based_on=average.run_id if average else None,
            )
        )
    return estimates


def _seconds(limits: Limits, work: Iterable[tuple[int, TargetAverages | None]]) -> float:
    """How long the attempts of all targets that share these limits will take, under the tightest of them."""
    seconds = calls = tokens = 0.0
    for attempts, average in work:
        calls += attempts * (average.calls if average else 1)
        if average:
            seconds += attempts * average.duration_ms / 1000
            tokens += attempts * ((average.input_tokens or 0) + (average.output_tokens or 0))
    paced = [(calls, limits.requests_per_minute), (tokens, limits.tokens_per_minute)]
    return max([seconds / limits.concurrency, *(60 * amount / limit for amount, limit in paced if limit)])


def _cost_each(settings: TargetConfig, average: TargetAverages) -> float | None:
    if average.cost is None and settings.price and average.input_tokens is not None:
        return settings.price.of(Usage(round(average.input_tokens), round(average.output_tokens or 0)))
    return average.cost


def _times(attempts: int, each: float | None) -> float | None:
    return None if each is None else attempts * each
