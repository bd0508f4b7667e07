"""Enough of one failure to act on it, for the summary, the pull-request comment and JUnit."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from runner.core import jsonio
from runner.core.conversation import deciding_turn
from runner.core.explanation import Explanation
from runner.core.outcome import Result, Trace
from runner.core.suite import Turn
from runner.core.text import clip
from runner.diagnosis.report import sql_diff
from runner.render.mismatches import worded
from runner.reports.differing_rows import DifferingRows, differing_rows
from runner.reports.run_report import RunReport
from runner.store import browsing, cases, results
from runner.store.aggregates import AttemptLine
from runner.summary.run import SuiteSummary

_MOST_EARLIER = 4  # messages of a conversation
_LARGEST_TRACE = 200_000  # bytes as stored. Every run reads dozens of traces, so a larger one is left unread.
_LONE_KEYWORD = re.compile(r"^([-+]) (WHERE|HAVING|QUALIFY|GROUP BY|ORDER BY)\n\1", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class FailureBrief:
    """Of a conversation, it holds the deciding turn."""

    turn: str | None  # such as "turn 2 of 3"
    earlier: list[str]  # the last messages before the question
    question: str
    explanation: Explanation | None
    problems: list[str]  # the mismatches that `rows` does not show
    answer: str | None  # None where rows are all that is wrong, or it is only the SQL
    sql: str | None
    reference_sql: str | None
    rows: DifferingRows | None

    @property
    def repair(self) -> list[str]:
        """The lines that the proven repair removes and adds. A clause's keyword shares a line with what follows it."""
        lines = sql_diff(self.explanation, context=0) if self.explanation else []
        changed = "\n".join(f"{line[0]} {line[1:].strip()}" for line in lines if line[0] in "-+")
        return _LONE_KEYWORD.sub(r"\1 \2", changed).split("\n") if changed else []


def read_brief(report: RunReport, each: SuiteSummary, line: AttemptLine) -> FailureBrief:
    db, run = report.db, report.run
    outcome = browsing.outcome_at(db, run, browsing.Cursor(line.case_id, each.target, line.repeat))
    assert outcome is not None
    whole, small = cases.get(db, run, line.case_id), results.trace_size(db, run, outcome) <= _LARGEST_TRACE
    whole_result = results.result(db, run, outcome) if small else Result(outcome, Trace())
    case, result = deciding_turn(whole, whole_result)
    trace, reply = result.trace, result.trace.reply
    found = _without_turn(line)
    expected = trace.reference_rows if case.references or case.reference_query else case.expected_rows
    rows = None
    comparable = any(path.startswith("rows") for path, _ in found) and reply and not reply.rows_truncated
    if comparable and reply and reply.rows is not None and expected is not None:
        rows = differing_rows(case.per_reference()[trace.reference_index], expected, reply.rows)
    only_rows = all(path.startswith(("rows", "hint", "columns")) for path, _ in found)
    only_sql = all(path != "answer" for path, _ in found) and (outcome.answer or "").strip() == (line.sql or "").strip()
    index = outcome.deciding_turn or 0
    return FailureBrief(
        turn=f"turn {index + 1} of {len(whole.turns)}" if whole.turns else None,
        earlier=[_said(message) for message in case.history[-_MOST_EARLIER:]],
        question=case.question,
        explanation=report.explanation(each, line),
        problems=_worded(one for one in found if not (rows and _is_in_table(*one))),
        answer=None if only_sql or (only_rows and reply and reply.rows is not None) else outcome.answer,
        sql=line.sql,
        reference_sql=case.references[trace.reference_index]
        if case.references and (small or len(case.references) == 1)
        else None,
        rows=rows,
    )


def problems(line: AttemptLine) -> list[str]:
    return _worded(_without_turn(line))


def _without_turn(line: AttemptLine) -> list[tuple[str, str]]:
    return [(re.sub(r"^turns\[\d+\]\.", "", each["path"]), each["message"]) for each in jsonio.loads(line.mismatches)]


def _is_in_table(path: str, message: str) -> bool:
    in_cell = path.startswith("rows[") and not message.startswith("several columns")
    return in_cell or (path == "rows" and message.startswith(("unexpected row", "and ")))


def _worded(mismatches: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{path}: {worded(path, message)}" for path, message in mismatches]


def _said(message: Turn) -> str:
    return f"{'User' if message.role == 'user' else 'Agent'}: {clip(' '.join(message.content.split()), 300)}"
