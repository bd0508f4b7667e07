"""What the gates of suites, of stages and of report files share."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from runner.core.gates import AGENT_FAILED, UNTRUSTED, FailedGate, Gates
from runner.load.metrics import StageMetrics
from runner.render.numbers import money, percent, too_many_degraded
from runner.summary.run import SuiteSummary

Failure = tuple[str, str, int]  # the gate's name, the message and the exit status


class Scope(Protocol):
    @property
    def gates(self) -> Gates: ...

    @property
    def results(self) -> SuiteSummary | StageMetrics: ...


class SuiteCounts(NamedTuple):
    """The attempts of one suite on one target, without those of cases that have `skip`."""

    suite: str
    target: str
    is_regression: bool
    own_gates: Gates | None
    asked: int
    scored: int
    degraded: int


def unscored_suites(suites: Iterable[SuiteCounts]) -> Iterator[FailedGate]:
    """No allowance lets a whole regression suite go unchecked."""
    for each in suites:
        if each.is_regression and each.asked and not each.scored:
            yield FailedGate("nothingScored", "no attempt got a verdict", UNTRUSTED, each.suite, each.target)


def degraded_attempts(suites: Iterable[SuiteCounts], gates: Gates) -> Iterator[FailedGate]:
    """Errors belong to a target, so its suites share one allowance, except those that set their own."""
    pools: dict[tuple[str | None, str, float], list[SuiteCounts]] = {}
    for each in suites:
        own = each.own_gates.max_degraded if each.own_gates else None
        key = (None, each.target, gates.max_degraded or 0) if own is None else (each.suite, each.target, own)
        pools.setdefault(key, []).append(each)
    for (name, target, allowed), pool in pools.items():
        degraded, total = sum(each.degraded for each in pool), sum(each.asked for each in pool)
        if degraded and degraded / total > allowed:
            yield FailedGate("maxDegraded", too_many_degraded(degraded, total, allowed), UNTRUSTED, name, target)


def coverage(scope: Scope) -> Iterator[Failure]:
    least = scope.gates.min_coverage
    if least is not None and (coverage := scope.results.scored / max(scope.results.asked, 1)) < least:
        yield "minCoverage", f"{percent(coverage)} got a verdict, and at least {percent(least)} must", UNTRUSTED


def cost(scope: Scope) -> Iterator[Failure]:
    if (most := scope.gates.max_cost_per_case) is None:
        return
    if (cost := scope.results.cost_per_case) is None:
        yield "maxCostPerCase", "the cost is unknown; the target must report its usage and have a price", UNTRUSTED
    elif round(cost, 12) > most:
        yield "maxCostPerCase", f"a case costs {money(cost)}, over the {money(most)} allowed", AGENT_FAILED
