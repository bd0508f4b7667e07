"""Keeps work on large values off the event loop, which times the agents."""

from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

from anyio import CapacityLimiter, to_thread
from anyio.lowlevel import RunVar

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

LARGE_BYTES = 2**16  # about a millisecond of work
_ITEM_BYTES = 16  # about what one item takes as JSON
_SCALARS = frozenset({type(None), bool, int, float})
_one_thread = RunVar[CapacityLimiter]("offload")


async def offload(function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Call it in a thread, one call at a time. More threads would be no faster, and would starve the loop."""
    limiter = _one_thread.get(None)
    if limiter is None:
        _one_thread.set(limiter := CapacityLimiter(1))
    return await to_thread.run_sync(function, *arguments, limiter=limiter, abandon_on_cancel=True)


async def run_sized(value: Any, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Offload the call if `value` is large. Otherwise make it here, which costs far less than a thread."""
    return await offload(function, *arguments) if is_large(value) else function(*arguments)


def is_large(value: Any) -> bool:
    """Whether it is roughly over LARGE_BYTES as JSON. It stops at that size, so it is quick even on a cycle."""
    room, pending = LARGE_BYTES, [(value,)]
    while pending:
        for item in pending.pop():
            if type(item) in _SCALARS:
                continue
            if isinstance(item, str | bytes):
                room -= len(item)
            elif isinstance(item, dict | list | tuple):
                room -= _ITEM_BYTES * len(item)
                pending.append(item.values() if isinstance(item, dict) else item)  # type: ignore[arg-type]
            elif fields := getattr(type(item), "__dataclass_fields__", None):
                room -= _ITEM_BYTES
                pending.append([getattr(item, name, None) for name in fields])  # type: ignore[arg-type]
            if room < 0:
                return True
    return False
