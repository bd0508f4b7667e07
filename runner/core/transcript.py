"""A reply as numbered steps. Judges, the check on their quotes, and readers all count them this way."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from runner.core import jsonio
from runner.core.reply import Reply


class Passage(NamedTuple):
    """One step. The keys of `parts` are ours; their values are what the agent and its tools wrote."""

    number: int
    tool: str | None  # None for the final answer
    parts: dict[str, Any]


def passages(reply: Reply) -> Iterator[Passage]:
    for number, step in enumerate(reply.steps, 1):
        yield Passage(number, step.tool, _given(input=step.input, output=step.output, error=step.error))
    final = _given(answer=reply.answer, refusal=reply.refusal, chart=reply.chart, rows=reply.rows)
    yield Passage(len(reply.steps) + 1, None, final)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else jsonio.dumps(value).decode()


def shorten(text: str, limit: int) -> str:
    """Keep `limit` characters, from the start and from the end, where totals and errors tend to stand."""
    if len(text) <= limit:
        return text
    tail = limit // 4
    mark = f"[… {len(text) - limit:,} characters left out by evalrunner …]"
    return f"{text[: limit - tail]} {mark} {text[len(text) - tail :]}"


def _given(**parts: Any) -> dict[str, Any]:
    return {label: value for label, value in parts.items() if value is not None}
