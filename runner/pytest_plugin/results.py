"""A finished run's results, worded for pytest's report."""

from collections.abc import Iterator
from dataclasses import dataclass

from runner import reports
from runner.api.lifecycle import FinishedRun
from runner.core.outcome import Status
from runner.core.text import clip, one_line
from runner.reports.failure_brief import problems, read_brief
from runner.reports.run_report import RunReport
from runner.reports.summary.failures import particulars
from runner.reports.summary.screen import Screen
from runner.store.aggregates import AttemptLine
from runner.store.database import Database
from runner.summary.run import SuiteSummary

_SCREEN = Screen(width=100, paint=lambda _, text: text)  # the text also goes into JUnit, so it has no colour
_LONGEST_TEXT = 2000


@dataclass(frozen=True, slots=True)
class PytestResult:
    status: Status
    message: str
    seconds: float = 0
    is_gap: bool = False  # its suite is of quality gaps

    @property
    def headline(self) -> str:
        return self.message.partition("\n")[0]


def read_results(db: Database, finished: FinishedRun) -> dict[tuple[str, str, str], PytestResult]:
    """By suite, case and target."""
    report, results = reports.of(db, finished.run, finished.summary), {}
    for each in finished.summary.entries:
        for line in report.lines(each):
            message = "" if line.status == "PASS" else "\n".join(_describe(report, each, line))
            seconds, is_gap = (line.duration_ms or 0) / 1000, each.suite.kind == "quality-gap"
            results[each.suite.name, line.case, each.target] = PytestResult(line.status, message, seconds, is_gap)
    return results


def _describe(report: RunReport, each: SuiteSummary, line: AttemptLine) -> Iterator[str]:
    """pytest repeats the first line in its short summary."""
    explanation = report.explanation(each, line)
    first = explanation.summary if explanation else next(iter(problems(line)), line.status)
    first = one_line(clip(first, _LONGEST_TEXT))
    yield f"DEGRADED ({line.cause}): {first}" if line.status == "DEGRADED" else first
    yield from particulars(read_brief(report, each, line), _SCREEN)
    show = report.command("show", report.run.id, f"{each.suite.name}/{line.case}", "-t", each.target)
    yield f"The whole trace: {show}"
