"""A trace as titled sections of plain text, and sections for a terminal or as Markdown."""

from collections.abc import Iterable, Iterator
from textwrap import indent
from typing import Any, NamedTuple

from runner.core.outcome import CASE_SKIPPED, Result
from runner.core.text import clip, count, one_line
from runner.core.transcript import TraceStep, as_text, shorten, trace_steps
from runner.render.layout import Paint, aligned, escape, fenced, plain

LIMIT = 4000  # characters of one value, unless the whole is asked for
_ROW_WIDTH = 200  # a table shows one row for every 200 characters of the limit
_WIDEST_CELL = 60  # `aligned` clips wider ones


class Section(NamedTuple):
    title: str
    text: str


def steps(result: Result, limit: int | None = LIMIT) -> Iterator[Section]:
    """A section for each step, the final answer last. With no `limit`, nothing is shortened."""
    if result.trace.reply is None:
        yield Section("Trace", no_reply_reason(result))
        return
    for step in trace_steps(result.trace.reply):
        yield Section(title(step), readable(step.parts, limit) if step.parts else "(nothing)")


def no_reply_reason(result: Result) -> str:
    """Why a result has no reply to show. It blames the target only if the target was at fault."""
    if result.outcome.reason == CASE_SKIPPED:
        return "The case was skipped, so the target was not asked."
    if result.trace.pruned:
        return "The trace has been pruned."
    return "The target gave no reply." if result.outcome.cause == "target" else "No reply was recorded."


def title(step: TraceStep) -> str:
    return f"Step {step.number}: {'final answer' if step.tool is None else clip(step.tool, 80)}"


def readable(value: Any, limit: int | None = LIMIT, depth: int = 3) -> str:
    """Text as it is, rows as a table, and a mapping as `key: value` lines. What lies deeper is JSON."""
    if isinstance(value, list | tuple) and (table := _table(value, limit)):
        return table
    if isinstance(value, dict) and value and depth and len(value) <= _most_rows(limit, len(value)):
        return "\n".join(_field(key, readable(item, limit, depth - 1)) for key, item in value.items())
    return as_text(value) if limit is None else shorten(as_text(value), limit)


def _field(key: Any, text: str) -> str:
    name = one_line(clip(str(key), 80))
    return f"{name}:\n{indent(text.rstrip(), '  ')}" if "\n" in text.rstrip() else f"{name}: {text.rstrip()}"


def _most_rows(limit: int | None, rows: int) -> int:
    return rows if limit is None else max(5, limit // _ROW_WIDTH)


def _table(rows: list[Any] | tuple[Any, ...], limit: int | None) -> str | None:
    """None unless a table would show the rows faithfully."""
    shown = rows[: _most_rows(limit, len(rows))]
    if not shown or not all(isinstance(row, dict) and row and row.keys() == shown[0].keys() for row in shown):
        return None
    table = [list(map(str, shown[0])), *([_cell(row[column]) for column in shown[0]] for row in shown)]
    if any(len(cell) > _WIDEST_CELL for row in table for cell in row):
        return None
    text = "\n".join(aligned(table, names=len(table[0])))
    if limit is not None and len(text) > limit:
        return None
    more = len(rows) - len(shown)
    return f"{text}\n[… {count(more, 'more row')} left out by evalrunner …]" if more else text


def _cell(value: Any) -> str:
    return "NULL" if value is None else as_text(value)


def lines(sections: Iterable[Section], paint: Paint = lambda _, text: text) -> Iterator[str]:
    """For a terminal. The text is indented, so that nothing in it can pass for a title."""
    for section in sections:
        yield paint("bold", one_line(section.title))
        yield from (f"  {line}".rstrip() for line in plain(section.text).splitlines())
        yield ""


def markdown(sections: Iterable[Section]) -> Iterator[str]:
    """Each text goes unchanged into a code fence that it cannot close."""
    for section in sections:
        yield from (f"**{escape(section.title)}**", "", fenced(section.text), "")
