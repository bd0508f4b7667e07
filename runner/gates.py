"""The gates, and the one decision that turns them into an exit status for every kind of run.

A gate is a function that takes a scope and yields a `Failure` for each problem. An ordinary run has one scope for each
regression suite on each target, and a load run has one for each stage. To add a gate, add its setting to `Gates` in
core/gates.py, write its function here, and list it in both SUITE_GATES and STAGE_GATES.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from runner.core.gates import AGENT_FAILED, INTERRUPTED, UNTRUSTED, FailedGate, GateResult, Gates, exit_code, is_excused
from runner.core.load import LoadPlan, Stage
from runner.core.outcome import CASE_SKIPPED, JUDGE_MISSING, JUDGE_OFF
from runner.core.overlay import overlay
from runner.core.run import Plan, Run
from runner.core.text import count
from runner.load.metrics import StageMetrics, measure_all
from runner.render.numbers import duration, money, percent, some, too_many_degraded
from runner.store import aggregates as stored
from runner.store.database import Database
from runner.summary.run import SuiteSummary, Summary

RELIABLE_AFTER = 3  # a quality-gap case is worth promoting once it has passed this many repeats
Failure = tuple[str, str, int]  # the gate's name, the message and the exit status


class SuiteScope(NamedTuple):
    gates: Gates  # the run's, overridden by the suite's own
    results: SuiteSummary
    db: Database
    run: Run


class StageScope(NamedTuple):
    gates: Gates
    results: StageMetrics
    load: LoadPlan
    regression_suites: set[str]

    @property
    def min_accuracy(self) -> float | None:
        return self.gates.min_pass_rate if self.load.min_accuracy is None else self.load.min_accuracy


def decide(db: Database, run: Run, summary: Summary) -> GateResult:
    unfinished = list(_unfinished(run, summary))
    if load := run.plan.load:
        stages = measure_all(db, run)
        failed, notes = _check_stages(run.plan, load, stages) + unfinished, list[str]()
        complete = not unfinished and any(stage.cases() for stage in stages)
    else:
        failed, notes = _check_suites(db, run, summary)
        failed, complete = unfinished + failed, not unfinished
    failed.sort(key=lambda gate: gate.exit_code)
    if run.status == "cancelled" or (run.status == "interrupted" and run.stop_reason is None):
        status = INTERRUPTED
    elif run.plan.fail_on_regression:
        status = exit_code(failed)
    else:
        status = 0 if complete else UNTRUSTED
    return GateResult(status, tuple(failed), tuple(notes))


def _check_suites(db: Database, run: Run, summary: Summary) -> tuple[list[FailedGate], list[str]]:
    """Returns the failed gates of an ordinary run, and notes that do not affect its exit status."""
    scopes = [SuiteScope(overlay(run.plan.gates, each.suite.gates), each, db, run) for each in summary.entries]
    failed, notes = list(_degraded(scopes)), list[str]()
    for scope in scopes:
        suite, target = scope.results.suite, scope.results.target
        if suite.kind != "regression":
            notes += _promotion_notes(scope)
        elif scope.results.asked or not scope.results.skips:  # a suite in which every case has `skip` is not gated
            failed += [FailedGate(*failure, suite.name, target) for gate in SUITE_GATES for failure in gate(scope)]
            notes += _flaky_notes(scope)
    if run.plan.baseline:
        from runner.compare.baseline import gate_run

        regressions, comparisons = gate_run(db, run, run.plan.baseline)
        failed, notes = failed + regressions, notes + comparisons
    return failed, notes


def _check_stages(plan: Plan, load: LoadPlan, stages: Sequence[StageMetrics]) -> list[FailedGate]:
    if load.search:  # a search overloads the agent on purpose, so it fails only if no rate passed
        stages = [] if highest_passing_stage(plan, stages) else stages[-1:]
    return [failed for stage in stages for failed in check_stage(plan, stage)]


def check_stage(plan: Plan, results: StageMetrics) -> list[FailedGate]:
    regression_suites = {suite.name for suite in plan.suites if suite.kind == "regression"}
    scope = StageScope(plan.gates, results, plan.require_load(), regression_suites)
    failures = (failure for gate in STAGE_GATES for failure in gate(scope))
    return [FailedGate(name, f"at {results.stage}, {message}", status) for name, message, status in failures]


def highest_passing_stage(plan: Plan, stages: Sequence[StageMetrics]) -> Stage | None:
    """The heaviest stage that passed its gates, with no failure in any lighter stage."""
    highest = None
    for each in sorted(stages, key=lambda each: each.stage.level):
        if check_stage(plan, each):
            break
        highest = each.stage
    return highest


# Gates on the whole run


def _unfinished(run: Run, summary: Summary) -> Iterator[FailedGate]:
    state = {"running": "is still running", "completed": "ended"}.get(run.status, f"was {run.status}")
    if run.plan.load:  # it has no planned number of attempts, and each stage checks that something was scored
        if run.status != "completed":
            why = f": {run.stop_reason}" if run.stop_reason else ""
            yield FailedGate("unfinished", f"the run {state}{why}", UNTRUSTED)
    elif run.status != "completed" or summary.missing:
        why = f" ({run.stop_reason})" if run.stop_reason else ""
        lacking = f"{summary.missing:,} of {count(run.attempt_count, 'attempt')}"
        yield FailedGate("unfinished", f"the run {state}{why}, with no result for {lacking}", UNTRUSTED)
    elif run.plan.shard and not run.case_count:
        yield FailedGate("nothingScored", "no case falls in this shard; `merge` still needs its database", UNTRUSTED)
    elif summary.totals.passed + summary.totals.failed == 0:
        yield FailedGate("nothingScored", "no attempt got a verdict", UNTRUSTED)


def _degraded(scopes: Sequence[SuiteScope]) -> Iterator[FailedGate]:
    """Errors belong to a target, so its suites share one allowance, except those that set their own."""
    pools: dict[tuple[str | None, str], list[SuiteScope]] = {}
    for scope in scopes:
        suite = scope.results.suite
        has_own = suite.gates is not None and suite.gates.max_degraded is not None
        pools.setdefault((suite.name if has_own else None, scope.results.target), []).append(scope)
    for (name, target), pool in pools.items():
        allowed = pool[0].gates.max_degraded or 0
        degraded = sum(scope.results.figures.totals.degraded for scope in pool)
        total = sum(scope.results.asked for scope in pool)
        if degraded and degraded / total > allowed:
            yield FailedGate("maxDegraded", too_many_degraded(degraded, total, allowed), UNTRUSTED, name, target)


# Gates on a suite or a stage alike


def _coverage(scope: SuiteScope | StageScope) -> Iterator[Failure]:
    least = scope.gates.min_coverage
    if least is not None and (coverage := scope.results.scored / max(scope.results.asked, 1)) < least:
        yield "minCoverage", f"{percent(coverage)} got a verdict, and at least {percent(least)} must", UNTRUSTED


def _cost(scope: SuiteScope | StageScope) -> Iterator[Failure]:
    if (most := scope.gates.max_cost_per_case) is None:
        return
    if (cost := scope.results.cost_per_case) is None:
        yield "maxCostPerCase", "the cost is unknown; the target must report its usage and have a price", UNTRUSTED
    elif round(cost, 12) > most:
        yield "maxCostPerCase", f"a case costs {money(cost)}, over the {money(most)} allowed", AGENT_FAILED


# Gates on a suite


def _skips(scope: SuiteScope) -> Iterator[Failure]:
    for reason, attempts in scope.results.skips.items():
        skipped = f"{count(attempts, 'attempt')} SKIPPED"
        if reason == JUDGE_MISSING:
            yield "noSkips", f"{skipped} for lack of a judge; add one, or pass --no-judge", UNTRUSTED
        elif reason not in (JUDGE_OFF, CASE_SKIPPED):
            yield "noSkips", f"{skipped}, which this target cannot be scored on", UNTRUSTED


def _latency(scope: SuiteScope) -> Iterator[Failure]:
    if (most := scope.gates.max_latency_p95) is None:
        return
    if (latency := scope.results.figures.latency) is None:
        yield "maxLatencyP95", "no attempt was timed, so latency cannot be checked", UNTRUSTED
    elif latency.p95 > most * 1000:
        yield "maxLatencyP95", f"p95 is {latency.p95:,.0f}ms, over the {most * 1000:,g}ms allowed", AGENT_FAILED


def _no_failures(scope: SuiteScope) -> Iterator[Failure]:
    """The default gate. A pass rate or a baseline replaces it."""
    if scope.gates.min_pass_rate is None and scope.run.plan.baseline is None:
        failed, names = some(case.case for case in _failing_cases(scope, excused=False))
        if failed:
            yield "noFailures", f"{count(failed, 'case')} failed: {names}", AGENT_FAILED


def _pass_rate(scope: SuiteScope) -> Iterator[Failure]:
    """Leaves out attempts that were skipped on request, and failures that --confirm showed to be flaky."""
    if (least := scope.gates.min_pass_rate) is None:
        return
    excused, results = sum(case.failed for case in _failing_cases(scope, excused=True)), scope.results
    passed, scored = results.figures.totals.passed, results.scored - excused
    total = results.asked - excused - results.skips.get(JUDGE_OFF, 0)
    if total and passed / total < least:
        message = f"{passed:,} of {total:,} passed ({percent(passed / total)}), and at least {percent(least)} must"
        if scored and passed / scored < least:
            yield "minPassRate", message, AGENT_FAILED
        else:
            yield "minPassRate", f"{message}; it falls short only by attempts that have no verdict", UNTRUSTED


def _failing_cases(scope: SuiteScope, *, excused: bool) -> Iterator[stored.CaseCounts]:
    confirm = scope.run.plan.confirm
    if scope.results.figures.totals.failed and (confirm or not excused):
        for case in stored.failing(scope.db, scope.run, scope.results.entry):
            if is_excused(case.confirming_passed, confirm) == excused:
                yield case


# Gates on a stage of a load run


def _stage_accuracy(scope: StageScope) -> Iterator[Failure]:
    accuracy, least = scope.results.accuracy(scope.regression_suites), scope.min_accuracy
    if not scope.results.cases():
        yield "nothingScored", "no request got a verdict", UNTRUSTED
    elif least is None:
        if failed := scope.results.count("FAIL", scope.regression_suites):
            yield "noFailures", f"{count(failed, 'request')} failed; --min-accuracy allows some", AGENT_FAILED
    elif accuracy is None:
        yield "minAccuracy", "no regression case got a verdict", UNTRUSTED
    elif accuracy < least:
        yield "minAccuracy", f"accuracy is {percent(accuracy)}, and must be {percent(least)}", AGENT_FAILED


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
        if results.target_errors > most * results.sent:
            share = percent(results.target_errors / results.sent)
            yield "maxErrorRate", f"{share} of requests ended in an error, and {percent(most)} may", AGENT_FAILED
    if degraded > (scope.gates.max_degraded or 0) * total:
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


SUITE_GATES: list[Callable[[SuiteScope], Iterator[Failure]]]
STAGE_GATES: list[Callable[[StageScope], Iterator[Failure]]]
SUITE_GATES = [_skips, _coverage, _latency, _cost, _no_failures, _pass_rate]
STAGE_GATES = [_stage_accuracy, _coverage, _stage_latency, _cost, _stage_errors, _stage_skips, _client_limited]


def _flaky_notes(scope: SuiteScope) -> Iterator[str]:
    flaky, names = some((case.case for case in _failing_cases(scope, excused=True)), shown=10)
    if flaky:
        why = f"failed, then passed most of {count(scope.run.plan.confirm, 'confirming attempt')}"
        yield f"{scope.results.suite.name} on {scope.results.target}: {count(flaky, 'flaky case')} {why}: {names}"


def _promotion_notes(scope: SuiteScope) -> Iterator[str]:
    results, repeats = scope.results, scope.run.plan.repeats
    passing, names = some((case.case for case in stored.passing(scope.db, scope.run, results.entry)), shown=10)
    if not passing:
        return
    if repeats >= RELIABLE_AFTER:
        advice = f"passed all {repeats} repeats; promote to a regression suite"
    else:
        advice = f"passed; --repeats {RELIABLE_AFTER} will show whether to promote"
    yield f"{results.suite.name} on {results.target}: {count(passing, 'quality-gap case')} {advice}: {names}"
