"""Threads that the process does not wait for when it exits, as it would for anyio's or for an executor's."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
Inbox = SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None]


class DaemonThreads:
    """A call gets an idle thread or a new one, so a driver that never returns holds up no other call."""

    def __init__(self) -> None:
        self._idle: list[Inbox] = []

    async def run(self, work: Callable[[], T]) -> T:
        """If the caller is cancelled, the work goes on and its result is dropped."""
        if self._idle:
            inbox = self._idle.pop()
        else:
            inbox = SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), name="warehouse", daemon=True).start()
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        inbox.put((work, future))
        return await future

    def close(self) -> None:
        while self._idle:
            self._idle.pop().put(None)

    def _serve(self, inbox: Inbox) -> None:
        while job := inbox.get():
            self._do(*job, inbox)
            del job  # an idle thread must not keep the last result alive

    def _do(self, work: Callable[[], T], future: asyncio.Future[T], inbox: Inbox) -> None:
        try:
            outcome: tuple[Callable[[Any], None], Any] = future.set_result, work()
        except BaseException as error:
            outcome = future.set_exception, error
        self._idle.append(inbox)
        with suppress(RuntimeError):  # the run is over, and its loop has closed
            future.get_loop().call_soon_threadsafe(_unless_cancelled, future, *outcome)


def _unless_cancelled(future: asyncio.Future[Any], settle: Callable[[Any], None], value: Any) -> None:
    if not future.cancelled():
        settle(value)
