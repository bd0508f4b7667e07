"""Makes a reply exactly the value that the store gives back, so that it scores the same live and afterwards."""

import math
from collections.abc import Mapping
from dataclasses import replace
from enum import Enum
from typing import Any

from runner.core.errors import Fault
from runner.core.reply import Reply, Step
from runner.core.thinking import without_thinking
from runner.warehouse.table import plain

MAX_DEPTH = 100  # JSON parsers stop at about 200, and the store and an export each add a few levels
_MAX_DIGITS = 1000
_TOO_LONG = 10**_MAX_DIGITS
_LOWEST, _HIGHEST = -1e308, 1e308
_ONLY_TEXT = frozenset({str})
_FRAME_NULLS = ("NAType", "NaTType")  # pandas has these besides NaN
_VALUES = ("answer", "rows", "sql", "refusal", "intent", "chart", "model", "failure", "sql_error")


def normalized(reply: Reply) -> Reply:
    """Return the reply itself if it is JSON already, as most are. Raise `Fault` if it cannot be stored."""
    changes = {name: to_json(value) for name in _VALUES if (value := getattr(reply, name)) and not _is_json(value)}
    for name in ("answer", "refusal", "sql"):
        text = changes.get(name, getattr(reply, name))
        if isinstance(text, str) and (said := without_thinking(text)) is not text:
            changes[name] = said
    steps = [[step.tool, step.input, step.output, step.error] for step in reply.steps]
    if steps and not _is_json(steps, -1):
        changes["steps"] = tuple(Step(*map(to_json, step)) for step in steps)
    if reply.usage and not (0 <= reply.usage.input_tokens < 2**40 and 0 <= reply.usage.output_tokens < 2**40):
        raise Fault("the reply's usage is not a count of tokens")
    return replace(reply, **changes) if changes else reply


def to_json(value: Any, depth: int = 1) -> Any:
    """A copy that holds only JSON's own types. NaN and a data frame's other missing values become null."""
    if isinstance(value, Mapping | list | tuple):
        if depth > MAX_DEPTH:
            raise Fault(f"the reply is nested more than {MAX_DEPTH} levels deep, or refers to itself")
        if isinstance(value, Mapping):
            return {_text(key if isinstance(key, str) else str(key)): to_json(value[key], depth + 1) for key in value}
        return [to_json(item, depth + 1) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, int):
        if abs(value) >= _TOO_LONG:
            raise Fault(f"the reply has a number of more than {_MAX_DIGITS:,} digits")
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    return to_json(_converted(value), depth)


def _converted(value: Any) -> Any:
    if type(value).__name__ in _FRAME_NULLS:
        return None
    if isinstance(value, Enum):
        return value.value
    if hasattr(value, "tolist") and not isinstance(value, memoryview):  # NumPy's numbers and arrays
        if (kind := getattr(getattr(value, "dtype", None), "kind", None)) in ("M", "m"):
            value = value.astype(f"{kind}8[us]")  # in nanoseconds, a time would become a plain number
        listed = value.tolist()
        return float(listed) if type(listed) is type(value) else listed  # Python has no long double
    return plain(value)


def _text(text: str) -> str:
    """Replace a lone surrogate, which UTF-8 cannot hold."""
    text = str.__str__(text)  # a subclass, such as an enum's member, is stored as its plain text
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _is_json(value: Any, depth: int = 1) -> bool:
    """This visits every cell of every reply, so the common cells cost no call."""
    if type(value) is dict:
        items = (*value, *value.values())
        if not _ONLY_TEXT.issuperset(map(type, value)):
            return False
    elif type(value) is list:
        items = value  # type: ignore[assignment]
    else:
        return type(value) is str and _text(value) == value
    for item in items:
        kind = type(item)
        if kind is str:
            is_json = item.isascii() or _is_json(item)
        elif kind is int or kind is float:
            is_json = _LOWEST < item < _HIGHEST  # `to_json` decides on any number beyond these
        else:
            is_json = item is None or kind is bool or (depth < MAX_DEPTH and _is_json(item, depth + 1))
        if not is_json:
            return False
    return True
