"""The default protocol: a question as plain data, and plain data as a reply."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from runner.core import jsonio
from runner.core.errors import Fault
from runner.core.reply import Ask, Reply, Step, Usage
from runner.core.suite import Row
from runner.core.text import clip


def to_request(ask: Ask, params: Mapping[str, Any] | None) -> dict[str, Any]:
    request: dict[str, Any] = {
        "question": ask.question,
        "history": [{"role": turn.role, "content": turn.content} for turn in ask.history],
        "suite": ask.suite,
        "case": ask.case,
    }
    if ask.turn is not None:
        request["session"] = ask.session
    if ask.cube:
        request["cube"] = ask.cube.model_dump()
    if params:
        request["params"] = params
    if ask.vars:
        request["vars"] = ask.vars
    if ask.as_of:
        request["asOf"] = ask.as_of.isoformat()
    if ask.cellset_digest:
        request["cellsetDigest"] = ask.cellset_digest
    return request


def to_reply(data: object) -> Reply:
    """Raise `Fault` if a field has the wrong shape, or if there is nothing to score. Other fields are ignored."""
    if not isinstance(data, dict):
        raise Fault("the reply is not a JSON object")
    fields = {}
    for name, value in data.items():
        if value is not None and name in _READERS:
            try:
                fields[name] = _READERS[name](_rows_as_objects(value, data.get("columns")) if name == "rows" else value)
            except ValueError as error:
                raise Fault(f'"{name}" should be {error}, not {clip(jsonio.dumps(value).decode(), 60)}') from None
    reply = Reply(**fields, steps_unknown="steps" not in fields)
    if not (reply.answer or reply.rows or reply.sql or reply.refusal or reply.intent or reply.steps):
        nothing = "the reply has no answer, rows, sql, refusal, intent or steps"
        if stated := _error(data.get("error")):  # a reply of a fixed shape has "" and [] beside its error
            raise Fault(f"{nothing}, and its error is: {clip(stated)}")
        # An empty `sql` is how a text-to-SQL agent says that it found no query.
        if reply.answer is None and reply.rows is None and "sql" not in data:
            raise Fault(nothing)
    return reply


def milliseconds(name: str, value: Any) -> float | None:
    if value is not None and not (type(value) in (int, float) and 0 <= value < 1e12):
        raise Fault(f'"{name}" should be a number of milliseconds')
    return None if value is None else float(value)


# Each reader raises ValueError with a description of the value that it expected.


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("text")
    return value


def _answer(value: object) -> str:
    return str(value) if type(value) in (int, float) else _text(value)


def _session(value: object) -> str | None:
    """Anything other than an id is ignored, as an agent may describe its session in a field of this name."""
    return str(value) if value != "" and type(value) in (str, int) else None


def _refusal(value: object) -> str | None:
    return None if value is False else _text(value) or None


def _rows_as_objects(rows: object, columns: object) -> object:
    """Turn rows that came as arrays into objects keyed by their headings."""
    if not (isinstance(rows, list | tuple) and rows and all(isinstance(row, list | tuple) for row in rows)):
        return rows
    if not isinstance(columns, list | tuple) or not all(isinstance(name, str | int) for name in columns):
        raise ValueError('objects, or arrays with their names in "columns"')
    if any(len(row) != len(columns) for row in rows):
        raise ValueError(f'arrays as long as "columns" ({len(columns)})')
    names: dict[str, None] = {}
    for position, name in enumerate(map(str, columns), 1):
        names[f"{name}_{position}" if name in names else name] = None  # a join can give two columns one name
    return [dict(zip(names, row, strict=True)) for row in rows]


def _rows(value: object) -> list[Row]:
    if not isinstance(value, list | tuple) or not all(isinstance(row, dict) for row in value):
        raise ValueError("a list of objects")
    return list(value)


def _steps(value: object) -> tuple[Step, ...]:
    if not isinstance(value, list | tuple) or not all(
        isinstance(step, dict) and isinstance(step.get("tool"), str) for step in value
    ):
        raise ValueError('a list of objects, each with a "tool"')
    return tuple(Step(step["tool"], step.get("input"), step.get("output"), _error(step.get("error"))) for step in value)


def _error(value: object) -> str | None:
    if not value:
        return None
    return value if isinstance(value, str) else jsonio.dumps(value).decode()


def _usage(value: object) -> Usage | None:
    if not isinstance(value, dict):
        raise ValueError("an object")
    counts = {_COUNTS[name]: count for name, count in value.items() if name in _COUNTS and count is not None}
    if not all(type(count) in (int, float) and 0 <= count < 2**40 for count in counts.values()):
        raise ValueError("counts of tokens")
    whole = counts.keys() >= {"input_tokens", "output_tokens"}  # half a usage would be priced as if it were all
    return Usage(**{name: int(count) for name, count in counts.items()}) if whole else None


def _cost(value: object) -> float:
    if not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise ValueError("a number of US dollars")
    return float(value)


_COUNTS = {
    **dict.fromkeys(("inputTokens", "input_tokens", "prompt_tokens"), "input_tokens"),
    **dict.fromkeys(("outputTokens", "output_tokens", "completion_tokens"), "output_tokens"),
    **dict.fromkeys(("cachedTokens", "cached_tokens"), "cached_tokens"),
    **dict.fromkeys(("cacheWriteTokens", "cache_write_tokens"), "cache_write_tokens"),
}
_READERS: dict[str, Callable[[object], Any]] = {
    "intent": _text,
    "answer": _answer,
    "refusal": _refusal,
    "model": _text,
    "session": _session,
    "rows": _rows,
    "sql": _text,
    "chart": _text,
    "steps": _steps,
    "usage": _usage,
    "cost": _cost,
}
