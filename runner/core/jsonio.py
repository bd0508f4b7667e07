"""JSON that keeps values exact. A rounded 20-digit id would change a verdict."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import orjson
import pydantic_core

from runner.core.offload import LARGE_BYTES, is_large

_SLICE = 500  # items of a long list that are written at a time
_LONE_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)


def loads(data: bytes | str) -> Any:
    """Raise ValueError if it is not JSON. Integers of any size stay exact, and NaN is read."""
    try:
        return pydantic_core.from_json(data)
    except ValueError:  # JavaScript leaves a lone surrogate when it cuts an emoji in two, and JSON allows that
        raw = data.encode() if isinstance(data, str) else data
        return pydantic_core.from_json(_without_lone_surrogates(raw))


def consume(data: bytearray) -> Any:
    """`loads` for a large document in a thread. It empties `data` to save memory, and reads NaN as null."""
    text = (_without_lone_surrogates(data) if b"\\ud" in data or b"\\uD" in data else data).decode()
    data.clear()
    try:
        return _INTERRUPTIBLE.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def loads_in_thread(text: str) -> Any:
    """`loads` for code that runs in a thread when its text is large."""
    return consume(bytearray(text, "utf-8", "replace")) if len(text) > LARGE_BYTES else loads(text)


def without_constants(document: bytes) -> bytes:
    """Strict JSON, in which NaN is null and Infinity is text, as in a reply. A strict document stays byte for byte."""
    try:
        pydantic_core.from_json(document, allow_inf_nan=False)
    except ValueError:
        return dumps(consume(bytearray(document)))
    return document


def _without_lone_surrogates(data: bytes | bytearray) -> bytes:
    return _LONE_SURROGATE.sub(lambda found: found[1] or rb"\ufffd", data)


# A parser in C holds the interpreter lock until it ends. Each call of these hooks lets the event loop take a turn.
_INTERRUPTIBLE = json.JSONDecoder(
    object_hook=lambda mapping: mapping,
    parse_float=lambda text: float(text),
    parse_int=lambda text: int(text),
    parse_constant=lambda text: None if text == "NaN" else text,
)


def dumps(value: Any, *, indent: bool = False) -> bytes:
    """Write any value. Decimals, dates and whatever else JSON lacks become text; NaN becomes null."""
    try:
        return orjson.dumps(value, str, orjson.OPT_NON_STR_KEYS | (orjson.OPT_INDENT_2 if indent else 0))
    except orjson.JSONEncodeError:  # orjson stops at 64-bit integers
        return pydantic_core.to_json(value, indent=2 if indent else None, inf_nan_mode="null", fallback=str)


def pieces(value: Any, dump: Callable[[Any], bytes] = dumps) -> Iterator[bytes]:
    """The JSON of `dump` in small pieces, so that a large value is never held twice and other threads can run."""
    if hasattr(type(value), "__dataclass_fields__") and is_large(value):
        value = {name: getattr(value, name) for name in value.__dataclass_fields__}
    if not (isinstance(value, dict | list | tuple) and is_large(value)):
        yield dump(value)
    elif isinstance(value, dict):
        for number, (key, item) in enumerate(value.items()):
            yield (b"," if number else b"{") + dump(str(key)) + b":"
            yield from pieces(item, dump)
        yield b"}"
    else:
        size = _SLICE if len(value) > _SLICE else 1
        for start in range(0, len(value), size):
            yield b"," if start else b"["
            yield from pieces(value[start], dump) if size == 1 else [dump(value[start : start + size])[1:-1]]
        yield b"]"
