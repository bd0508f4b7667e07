"""The gates of a load run, which apply to each stage."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from runner.core.gates import AGENT_FAILED, UNTRUSTED, FailedGate, Gates
from runner.core.load import UNJUDGED, LoadPlan, Stage
from runner.core.outcome import JUDGE_MISSING, JUDGE_OFF
from runner.core.run import Plan
from runner.core.text import count
from runner.gates.common import Failure, cost, coverage
from runner.load.metrics import StageMetrics
from runner.render.numbers import duration, percent


class StageScope(NamedTuple):
    gates: Gates
    results: StageMetrics
    load: LoadPlan
    regression_suites: set[str]
    with_own_pass_rate: frozenset[str] = frozenset()  # it replaces `noFailures` for those suites

    @property
    def min_accuracy(self) -> float | None:
        return self.gates.min_pass_rate if self.load.min_accuracy is None else self.load.min_accuracy


def check_stages(plan: Plan, stages: Sequence[StageMetrics]) -> list[FailedGate]:
    unscored = list(_unscored_suites(plan, stages))
    if plan.require_load().search:  # a search overloads the agent on purpose, so it fails only if no rate passed
        stages = [] if highest_passing_stage(plan, stages) else stages[-1:]
    return [failed for stage in stages for failed in check_stage(plan, stage)] + unscored


def check_stage(plan: Plan, results: StageMetrics) -> list[FailedGate]:
    """The run's gates apply to all of a stage's requests, and a suite's own apply to its requests as well."""
    load, regression_suites = plan.require_load(), {suite.name for suite in plan.suites if suite.kind == "regression"}
    own_rates = frozenset(suite.name for suite in plan.suites if suite.gates and suite.gates.min_pass_rate is not None)
    scope = StageScope(plan.gates, results, load, regression_suites, own_rates)
    failures: list[tuple[str | None, Failure]] = [(None, each) for gate in STAGE_GATES for each in gate(scope)]
    for suite in plan.suites:
        if suite.gates and (own := results.by_suite.get(suite.name)):
            objectives = load.model_copy(update={"min_accuracy": None, "max_error_rate": None})
            scope = StageScope(suite.gates, own, objectives, {suite.name})
            gates = [gate for setting, gate in _OWN_GATES.items() if getattr(suite.gates, setting) is not None]
            failures += [(suite.name, each) for gate in gates for each in gate(scope)]
    return [FailedGate(name, f"at {results.stage}, {why}", status, suite) for suite, (name, why, status) in failures]


def highest_passing_stage(plan: Plan, stages: Sequence[StageMetrics]) -> Stage | None:
    """The heaviest stage that passed its gates, with no failure in any lighter stage."""
    highest = None
    for each in sorted(stages, key=lambda each: each.stage.level):
        if check_stage(plan, each):
            break
        highest = each.stage
    return highest


def _unscored_suites(plan: Plan, stages: Sequence[StageMetrics]) -> Iterator[FailedGate]:
    """The regression suites that got no verdict in any stage."""
    scored = Counter[str]()
    for group in (group for stage in stages for group in stage.groups):
        scored[group.suite] += group.status in ("PASS", "FAIL")
    for suite in plan.suites:
        if suite.kind == "regression" and not scored[suite.name] and scored.total():
            why = "no request got a verdict" if suite.name in scored else "the run ended before any case was sent"
            yield FailedGate("nothingScored", why, UNTRUSTED, suite.name)


def _stage_accuracy(scope: StageScope) -> Iterator[Failure]:
    accuracy, least = scope.results.accuracy(scope.regression_suites), scope.min_accuracy
    if not scope.results.cases():
        yield "nothingScored", "no request got a verdict", UNTRUSTED
    elif least is None:
        if failed := scope.results.count("FAIL", scope.regression_suites - scope.with_own_pass_rate):
            yield "noFailures", f"{count(failed, 'answer')} failed a check; --min-accuracy allows some", AGENT_FAILED
    elif accuracy is None:
        yield "minAccuracy", "no regression case got a verdict", UNTRUSTED
    elif round(accuracy - least, 12) < 0:
        message = f"accuracy is {percent(accuracy)}, and must be {percent(least)}"
        if round(_best_accuracy(scope) - least, 12) < 0:
            yield "minAccuracy", message, AGENT_FAILED
        else:
            yield "minAccuracy", f"{message}; it falls short only by answers that have no verdict", UNTRUSTED


def _best_accuracy(scope: StageScope) -> float:
    """The accuracy if every answer passed that the judge or the reference left without a verdict."""
    groups = [
        group._replace(status="PASS")
        if group.status == UNJUDGED or group.cause not in (None, "target") or group.reason == JUDGE_MISSING
        else group
        for group in scope.results.groups
    ]
    return replace(scope.results, groups=groups).accuracy(scope.regression_suites) or 0


def _stage_latency(scope: StageScope) -> Iterator[Failure]:
    latency, most = scope.results.latency, scope.gates.max_latency_p95
    if most is None or latency is None or latency.p95 <= most * 1000:
        return
    message = f"p95 is {duration(latency.p95)}, over the {duration(most * 1000)} allowed"
    if scope.results.agent_p95 > most * 1000:
        yield "maxLatencyP95", message, AGENT_FAILED
    else:
        yield "maxLatencyP95", f"{message}, but the client's own lag may be why", UNTRUSTED


def _stage_errors(scope: StageScope) -> Iterator[Failure]:
    """With --max-error-rate, the target's errors count against the agent. Without it, they count as DEGRADED."""
    results, most = scope.results, scope.load.max_error_rate
    degraded, total = results.totals.degraded, results.totals.total
    if most is not None:
        degraded -= results.target_errors
        if results.target_errors > round(most * results.sent, 6):
            share = percent(results.target_errors / results.sent)
            yield "maxErrorRate", f"{share} of requests ended in an error, and {percent(most)} may", AGENT_FAILED
    if degraded > round((scope.gates.max_degraded or 0) * total, 6):
        advice = "; --max-error-rate allows some" if most is None and results.target_errors else ""
        yield "maxDegraded", f"{degraded:,} of {count(total, 'request')} DEGRADED{advice}", UNTRUSTED


def _stage_skips(scope: StageScope) -> Iterator[Failure]:
    groups = (group for group in scope.results.groups if group.suite in scope.regression_suites)
    if skipped := sum(group.attempts for group in groups if group.status == "SKIPPED" and group.reason != JUDGE_OFF):
        yield "noSkips", f"{count(skipped, 'request')} SKIPPED, for lack of a judge or of a way to score", UNTRUSTED


def _client_limited(scope: StageScope) -> Iterator[Failure]:
    objectives = {scope.min_accuracy, scope.gates.max_latency_p95, scope.load.max_error_rate} - {None}
    if (objectives or scope.load.search) and scope.results.client_limited:
        yield "clientLimited", "the client was the limit, so the agent never met this load", UNTRUSTED


def _kept_up(scope: StageScope) -> Iterator[Failure]:
    """A search looks for a rate that the agent can sustain, and a growing queue would break any objective in time."""
    if scope.load.search and scope.results.queued_up:
        yield "keptUp", f"the agent fell behind, with {scope.results.answer_rate:,.1f} answers a second", AGENT_FAILED


StageGate = Callable[[StageScope], Iterator[Failure]]
_OWN_GATES: dict[str, StageGate] = {
    "min_pass_rate": _stage_accuracy,
    "min_coverage": coverage,
    "max_latency_p95": _stage_latency,
    "max_cost_per_case": cost,
    "max_degraded": _stage_errors,
}
STAGE_GATES: list[StageGate] = [*_OWN_GATES.values(), _stage_skips, _kept_up, _client_limited]
