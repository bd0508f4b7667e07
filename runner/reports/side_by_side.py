"""One case on both sides of a comparison, step beside step."""

import html
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from statistics import mode
from typing import Any, NamedTuple, TextIO

from runner.compare.sides import Side
from runner.core import jsonio
from runner.core.conversation import deciding_turn
from runner.core.errors import EvalError
from runner.core.outcome import Result
from runner.core.text import one_line, printable
from runner.render import layout, numbers, trace
from runner.render.trace import Section
from runner.reports.turns import ListedTurn, listed_turns
from runner.store import cases, lookup, results
from runner.store.database import Database

_GUTTER = " │ "
_NOTHING = Section("", "")


class SideColumn(NamedTuple):
    side: Side
    question: str
    result: Result
    attempts: int
    passed: int
    turns: Sequence[ListedTurn] = ()


def column(db: Database, side: Side, name: str) -> SideColumn:
    """Picks a typical repeat: the first with the most common status."""
    if side.run is None:
        raise EvalError(f"a report.json holds no traces; name run {side.run_id} in its database instead")
    case_id = lookup.find_case(db, side.run, name)
    attempts = [each for each in results.attempts(db, side.run, case_id, side.target) if not each.outcome.confirming]
    if not attempts:
        raise EvalError(f'{side.name} has no result for "{name}" yet')
    statuses = [each.outcome.status for each in attempts]
    case, result = cases.get(db, side.run, case_id), attempts[statuses.index(mode(statuses))]
    question = deciding_turn(case, result).case.question
    return SideColumn(side, question, result, len(attempts), statuses.count("PASS"), listed_turns(case, result))


def write(pairs: Sequence[tuple[SideColumn, SideColumn]], format: str, stream: TextIO) -> None:
    if format == "json":
        traces = [{"base": _json(base), "candidate": _json(candidate)} for base, candidate in pairs]
        stream.write(jsonio.dumps({"comparisons": traces}, indent=True).decode() + "\n")
        return
    for base, candidate in pairs:
        lines = _markdown(base, candidate) if format == "markdown" else _text(base, candidate, layout.painter(stream))
        layout.write_lines(stream, lines)


def _rows(base: SideColumn, candidate: SideColumn) -> Iterator[tuple[Section, Section]]:
    yield Section("Base", base.side.name), Section("Candidate", candidate.side.name)
    yield Section("Question", base.question), Section("Question", candidate.question)
    yield _verdict(base), _verdict(candidate)
    for left, right in zip_longest(_steps(base), _steps(candidate), fillvalue=()):
        yield from zip_longest(left, right, fillvalue=_NOTHING)


def _steps(column: SideColumn, limit: int | None = trace.LIMIT) -> list[list[Section]]:
    """The steps of each turn, so that every turn starts level on the two sides."""
    return [
        [Section(f"{turn.title}: {turn.standing}", turn.case.question)]
        + (list(trace.steps(turn.result, limit)) if turn.asked else [])
        for turn in column.turns
    ] or [list(trace.steps(column.result, limit))]


def _verdict(column: SideColumn) -> Section:
    outcome = column.result.outcome
    repeats = f", repeat {outcome.repeat}; {column.passed}/{column.attempts} passed" if column.attempts > 1 else ""
    mismatches = (one_line(f"{each.path}: {each.message}") for each in outcome.mismatches)
    rationales = (f"{each.rubric}: {each.rationale}" for each in column.result.trace.judgements if each.rationale)
    title = f"{outcome.status} ({numbers.duration(outcome.duration_ms)}{repeats})"
    return Section(title, "\n".join((*mismatches, *rationales)))


def _text(base: SideColumn, candidate: SideColumn, paint: layout.Paint) -> Iterator[str]:
    width = max(30, (shutil.get_terminal_size((160, 0)).columns - len(_GUTTER)) // 2)
    for left, right in _rows(base, candidate):
        for number, cells in enumerate(zip_longest(_wrapped(left, width), _wrapped(right, width), fillvalue="")):
            line = (cells[0] + " " * (width - layout.width(cells[0])) + _GUTTER + cells[1]).rstrip()
            yield line if number else paint("bold", line)
    yield ""


def _wrapped(section: Section, width: int) -> Iterator[str]:
    for line in trace.lines([section]):
        yield from textwrap.wrap(line, width, subsequent_indent="      ", break_on_hyphens=False) or [""]


def _markdown(base: SideColumn, candidate: SideColumn) -> Iterator[str]:
    """As HTML, since a cell of a Markdown table cannot hold lines."""
    yield "<table>"
    yield from (f"<tr>{_cell(left)}{_cell(right)}</tr>" for left, right in _rows(base, candidate))
    yield "</table>\n"


def _cell(section: Section) -> str:
    title, text = (html.escape(printable(part)).replace("\n", "&#10;") for part in section)
    return f'<td valign="top"><code>{title}</code><pre>{text}</pre></td>' if title else "<td></td>"


def _json(column: SideColumn) -> dict[str, Any]:
    outcome = column.result.outcome
    return {
        "runId": column.side.run_id,
        "target": outcome.target,
        "suiteName": outcome.suite,
        "caseName": outcome.case,
        "question": column.question,
        "repeat": outcome.repeat,
        "status": outcome.status,
        "mismatches": outcome.mismatches,
        "sql": outcome.sql,
        "steps": [section._asdict() for turn in _steps(column, limit=None) for section in turn],
    }
