"""JSON that keeps values exact. A rounded 20-digit id would change a verdict."""

import re
from typing import Any

import orjson
import pydantic_core

_LONE_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)


def loads(data: bytes | str) -> Any:
    """Raise ValueError if it is not JSON. Integers of any size stay exact, and NaN is read."""
    try:
        return pydantic_core.from_json(data)
    except ValueError:  # JavaScript leaves a lone surrogate when it cuts an emoji in two, and JSON allows that
        raw = data.encode() if isinstance(data, str) else data
        return pydantic_core.from_json(_LONE_SURROGATE.sub(lambda found: found[1] or rb"\ufffd", raw))


def dumps(value: Any, *, indent: bool = False) -> bytes:
    """Write any value. Decimals, dates and whatever else JSON lacks become text; NaN becomes null."""
    try:
        return orjson.dumps(value, str, orjson.OPT_NON_STR_KEYS | (orjson.OPT_INDENT_2 if indent else 0))
    except orjson.JSONEncodeError:  # orjson stops at 64-bit integers
        return pydantic_core.to_json(value, indent=2 if indent else None, inf_nan_mode="null", fallback=str)
