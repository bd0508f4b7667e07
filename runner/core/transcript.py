"""A reply as numbered steps. Judges, the check on their quotes, and readers all count them this way."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from runner.core import jsonio
from runner.core.reply import Reply

_FENCE = re.compile(r"`{3,}(?:\w*\r?\n)?")


class TraceStep(NamedTuple):
    """One step. We choose the keys of `parts`; the values are what the agent and its tools wrote."""

    number: int
    tool: str | None  # None for the final answer
    parts: dict[str, Any]


def trace_steps(reply: Reply) -> Iterator[TraceStep]:
    for number, step in enumerate(reply.steps, 1):
        yield TraceStep(number, step.tool, _without_none(input=step.input, output=step.output, error=step.error))
    written = [reply.answer, *(step.input for step in reply.steps)]
    sql = reply.sql if reply.sql and not _contains_sql(written, reply.sql) else None
    final = _without_none(answer=reply.answer, refusal=reply.refusal, sql=sql, chart=reply.chart, rows=reply.rows)
    yield TraceStep(len(reply.steps) + 1, None, final)


def final_step_shows(reply: Reply, sql: str) -> bool:
    """Whether the last step has this query, in the answer or as a part of its own."""
    *_, final = trace_steps(reply)
    return _contains_sql([reply.answer, final.parts.get("sql")], sql)


def _contains_sql(values: Iterable[Any], sql: str) -> bool:
    """Whether one of the values, or of their members, is this very query or has it in a fenced block.

    A longer query that only starts the same way does not count. Where in doubt, the query is shown twice.
    """
    members = chain.from_iterable(each.values() if isinstance(each, dict) else [each] for each in values)
    pieces = chain.from_iterable((text, *_FENCE.split(text)) for text in members if isinstance(text, str))
    return _trimmed(sql) in map(_trimmed, pieces)


def _trimmed(sql: str) -> str:
    return sql.strip().rstrip(";").rstrip()


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else jsonio.dumps(value).decode()


def shorten(text: str, limit: int) -> str:
    """Keep `limit` characters, from the start and from the end, where totals and errors tend to stand."""
    if len(text) <= limit:
        return text
    tail = limit // 4
    mark = f"[… {len(text) - limit:,} characters left out by evalrunner …]"
    return f"{text[: limit - tail]} {mark} {text[len(text) - tail :]}"


def _without_none(**parts: Any) -> dict[str, Any]:
    return {label: value for label, value in parts.items() if value is not None}
