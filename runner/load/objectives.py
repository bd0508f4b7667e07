"""Whether the stages of a load run held its objectives, and so its exit status."""

from collections.abc import Iterator, Sequence

from runner.core.gates import AGENT_FAILED, INTERRUPTED, UNTRUSTED, FailedGate, GateResult
from runner.core.load import LoadPlan, Stage
from runner.core.outcome import JUDGE_OFF
from runner.core.run import Plan, Run
from runner.core.text import count
from runner.load.metrics import StageMetrics, measure_all
from runner.render.numbers import duration, percent
from runner.store.database import Database

Finding = tuple[str, str, int]  # the gate, the message and the exit status of a `FailedGate`


def decide(db: Database, run: Run) -> GateResult:
    stages, unfinished = measure_all(db, run), list(_unfinished(run))
    gated = stages
    if LoadPlan.model_validate(run.plan.load).search:  # it goes too far on purpose, and fails only if no rate held
        gated = [] if highest_held(run.plan, stages) else stages[-1:]
    found = [breach for each in gated for breach in breaches(run.plan, each)] + unfinished
    found.sort(key=lambda breach: breach.exit_code)
    if run.status == "cancelled" or (run.status == "interrupted" and run.stop_reason is None):
        exit_code = INTERRUPTED
    elif run.plan.fail_on_regression:
        exit_code = found[0].exit_code if found else 0
    else:
        exit_code = UNTRUSTED if unfinished or not any(each.cases() for each in stages) else 0
    return GateResult(exit_code, tuple(found))


def breaches(plan: Plan, each: StageMetrics) -> list[FailedGate]:
    load = LoadPlan.model_validate(plan.load)
    regression = {suite.name for suite in plan.suites if suite.kind == "regression"}
    least = plan.gates.min_pass_rate if load.min_accuracy is None else load.min_accuracy
    findings = [
        *_accuracy(each, regression, least),
        *_latency(each, plan.gates.max_latency_p95),
        *_errors(each, load.max_error_rate, plan.gates.max_degraded or 0),
        *_skips(each, regression),
    ]
    has_objective = load.search or plan.gates.max_latency_p95 or {least, load.max_error_rate} != {None}
    if has_objective and each.client_limited:
        findings.append(("clientLimited", "the client was the limit, so the agent never met this load", UNTRUSTED))
    return [FailedGate(gate, f"at {each.stage}, {message}", exit_code) for gate, message, exit_code in findings]


def highest_held(plan: Plan, stages: Sequence[StageMetrics]) -> Stage | None:
    """The heaviest stage that held, as did all below it."""
    highest = None
    for each in sorted(stages, key=lambda each: each.stage.level):
        if breaches(plan, each):
            break
        highest = each.stage
    return highest


def _unfinished(run: Run) -> Iterator[FailedGate]:
    if run.status != "completed":
        state = "is still running" if run.status == "running" else f"was {run.status}"
        yield FailedGate(
            "unfinished", f"the run {state}" + (f": {run.stop_reason}" if run.stop_reason else ""), UNTRUSTED
        )


def _accuracy(each: StageMetrics, regression: set[str], least: float | None) -> Iterator[Finding]:
    accuracy = each.accuracy(regression)
    if not each.cases():
        yield "nothingScored", "no request got a verdict", UNTRUSTED
    elif least is None:
        if failed := each.count("FAIL", regression):
            yield "noFailures", f"{count(failed, 'request')} failed; --min-accuracy allows some", AGENT_FAILED
    elif accuracy is None:
        yield "minAccuracy", "no regression case got a verdict", UNTRUSTED
    elif accuracy < least:
        yield "minAccuracy", f"accuracy is {percent(accuracy)}, and must be {percent(least)}", AGENT_FAILED


def _latency(each: StageMetrics, most: float | None) -> Iterator[Finding]:
    if most is None or each.latency is None or each.latency.p95 <= most * 1000:
        return
    message = f"p95 is {duration(each.latency.p95)}, over the {duration(most * 1000)} allowed"
    if each.agent_p95 > most * 1000:
        yield "maxLatencyP95", message, AGENT_FAILED
    else:
        yield "maxLatencyP95", f"{message}, but the client's own lag may be why", UNTRUSTED


def _errors(each: StageMetrics, most: float | None, max_degraded: float) -> Iterator[Finding]:
    """With an objective for them, the target's errors are a finding about the agent. Without, they leave a doubt."""
    unexplained, total = each.totals.degraded, each.totals.total
    if most is not None:
        unexplained -= each.target_errors
        if each.target_errors > most * each.sent:
            share = percent(each.target_errors / each.sent)
            yield "maxErrorRate", f"{share} of requests ended in an error, and {percent(most)} may", AGENT_FAILED
    if unexplained > max_degraded * total:
        advice = "; --max-error-rate allows some" if most is None and each.target_errors else ""
        yield "maxDegraded", f"{unexplained:,} of {count(total, 'request')} DEGRADED{advice}", UNTRUSTED


def _skips(each: StageMetrics, regression: set[str]) -> Iterator[Finding]:
    skipped = (group for group in each.groups if group.status == "SKIPPED" and group.suite in regression)
    if unasked := sum(group.attempts for group in skipped if group.reason != JUDGE_OFF):
        yield "noSkips", f"{count(unasked, 'request')} SKIPPED, for lack of a judge or of a way to score", UNTRUSTED
