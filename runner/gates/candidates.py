"""The decision of `compare`: that of each candidate's own run, with the base as its baseline."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from runner.compare import baseline
from runner.compare.sides import ReportedGates, Side
from runner.core.gates import UNTRUSTED, BaselineRule, FailedGate, GateResult, Gates, exit_code
from runner.core.outcome import CASE_SKIPPED
from runner.core.overlay import overlay
from runner.gates import check_run
from runner.gates.common import SuiteCounts, degraded_attempts, unscored_suites
from runner.store.database import Database
from runner.summary.run import summarize

_WORKED_OUT_AGAIN = (baseline.GATE, "unfinished", "nothingScored", "maxDegraded")


def decide_candidates(
    db: Database, pairs: Sequence[tuple[Side, Side]], rule: BaselineRule, margin: float, flags: Gates
) -> GateResult:
    failed, notes = baseline.apply_rule(pairs, rule, margin)
    for _, candidate in pairs:
        if run := candidate.run:
            run = replace(run, plan=run.plan.model_copy(update={"gates": overlay(run.plan.gates, flags)}))
            own, _ = check_run(db, run, summarize(db, run))
        else:
            own = list(_check_file(candidate, candidate.reported, flags))
        # A baseline replaces the default gate.
        failed += [gate for gate in own if gate.target in (None, candidate.target) and gate.gate != "noFailures"]
    failed += _unscored_runs([candidate for _, candidate in pairs])
    failed = sorted(dict.fromkeys(failed), key=lambda gate: gate.exit_code)
    return GateResult(exit_code(failed), tuple(failed), tuple(notes))


def _unscored_runs(candidates: Sequence[Side]) -> Iterator[FailedGate]:
    """As in a run, one target may have only cases with `skip`, but the chosen targets together need a verdict."""
    scored = {side.run_id for side in candidates if any(case.tally.scored for case in side.cases())}
    if any(side.finished and side.run_id not in scored for side in candidates):
        yield FailedGate("nothingScored", "no attempt got a verdict", UNTRUSTED)


def _check_file(side: Side, reported: ReportedGates, flags: Gates) -> Iterator[FailedGate]:
    statuses: dict[str, Counter[str | None]] = {}
    for sample in side.samples():
        if sample.reason != CASE_SKIPPED and not sample.confirming:
            statuses.setdefault(sample.suite, Counter())[sample.status] += 1
    counts = [
        SuiteCounts(
            suite=suite,
            target=side.target,
            is_regression=suite not in side.gap_suites,
            own_gates=reported.by_suite.get(suite),
            asked=each.total(),
            scored=each["PASS"] + each["FAIL"],
            degraded=each["DEGRADED"],
        )
        for suite, each in statuses.items()
    ]
    if not side.finished:
        yield FailedGate("unfinished", f"run {side.run_id} is unfinished", UNTRUSTED, target=side.target)
    else:
        yield from unscored_suites(counts)
    yield from degraded_attempts(counts, overlay(reported.gates, flags))
    for gate in reported.failed:
        if gate.gate not in _WORKED_OUT_AGAIN or (gate.gate == "nothingScored" and gate.target is None):
            yield gate
