"""A finished run's results, worded for pytest's report."""

from collections.abc import Iterator
from dataclasses import dataclass

from runner.api.lifecycle import FinishedRun
from runner.core import hints
from runner.core.explanation import Explanation
from runner.core.outcome import Status
from runner.core.text import clip, one_line
from runner.render.layout import indented, plain
from runner.store import aggregates, explanations
from runner.store.aggregates import AttemptLine
from runner.store.database import Database
from runner.summary.report_data import mismatches

_LONGEST_TEXT = 2000


@dataclass(frozen=True, slots=True)
class CaseResult:
    status: Status
    message: str
    seconds: float = 0
    is_gap: bool = False  # its suite is of quality gaps

    @property
    def headline(self) -> str:
        return self.message.partition("\n")[0]


def read_results(db: Database, finished: FinishedRun) -> dict[tuple[str, str, str], CaseResult]:
    """By suite, case and target."""
    run, results = finished.run, {}
    causes = {(each.suite, each.case, each.target): each.explanation for each in explanations.of(db, run)}
    for each in finished.summary.entries:
        for line in aggregates.lines(db, run, each.entry):
            key = each.suite.name, line.case, each.target
            show = hints.command("show", run.id, f"{each.suite.name}/{line.case}", "-t", each.target, db=db.path)
            message = "" if line.status == "PASS" else "\n".join(_describe(line, causes.get(key), show))
            seconds = (line.duration_ms or 0) / 1000
            results[key] = CaseResult(line.status, message, seconds, each.suite.kind == "quality-gap")
    return results


def _describe(line: AttemptLine, explanation: Explanation | None, show: str) -> Iterator[str]:
    first, *others = [_short(text) for text in mismatches(line)] or [line.status]
    yield f"DEGRADED ({line.cause}): {first}" if line.status == "DEGRADED" else first
    yield from others
    yield f"\nQuestion: {_short(line.question)}"
    if explanation:
        yield f"Cause: {_short(explanation.summary)}"
    if line.sql:
        yield f"SQL:\n{indented(plain(line.sql), 2)}"
    yield f"The whole trace: {show}"


def _short(text: str) -> str:
    return one_line(clip(text, _LONGEST_TEXT))
