"""The one decision that turns stored results into an exit status, for every command and every kind of run.

It reads only the store: a run's results, and the gates, flags and baseline that are kept with it.

A gate is a function that takes a scope and yields a `Failure` for each problem. An ordinary run has one scope for each
suite on each target, and a load run has one for each stage. To add a gate, add its setting to `Gates` in core/gates.py,
and list a function for it in both suites.py and stages.py.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from runner.core.gates import INTERRUPTED, UNTRUSTED, FailedGate, GateResult, exit_code
from runner.core.run import Run
from runner.core.text import count
from runner.gates.stages import check_stage, check_stages, highest_passing_stage
from runner.gates.suites import check_suites, is_gated
from runner.load.metrics import measure_all
from runner.store.database import Database
from runner.summary.run import Summary

if TYPE_CHECKING:
    from runner.compare.sides import Side

__all__ = ["check_run", "check_stage", "decide", "exit_status", "highest_passing_stage"]


def decide(db: Database, run: Run, summary: Summary, bases: "Sequence[Side] | None" = None) -> GateResult:
    """`bases` takes the place of the baseline that is stored with the run."""
    failed, notes = check_run(db, run, summary)
    if run.plan.baseline:
        from runner.compare.baseline import gate_run

        regressions, comparisons = gate_run(db, run, bases)
        failed, notes = failed + regressions, notes + comparisons
    failed.sort(key=lambda gate: gate.exit_code)
    status = exit_status(run, summary, failed, report_only=not run.plan.fail_on_regression)
    return GateResult(status, tuple(failed), tuple(notes))


def check_run(db: Database, run: Run, summary: Summary) -> tuple[list[FailedGate], list[str]]:
    """Returns the failed gates other than the baseline's, and notes that do not affect the exit status."""
    unfinished = list(_unfinished(run, summary))
    if run.plan.load:
        return check_stages(run.plan, measure_all(db, run)) + unfinished, []
    failed, notes = check_suites(db, run, summary)
    if unfinished:  # it already says that verdicts are lacking
        failed = [gate for gate in failed if gate.gate != "nothingScored"]
    return unfinished + failed, notes


def exit_status(run: Run, summary: Summary, failed: Sequence[FailedGate], *, report_only: bool) -> int:
    if run.status == "cancelled" or (run.status == "interrupted" and run.stop_reason is None):
        return INTERRUPTED
    if not report_only:
        return exit_code(failed)
    scored = {each.suite.name for each in summary.entries if each.scored}
    required = {each.suite.name for each in summary.entries if each.suite.kind == "regression" and is_gated(each)}
    is_checked = scored and scored >= required and not _skips_every_regression_case(run, summary)
    return 0 if is_checked and all(gate.gate != "unfinished" for gate in failed) else UNTRUSTED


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
    elif _skips_every_regression_case(run, summary):
        yield FailedGate("nothingScored", "every regression case has `skip`, so no gate checked one", UNTRUSTED)


def _skips_every_regression_case(run: Run, summary: Summary) -> bool:
    """A quality gap's verdicts must not pass such a run. A shard is let off, since the others may hold the cases."""
    regression = [each for each in summary.entries if each.suite.kind == "regression"]
    return bool(regression) and not run.plan.shard and not any(map(is_gated, regression))
