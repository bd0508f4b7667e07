"""Keeps plain functions within `concurrency`. A thread cannot be stopped, so it counts even after its deadline."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from time import perf_counter
from typing import Any
from weakref import WeakKeyDictionary

from runner.core.errors import FatalTargetError
from runner.core.reply import CallStats
from runner.loading.usercode import Function
from runner.net.limiter import Limiter

EXTRA_WAIT = 10  # seconds, beyond one more timeout, for an overdue thread to return

_by_limiter: WeakKeyDictionary[Limiter, "ThreadSlots"] = WeakKeyDictionary()


class ThreadSlot:
    """The right to have one thread running."""

    def __init__(self) -> None:
        self.ended: asyncio.Future[None] | None = None  # of the latest thread

    @property
    def is_running(self) -> bool:
        return self.ended is not None and not self.ended.done()

    def watched(self, function: Function) -> Function:
        """Wrap a function that is about to be called once, in a thread."""
        loop = asyncio.get_running_loop()
        ended = self.ended = loop.create_future()

        def call(*arguments: Any) -> Any:
            try:
                return function(*arguments)
            finally:
                with suppress(RuntimeError):  # the run is over, and its loop has closed
                    loop.call_soon_threadsafe(ended.set_result, None)

        return call


class ThreadSlots:
    def __init__(self, size: int) -> None:
        self._size = size
        self._free = asyncio.Semaphore(size)
        self._overdue = 0

    @staticmethod
    def of(limiter: Limiter) -> "ThreadSlots":
        """Targets that share a limit share its slots."""
        return _by_limiter.setdefault(limiter, ThreadSlots(limiter.limits.concurrency))

    @asynccontextmanager
    async def slot(self, call_seconds: float, call_stats: CallStats) -> AsyncIterator[ThreadSlot]:
        started = perf_counter()
        await self._acquire(call_seconds + EXTRA_WAIT)
        call_stats.waited_ms += (perf_counter() - started) * 1000
        slot = ThreadSlot()
        try:
            yield slot
        finally:
            if slot.ended and slot.is_running:
                self._overdue += 1
                slot.ended.add_done_callback(self._returned)
            else:
                self._free.release()

    async def _acquire(self, patience: float) -> None:
        while True:
            was_stuck = self._overdue >= self._size
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await self._free.acquire()
                    return
            if was_stuck and self._overdue >= self._size:
                why = "earlier calls outlasted the timeout and have still not returned, so `concurrency` allows no more"
                raise FatalTargetError(why, "timeout")

    def _returned(self, _: object) -> None:
        self._overdue -= 1
        self._free.release()
