"""Sorts a run's failing cases into those that decided its verdict, and those that its gates let off."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from runner.core.errors import EvalError
from runner.core.gates import AGENT_FAILED, is_excused
from runner.core.text import count
from runner.store import aggregates as stored
from runner.store.aggregates import AttemptLine
from runner.summary.report_data import ReportData
from runner.summary.run import SuiteSummary

if TYPE_CHECKING:
    from runner.compare.sides import Side

CaseKey = tuple[str, str, str]  # the suite, the case and the target


class Standing(NamedTuple):
    decides: bool
    label: str  # why it counts or does not; empty where failing is reason enough
    is_new: bool = False  # it did better in the baseline, or was not in it


KNOWN = Standing(False, "known failure")
FLAKY = Standing(False, "excused flaky failure")
ALLOWED = Standing(False, "allowed failure")
QUALITY_GAP = Standing(False, "quality-gap failure")
_PASSED_LESS_OFTEN = "passed less often"


class FailingCase(NamedTuple):
    suite: SuiteSummary
    line: AttemptLine  # its first attempt that failed
    standing: Standing


class Triage:
    """It reads which gates failed from the decision, so it cannot disagree with the verdict."""

    def __init__(self, report: ReportData, bases: "Sequence[Side] | None" = None) -> None:
        self._report = report
        breaches = [gate for gate in report.decision.breaches if gate.exit_code == AGENT_FAILED]
        self._failed_gates = {(gate.gate, gate.suite, gate.target) for gate in breaches}
        self._excused: set[CaseKey] = set()
        self._changes: dict[CaseKey, str | None] = {}  # None for a case that failed in the baseline too
        self._broken_targets: set[str] = set()
        self.baseline: str | None = None  # the id of its run, if it could be read
        self.fixed: list[CaseKey] = []
        self.counts: Counter[Standing] = Counter()  # of cases, each on one target
        self._deciding_suites: set[tuple[str, str, bool]] = set()
        if report.run.plan.baseline:
            with suppress(EvalError):  # the baseline's gate says why it cannot be read
                self._compare(bases)
        for each in report.summary.entries:
            if each.figures.totals.failed:
                self._count(each)

    def standing(self, each: SuiteSummary, case: str) -> Standing:
        suite, target = each.suite.name, each.target
        key, below_rate = (suite, case, target), ("minPassRate", suite, target) in self._failed_gates
        if each.suite.kind == "quality-gap":
            return Standing(True, "quality gap") if below_rate else QUALITY_GAP
        if change := self._changes.get(key):
            by_baseline = ("baseline", None, target) in self._failed_gates
            if change != _PASSED_LESS_OFTEN:
                return Standing(True, change, True) if by_baseline or below_rate else ALLOWED
            # Where no case is broken, only such cases can have made the run worse.
            worse = by_baseline and target not in self._broken_targets
            return Standing(True, change, True) if worse or below_rate else FLAKY
        if below_rate:
            return Standing(True, "failed in the baseline too" if key in self._changes else "")
        if key in self._changes:
            return KNOWN
        if key in self._excused:
            return FLAKY
        by_default = self._failed_gates & {("noFailures", suite, target), ("baseline", None, target)}
        return Standing(True, "") if by_default else ALLOWED

    def decides(self, each: SuiteSummary) -> bool:
        return any((each.suite.name, each.target, is_new) in self._deciding_suites for is_new in (True, False))

    def deciding(self) -> Iterator[FailingCase]:
        """Those that are new come first. They are read as they are taken."""
        for is_new in (True, False):
            for each in self._report.summary.entries:
                if (each.suite.name, each.target, is_new) in self._deciding_suites:
                    failed = (line for line in self._report.lines(each, passes=False) if line.status == "FAIL")
                    for case, attempts in groupby(failed, attrgetter("case")):
                        if (standing := self.standing(each, case)).decides and standing.is_new == is_new:
                            yield FailingCase(each, next(attempts), standing)

    @property
    def deciding_count(self) -> int:
        return sum(number for standing, number in self.counts.items() if standing.decides)

    def let_off(self) -> list[str]:
        """Counts, such as "40 known failures"."""
        kinds = (KNOWN, FLAKY, ALLOWED, QUALITY_GAP)
        return [count(self.counts[kind], kind.label) for kind in kinds if self.counts[kind]]

    def _count(self, each: SuiteSummary) -> None:
        report, plan = self._report, self._report.run.plan
        for case in stored.failing(report.db, report.run, each.entry):
            if is_excused(case.passed, plan.repeats, case.confirming_passed, plan.confirm):
                self._excused.add((each.suite.name, case.case, each.target))
            standing = self.standing(each, case.case)
            self.counts[standing] += 1
            if standing.decides:
                self._deciding_suites.add((each.suite.name, each.target, standing.is_new))

    def _compare(self, bases: "Sequence[Side] | None") -> None:
        from runner.compare import baseline, pairing, pinning, sides

        db, run = self._report.db, self._report.run
        bases = bases or pinning.bases_of(db, run)
        for side in sides.of_run(db, run):
            base = sides.base_for(side.target, bases)
            self.baseline = base.run_id
            for pair in pairing.walk(base, side):
                key, after = (pair.suite, pair.case, side.target), pair.candidate
                if pair.kind == "fixed":
                    self.fixed.append(key)
                if after is None or after.tally.passed == after.tally.scored or pair.suite in side.gap_suites:
                    continue
                if reason := baseline.regression(pair, side.confirm):
                    self._changes[key] = reason
                    self._broken_targets.add(side.target)
                else:
                    known = pair.kind != "edited" and pair.base and pair.base.tally.mostly_fails
                    no_worse = pair.kind in ("unchanged", "drifted", "improved", "fixed")
                    self._changes[key] = None if known or no_worse else _PASSED_LESS_OFTEN
