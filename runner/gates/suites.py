"""The gates of an ordinary run, which apply to each suite on each target."""

from collections.abc import Callable, Iterator
from math import ceil, floor
from typing import NamedTuple

from runner.core.gates import AGENT_FAILED, UNTRUSTED, FailedGate, Gates, is_excused
from runner.core.outcome import CASE_SKIPPED, JUDGE_MISSING, JUDGE_OFF, NO_REPLY
from runner.core.overlay import overlay
from runner.core.run import Run
from runner.core.text import count
from runner.gates.common import Failure, SuiteCounts, cost, coverage, degraded_attempts, unscored_suites
from runner.render.numbers import percent, some
from runner.stats.percentiles import of_sorted
from runner.store import aggregates as stored
from runner.store.database import Database
from runner.summary.run import SuiteSummary, Summary

RELIABLE_AFTER = 3  # a quality-gap case is worth promoting once it has passed this many repeats


class SuiteScope(NamedTuple):
    gates: Gates  # the run's, overridden by the suite's own
    results: SuiteSummary
    db: Database
    run: Run


def check_suites(db: Database, run: Run, summary: Summary) -> tuple[list[FailedGate], list[str]]:
    """Returns the failed gates, and notes. A quality-gap suite is held only to the gates that it sets itself."""
    counts = list(map(_counts, summary.entries))
    failed, notes = list(degraded_attempts(counts, run.plan.gates)), list[str]()
    down = {gate.target for gate in failed}  # one failed gate says it for all the suites of such a target
    failed += unscored_suites(each for each in counts if each.target not in down)
    for each in summary.entries:
        suite, is_regression = each.suite, each.suite.kind == "regression"
        scope = SuiteScope(overlay(run.plan.gates if is_regression else Gates(), suite.gates), each, db, run)
        if is_gated(each):
            gates = [_skips, *SUITE_GATES, _no_failures] if is_regression else SUITE_GATES
            failed += [FailedGate(*failure, suite.name, each.target) for gate in gates for failure in gate(scope)]
        notes += [*_flaky_notes(scope), *_override_notes(scope)] if is_regression else _promotion_notes(scope)
    return failed, list(dict.fromkeys(notes))


def is_gated(each: SuiteSummary) -> bool:
    """False for a suite in which every case has `skip`."""
    return bool(each.asked or not each.skips)


def _counts(each: SuiteSummary) -> SuiteCounts:
    suite, degraded = each.suite, each.figures.totals.degraded
    return SuiteCounts(
        suite.name, each.target, suite.kind == "regression", suite.gates, each.asked, each.scored, degraded
    )


def _skips(scope: SuiteScope) -> Iterator[Failure]:
    for reason, attempts in scope.results.skips.items():
        skipped = f"{count(attempts, 'attempt')} SKIPPED"
        if reason == JUDGE_MISSING:
            yield "noSkips", f"{skipped} for lack of a judge; add one, or pass --no-judge", UNTRUSTED
        elif reason not in (JUDGE_OFF, CASE_SKIPPED):
            yield "noSkips", f"{skipped}, which this target cannot be scored on", UNTRUSTED


def _speed_and_cost(scope: SuiteScope) -> Iterator[Failure]:
    figures = scope.results.figures
    if figures.reused and not figures.timed:
        limits = {"maxLatencyP95": scope.gates.max_latency_p95, "maxCostPerCase": scope.gates.max_cost_per_case}
        why = "every reply was reused, so this cannot be checked; run without --reuse"
        yield from ((gate, why, UNTRUSTED) for gate, most in limits.items() if most is not None)
    else:
        failures = [failure for gate in (_latency, _slow_errors, cost) for failure in gate(scope)]
        yield from [_unless_partial(scope, failure) for failure in failures] or _held_without_reused(scope)


def _unless_partial(scope: SuiteScope, failure: Failure) -> Failure:
    """A few slow or costly replies do not fail the agent if the reused and unmade attempts could outweigh them."""
    (gate, message, status), figures = failure, scope.results.figures
    if status == UNTRUSTED or not (figures.reused or figures.missing):
        return failure
    whole = stored.with_reused(scope.db, scope.run, scope.results.entry, (scope.gates.max_latency_p95 or 0) * 1000)
    attempts = whole.attempts + figures.missing
    if gate == "maxLatencyP95":
        is_certain = attempts - whole.slow <= floor(0.95 * (attempts - 1))  # both ranks around the p95 are slow
    else:
        is_certain = (whole.mean_cost or 0) * whole.attempts > (scope.gates.max_cost_per_case or 0) * attempts
    left_out = count(figures.reused + figures.missing, "reused or unmade attempt")
    return failure if is_certain else (gate, f"{message}, but that leaves out {left_out}", UNTRUSTED)


def _held_without_reused(scope: SuiteScope) -> Iterator[Failure]:
    """One quick, cheap new case must not clear a gate that the reused replies broke when they were given."""
    latency, price, reused = scope.gates.max_latency_p95, scope.gates.max_cost_per_case, scope.results.figures.reused
    if not reused or (latency is None and price is None):
        return
    whole = stored.with_reused(scope.db, scope.run, scope.results.entry, (latency or 0) * 1000)
    why = f"it may hold only because it leaves out {count(reused, 'reused attempt')}; run without --reuse"
    if latency is not None and _may_exceed_p95(whole.slow, whole.attempts):
        yield "maxLatencyP95", why, UNTRUSTED
    if price is not None and (whole.mean_cost is None or round(whole.mean_cost, 12) > price):
        yield "maxCostPerCase", why, UNTRUSTED


def _may_exceed_p95(slow: int, attempts: int) -> bool:
    return attempts - slow <= ceil(0.95 * (attempts - 1))


def _latency(scope: SuiteScope) -> Iterator[Failure]:
    if (most := scope.gates.max_latency_p95) is None:
        return
    if (latency := scope.results.figures.latency) is None:
        yield "maxLatencyP95", "no attempt was timed, so latency cannot be checked", UNTRUSTED
    elif latency.p95 > most * 1000:
        message, results = f"p95 is {latency.p95:,.0f}ms, over the {most * 1000:,g}ms allowed", scope.results
        least = of_sorted(results.figures.timed, stored.least_durations(scope.db, scope.run, results.entry))
        if least and least.p95 <= most * 1000:
            why = "evalrunner itself was held up for long enough to explain that; lower the concurrency"
            yield "maxLatencyP95", f"{message}, but {why}", UNTRUSTED
        else:
            yield "maxLatencyP95", message, AGENT_FAILED


def _slow_errors(scope: SuiteScope) -> Iterator[Failure]:
    """Latency leaves out the target's errors, so an agent whose slow answers turn into errors would look quicker."""
    most, figures = scope.gates.max_latency_p95, scope.results.figures
    if most is None or not figures.totals.degraded or not figures.latency or figures.latency.p95 > most * 1000:
        return
    errors, slow_errors, slow = stored.slow_attempts(scope.db, scope.run, scope.results.entry, most * 1000)
    if errors and _may_exceed_p95(slow, figures.timed + slow_errors):
        message = f"p95 may be within {most * 1000:,g}ms only because it leaves out {count(errors, 'error')}"
        yield "maxLatencyP95", message, UNTRUSTED


def _no_failures(scope: SuiteScope) -> Iterator[Failure]:
    """The default gate. A pass rate or a baseline replaces it."""
    if scope.gates.min_pass_rate is None and scope.run.plan.baseline is None:
        failed, names = some(case.case for case in _failing_cases(scope, excused=False))
        if failed:
            status = UNTRUSTED if _all_may_be_flaky(scope) else AGENT_FAILED
            yield "noFailures", f"{count(failed, 'case')} failed: {names}", status


def _all_may_be_flaky(scope: SuiteScope) -> bool:
    """Whether repeats with no verdict, or attempts that a stopped run has yet to make, could excuse every failure."""
    repeats, confirm = scope.run.plan.repeats, scope.run.plan.confirm
    made = stored.confirming(scope.db, scope.run, scope.results.entry)

    def unmade(case: str) -> int:
        return 0 if scope.run.status == "completed" else confirm - len(made.get(case, []))

    return all(
        is_excused(repeats - case.failed, repeats, case.confirming_passed + unmade(case.case), confirm)
        for case in _failing_cases(scope, excused=False)
    )


def _pass_rate(scope: SuiteScope) -> Iterator[Failure]:
    """Leaves out attempts that were skipped on request. --confirm never raises a pass rate."""
    if (least := scope.gates.min_pass_rate) is None:
        return
    passed, scored = scope.results.figures.totals.passed, scope.results.scored
    total = scope.results.asked - scope.results.skips.get(JUDGE_OFF, 0)
    if not total and scope.results.asked and scope.results.suite.kind != "regression":  # or `nothingScored` says it
        yield "minPassRate", "every attempt needs a judge, so the pass rate cannot be checked", UNTRUSTED
    elif total and passed / total < least:
        message = f"{passed:,} of {total:,} passed ({percent(passed / total)}), and at least {percent(least)} must"
        # These may yet pass. A judge that is down takes away only passes, since a failed check needs no judge.
        missing = scope.results.figures.missing + sum(
            scope.results.skips.get(why, 0) for why in (JUDGE_MISSING, NO_REPLY)
        )
        missing += stored.lost_verdicts(scope.db, scope.run, scope.results.entry)
        if scored and (passed + missing) / (scored + missing) < least:
            yield "minPassRate", message, AGENT_FAILED
        else:
            yield "minPassRate", f"{message}; it falls short only by attempts that have no verdict", UNTRUSTED


def _failing_cases(scope: SuiteScope, *, excused: bool) -> Iterator[stored.CaseCounts]:
    confirm = scope.run.plan.confirm
    if scope.results.figures.totals.failed and (confirm or not excused):
        for case in stored.failing(scope.db, scope.run, scope.results.entry):
            if is_excused(case.passed, scope.run.plan.repeats, case.confirming_passed, confirm) == excused:
                yield case


SUITE_GATES: list[Callable[[SuiteScope], Iterator[Failure]]] = [coverage, _speed_and_cost, _pass_rate]


def _override_notes(scope: SuiteScope) -> Iterator[str]:
    flags, suite = scope.run.plan.gate_flags or Gates(), scope.results.suite
    applied = scope.gates.model_dump()
    for name, value in flags.model_dump(exclude_none=True).items():
        if applied[name] != value:
            yield f"{suite.name} sets its own {name} of {applied[name]:g}, which wins over the flag's {value:g}"


def _flaky_notes(scope: SuiteScope) -> Iterator[str]:
    flaky, names = some((case.case for case in _failing_cases(scope, excused=True)), shown=10)
    if flaky:
        why = f"failed, but passed on the whole with {count(scope.run.plan.confirm, 'confirming attempt')}"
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
