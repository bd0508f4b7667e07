"""Whether a run held its gates, and so its exit status."""

from collections.abc import Iterator, Sequence

from runner.core.gates import AGENT_FAILED, INTERRUPTED, UNTRUSTED, FailedGate, GateResult, Gates, is_excused
from runner.core.outcome import CASE_SKIPPED, JUDGE_MISSING, JUDGE_OFF
from runner.core.overlay import overlay
from runner.core.run import Run
from runner.core.text import count
from runner.render import numbers
from runner.render.numbers import percent
from runner.store import aggregates as stored
from runner.store.database import Database
from runner.summary.run import SuiteSummary, Summary

RELIABLE_AFTER = 3  # passes in a row, before a quality-gap case is worth promoting


def decide(db: Database, run: Run, summary: Summary) -> GateResult:
    if run.mode == "load":
        from runner.load import objectives

        return objectives.decide(db, run)
    breaches = [*_unfinished(run, summary), *_degraded(run, summary)]
    notes: list[str] = []
    for each in summary.entries:
        if each.suite.kind == "regression":
            breaches += _regression_gates(db, run, each)
            notes += _flaky(db, run, each)
        else:
            notes += _promotions(db, run, each)
    if run.plan.baseline:
        from runner.compare.baseline import gate_run

        regressions, comparisons = gate_run(db, run, run.plan.baseline)
        breaches, notes = breaches + regressions, notes + comparisons
    breaches.sort(key=lambda breach: breach.exit_code)
    return GateResult(_exit_code(run, summary, breaches), tuple(breaches), tuple(notes))


def _exit_code(run: Run, summary: Summary, breaches: Sequence[FailedGate]) -> int:
    if run.status == "cancelled" or (run.status == "interrupted" and run.stop_reason is None):
        return INTERRUPTED
    if not run.plan.fail_on_regression:
        return UNTRUSTED if any(_unfinished(run, summary)) else 0
    return min((breach.exit_code for breach in breaches), default=0)


def _unfinished(run: Run, summary: Summary) -> Iterator[FailedGate]:
    if run.status != "completed" or summary.missing:
        state = {"running": "is still running", "completed": "ended"}.get(run.status, f"was {run.status}")
        why = f" ({run.stop_reason})" if run.stop_reason else ""
        lacking = f"{summary.missing:,} of {count(run.attempt_count, 'attempt')}"
        yield FailedGate("unfinished", f"the run {state}{why}, with no result for {lacking}", UNTRUSTED)
    elif run.plan.shard and not run.case_count:
        yield FailedGate("nothingScored", "no case falls in this shard; `merge` still needs its database", UNTRUSTED)
    elif summary.totals.passed + summary.totals.failed == 0:
        yield FailedGate("nothingScored", "no attempt got a verdict", UNTRUSTED)


def _degraded(run: Run, summary: Summary) -> Iterator[FailedGate]:
    """Faults belong to a target, so its suites share one allowance, but for those that set their own."""
    pools: dict[tuple[str | None, str], list[SuiteSummary]] = {}
    for each in summary.entries:
        has_own = each.suite.gates is not None and each.suite.gates.max_degraded is not None
        pools.setdefault((each.suite.name if has_own else None, each.target), []).append(each)
    for (suite, target), pool in pools.items():
        allowed = _gates(run, pool[0]).max_degraded or 0
        degraded = sum(each.figures.totals.degraded for each in pool)
        total = sum(each.asked for each in pool)
        if degraded and degraded / total > allowed:
            yield FailedGate(
                "maxDegraded", numbers.too_many_degraded(degraded, total, allowed), UNTRUSTED, suite, target
            )


def _gates(run: Run, each: SuiteSummary) -> Gates:
    return overlay(run.plan.gates, each.suite.gates)


def _regression_gates(db: Database, run: Run, each: SuiteSummary) -> list[FailedGate]:
    if each.skips and not each.asked:
        return []
    gates = _gates(run, each)
    findings = [*_skipped(each), *_coverage(each, gates), *_latency(each, gates), *_cost(each, gates)]
    if gates.min_pass_rate is not None:
        findings += _pass_rate(db, run, each, gates.min_pass_rate)
    elif run.plan.baseline is None:
        findings += _any_failure(db, run, each)
    return [FailedGate(*finding, each.suite.name, each.target) for finding in findings]


Finding = tuple[str, str, int]  # the gate, the message and the exit status of a `FailedGate`


def _failing(db: Database, run: Run, each: SuiteSummary, *, excused: bool) -> Iterator[stored.CaseCounts]:
    if each.figures.totals.failed and (run.plan.confirm or not excused):
        for case in stored.failing(db, run, each.entry):
            if is_excused(case.confirming_passed, run.plan.confirm) == excused:
                yield case


def _any_failure(db: Database, run: Run, each: SuiteSummary) -> Iterator[Finding]:
    failed, names = numbers.some(case.case for case in _failing(db, run, each, excused=False))
    if failed:
        yield "noFailures", f"{count(failed, 'case')} failed: {names}", AGENT_FAILED


def _pass_rate(db: Database, run: Run, each: SuiteSummary, least: float) -> Iterator[Finding]:
    """Leaves out what was skipped on request, and the failures that --confirm showed to be flaky."""
    excused = sum(case.failed for case in _failing(db, run, each, excused=True))
    passed, scored = each.figures.totals.passed, each.figures.scored - excused
    total = each.asked - excused - each.skips.get(JUDGE_OFF, 0)
    if total and passed / total < least:
        message = f"{passed:,} of {total:,} passed ({percent(passed / total)}), and at least {percent(least)} must"
        if scored and passed / scored < least:
            yield "minPassRate", message, AGENT_FAILED
        else:
            yield "minPassRate", f"{message}; it falls short only by attempts that have no verdict", UNTRUSTED


def _skipped(each: SuiteSummary) -> Iterator[Finding]:
    for reason, attempts in each.skips.items():
        if reason == JUDGE_MISSING:
            yield (
                "noSkips",
                f"{count(attempts, 'attempt')} SKIPPED for lack of a judge; add one, or pass --no-judge",
                UNTRUSTED,
            )
        elif reason not in (JUDGE_OFF, CASE_SKIPPED):
            yield "noSkips", f"{count(attempts, 'attempt')} SKIPPED, which this target cannot be scored on", UNTRUSTED


def _coverage(each: SuiteSummary, gates: Gates) -> Iterator[Finding]:
    coverage, least = each.figures.scored / max(each.asked, 1), gates.min_coverage
    if least is not None and coverage < least:
        yield "minCoverage", f"{percent(coverage)} got a verdict, and at least {percent(least)} must", UNTRUSTED


def _latency(each: SuiteSummary, gates: Gates) -> Iterator[Finding]:
    latency, most = each.figures.latency, gates.max_latency_p95
    if most is None:
        return
    if latency is None:
        yield "maxLatencyP95", "no attempt was timed, so latency cannot be checked", UNTRUSTED
    elif latency.p95 > most * 1000:
        yield "maxLatencyP95", f"p95 is {latency.p95:,.0f}ms, over the {most * 1000:,g}ms allowed", AGENT_FAILED


def _cost(each: SuiteSummary, gates: Gates) -> Iterator[Finding]:
    cost, most = each.figures.cost_per_case, gates.max_cost_per_case
    if most is None:
        return
    if cost is None:
        yield "maxCostPerCase", "the cost is unknown; the target must report its usage and have a price", UNTRUSTED
    elif round(cost, 12) > most:
        message = f"a case costs {numbers.money(cost)}, over the {numbers.money(most)} allowed"
        yield "maxCostPerCase", message, AGENT_FAILED


def _flaky(db: Database, run: Run, each: SuiteSummary) -> Iterator[str]:
    flaky, names = numbers.some((case.case for case in _failing(db, run, each, excused=True)), shown=10)
    if flaky:
        why = f"failed, then passed most of {count(run.plan.confirm, 'confirming attempt')}"
        yield f"{each.suite.name} on {each.target}: {count(flaky, 'flaky case')} {why}: {names}"


def _promotions(db: Database, run: Run, each: SuiteSummary) -> Iterator[str]:
    passing, names = numbers.some((case.case for case in stored.passing(db, run, each.entry)), shown=10)
    if not passing:
        return
    if run.plan.repeats >= RELIABLE_AFTER:
        advice = f"passed all {run.plan.repeats} repeats; promote to a regression suite"
    else:
        advice = f"passed; --repeats {RELIABLE_AFTER} will show whether to promote"
    yield f"{each.suite.name} on {each.target}: {count(passing, 'quality-gap case')} {advice}: {names}"
