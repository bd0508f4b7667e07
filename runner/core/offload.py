"""Keeps work on large values off the event loop, which times the agents."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from functools import cache
from operator import attrgetter
from typing import Any, TypeVar, TypeVarTuple

from anyio import CapacityLimiter, Semaphore, to_thread
from anyio.lowlevel import RunVar

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

LARGE_BYTES = 2**16  # about a millisecond of work
HUGE_BYTES = 2**22
HUGE_AT_ONCE = 2  # replies that may be held parsed, which takes several times their size
_ITEM_BYTES = 16  # about what one item takes as JSON
_SCALARS = frozenset({type(None), bool, int, float})
_CONTAINERS = (dict, list, tuple)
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
    room, items = LARGE_BYTES, [value]
    for item in items:  # it grows as containers are opened
        kind: type = type(item)
        if kind in _SCALARS:
            continue
        if kind is str:
            room -= len(item)
        elif isinstance(item, _CONTAINERS):
            room -= _ITEM_BYTES * len(item)
            if room >= 0:
                items += item.values() if isinstance(item, dict) else item
        elif fields_of := _field_getter(kind):
            room -= _ITEM_BYTES
            items += fields_of(item)
        if room < 0:
            return True
    return False


@cache
def _field_getter(kind: type) -> Callable[[Any], tuple[Any, ...]] | None:
    """Only our own dataclasses are opened. A user's becomes text."""
    is_ours = is_dataclass(kind) and kind.__module__.startswith("runner.core.")
    return attrgetter(*(each.name for each in fields(kind))) if is_ours else None


class ReplySlot:
    """A worker's `with` block for one attempt. A huge reply waits as bytes until it can have one of the `slots`."""

    def __init__(self, slots: Semaphore) -> None:
        self._slots = slots
        self._held = False

    def __enter__(self) -> None:
        _slot.set(self)

    def __exit__(self, *_: object) -> None:
        if self._held:
            self._held = False
            self._slots.release()

    @staticmethod
    async def admit(size: int) -> None:
        """Call this before parsing a reply of `size` bytes. Outside a worker it does nothing."""
        if size > HUGE_BYTES and (slot := _slot.get(None)) and not slot._held:
            await slot._slots.acquire()
            slot._held = True


_slot = ContextVar[ReplySlot]("reply_slot")
