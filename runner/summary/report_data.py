"""What the formats of a run's report have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from runner.core import hints, jsonio
from runner.core.gates import AGENT_FAILED, INTERRUPTED, UNTRUSTED, FailedGate, GateResult
from runner.core.outcome import Totals
from runner.core.run import Run
from runner.core.text import clip, count
from runner.store import aggregates as stored
from runner.store.aggregates import AttemptLine
from runner.store.database import Database
from runner.summary.run import SuiteSummary, Summary

SCHEMA_VERSION = 1  # of report.json
_VERDICTS = {0: "PASSED", AGENT_FAILED: "FAILED", UNTRUSTED: "NOT TRUSTED", INTERRUPTED: "INTERRUPTED"}


@dataclass(frozen=True, slots=True)
class ReportData:
    db: Database
    run: Run
    summary: Summary
    decision: GateResult

    @property
    def verdict(self) -> str:
        if self.run.status in ("running", "cancelled"):
            return self.run.status.upper()
        if self.decision.exit_code == 0 and self.decision.breaches:
            return "REPORT ONLY"
        return _VERDICTS[self.decision.exit_code]

    @property
    def outcome(self) -> str:
        """The short explanation that is printed next to the verdict."""
        if self.decision.breaches:
            return f"{count(len(self.decision.breaches), 'gate')} did not hold"
        gaps = sum(each.figures.totals.failed for each in self.summary.entries if each.suite.kind == "quality-gap")
        allowed = self.summary.totals.failed - gaps
        return (
            "every gate held"
            + (f"; the gates allow {count(allowed, 'failure')}" if allowed else "")
            + (f"; quality-gap suites account for {count(gaps, 'failure')}" if gaps else "")
        )

    @property
    def config_path(self) -> Path:
        return hints.CONFIG

    def command(self, *words: str, needs_config: bool = False) -> str:
        return hints.command(*words, db=self.db.path, config=self.config_path if needs_config else hints.CONFIG)

    def lines(self, each: SuiteSummary, *, passes: bool = True) -> Iterator[AttemptLine]:
        return stored.lines(self.db, self.run, each.entry, passes=passes)

    def name(self, *alike: AttemptLine) -> str:
        """The case's name, with the numbers of these attempts at it where it has several."""
        if self.run.plan.repeats == 1:
            return alike[0].case
        return f"{alike[0].case} #{clip(','.join(str(line.repeat) for line in alike), 40)}"

    def is_shared_fault(self, each: SuiteSummary, line: AttemptLine) -> bool:
        """Whether this attempt has no verdict for a reason that the report states once for many attempts."""
        if line.status in ("PASS", "FAIL") or line.mismatches == "[]":
            return False
        key = (each.target, line.status, jsonio.loads(line.mismatches)[0]["message"])
        return any(key == (fault.target, fault.status, fault.message) for fault in self.summary.shared_faults)

    def problems(self, each: SuiteSummary) -> Iterator[tuple[str, AttemptLine]]:
        """The attempts that did not pass, except shared faults. Consecutive repeats with one result are merged."""
        if each.figures.totals.passed == each.figures.totals.total:
            return
        for _, alike in groupby(self.lines(each, passes=False), attrgetter("case", "status", "mismatches")):
            first, *others = alike
            if not self.is_shared_fault(each, first):
                yield self.name(first, *others), first


def mismatches(line: AttemptLine) -> list[str]:
    return [f"{each['path']}: {each['message']}" for each in jsonio.loads(line.mismatches)]


def tally(totals: Totals, missing: int = 0) -> str:
    """The totals line in Saiku's format, followed by the number of attempts that have no result."""
    counts = f"{totals.failed} failed, {totals.degraded} degraded, {totals.skipped} skipped"
    return f"{totals.passed}/{totals.total + missing} passed, {counts}" + (f", {missing} missing" if missing else "")


def explain(failed: FailedGate) -> str:
    place = " on ".join(name for name in (failed.suite, failed.target) if name)
    return f"{place}: {failed.message}" if place else failed.message


def decision_json(decision: GateResult) -> dict[str, Any]:
    failed = [
        {"gate": b.gate, "suiteName": b.suite, "target": b.target, "message": b.message, "exitCode": b.exit_code}
        for b in decision.breaches
    ]
    return {"exitCode": decision.exit_code, "failedGates": failed, "notes": decision.notes}
