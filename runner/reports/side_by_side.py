"""One case on both sides of a comparison, step beside step."""

import html
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from statistics import mode
from typing import Any, NamedTuple, TextIO

from runner.compare.sides import Side
from runner.core import jsonio
from runner.core.conversation import deciding_turn
from runner.core.errors import EvalError
from runner.core.outcome import Outcome, Result
from runner.core.text import one_line, printable
from runner.core.transcript import trace_steps
from runner.render import layout, numbers, trace
from runner.render.mismatches import plainly
from runner.render.trace import Section
from runner.reports.alignment import paired_steps
from runner.reports.turns import ListedTurn, listed_turns
from runner.store import cases, lookup, results
from runner.store.database import Database

_GUTTER = " │ "
_NOTHING = Section("", "")


class SideColumn(NamedTuple):
    side: Side
    question: str
    result: Result
    repeats: Sequence[Outcome]
    turns: Sequence[ListedTurn] = ()

    @property
    def attempts(self) -> int:
        return sum(not each.confirming for each in self.repeats)

    @property
    def passed(self) -> int:
        return sum(each.status == "PASS" and not each.confirming for each in self.repeats)


def columns(
    db: Database, base: Side, candidate: Side, name: str, repeats: tuple[int | None, int | None] = (None, None)
) -> tuple[SideColumn, SideColumn]:
    """Where no repeat is named, those that show the change: a pass of the side that did better, beside a failure."""
    every = _repeats(db, base, name), _repeats(db, candidate, name)
    before, after = (_choices(*each) for each in zip((base, candidate), every, repeats, strict=True))
    wanted: tuple[str | None, str | None] = None, None
    if (rates := (_pass_rate(before), _pass_rate(after)))[0] != rates[1]:
        wanted = ("PASS", "FAIL") if rates[0] > rates[1] else ("FAIL", "PASS")
    return (
        _column(db, base, _typical(before, wanted[0]), every[0]),
        _column(db, candidate, _typical(after, wanted[1]), every[1]),
    )


def _repeats(db: Database, side: Side, name: str) -> list[Outcome]:
    if side.run is None:
        raise EvalError(f"a report.json holds no traces; name run {side.run_id} in its database instead")
    return lookup.outcomes(db, side.run, lookup.ResultName(name, side.target))


def _choices(side: Side, outcomes: list[Outcome], repeat: int | None) -> list[Outcome]:
    found = [each for each in outcomes if (each.repeat == repeat if repeat else not each.confirming)]
    if not found:
        raise EvalError(f'{side.name} has no result for repeat {repeat or 1} of "{outcomes[0].case}"')
    return found


def _pass_rate(outcomes: list[Outcome]) -> float:
    statuses = [each.status for each in outcomes]
    return statuses.count("PASS") / (statuses.count("PASS") + statuses.count("FAIL") or 1)


def _typical(outcomes: list[Outcome], wanted: str | None) -> Outcome:
    """The first with the wanted status, or else with the most common one."""
    statuses: list[str] = [each.status for each in outcomes]
    return outcomes[statuses.index(wanted if wanted and wanted in statuses else mode(statuses))]


def _column(db: Database, side: Side, outcome: Outcome, repeats: list[Outcome]) -> SideColumn:
    assert side.run
    case, result = cases.get(db, side.run, outcome.case_id), results.result(db, side.run, outcome)
    return SideColumn(side, deciding_turn(case, result).case.question, result, repeats, listed_turns(case, result))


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
    if not (base.turns or candidate.turns):
        yield from _paired(base.result, candidate.result)
    elif len(base.turns) != len(candidate.turns):
        yield from zip_longest(chain(*_steps(base)), chain(*_steps(candidate)), fillvalue=_NOTHING)
    else:
        for turns in zip(base.turns, candidate.turns, strict=True):
            yield _turn_heading(turns[0]), _turn_heading(turns[1])
            yield from _paired(*(turn.result if turn.asked else None for turn in turns))


def _paired(left: Result | None, right: Result | None) -> Iterator[tuple[Section, Section]]:
    ones, others = (list(trace.steps(result)) if result else [] for result in (left, right))
    if not (left and right and left.trace.reply and right.trace.reply):
        yield from zip_longest(ones, others, fillvalue=_NOTHING)
        return
    for one, other in paired_steps(list(trace_steps(left.trace.reply)), list(trace_steps(right.trace.reply))):
        yield ones[one.number - 1] if one else _NOTHING, others[other.number - 1] if other else _NOTHING


def _turn_heading(turn: ListedTurn) -> Section:
    return Section(f"{turn.title}: {turn.standing}", turn.case.question)


def _steps(column: SideColumn, limit: int | None = trace.LIMIT) -> list[list[Section]]:
    """The steps of each turn."""
    return [
        [_turn_heading(turn)] + (list(trace.steps(turn.result, limit)) if turn.asked else []) for turn in column.turns
    ] or [list(trace.steps(column.result, limit))]


def _verdict(column: SideColumn) -> Section:
    outcome = column.result.outcome
    repeats = f", repeat {outcome.repeat}; {column.passed}/{column.attempts} passed" if column.attempts > 1 else ""
    mismatches = (one_line(plainly(f"{each.path}: {each.message}")) for each in outcome.mismatches)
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
