"""Sends attempts to a cluster's workers in batches."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import anyio
from anyio.abc import TaskGroup
from anyio.lowlevel import checkpoint_if_cancelled

from runner.core.outcome import Outcome, Result
from runner.engine.attempt import Attempt

FILL_WAIT = 0.002  # seconds for which a batch waits to fill
QUICK_MS = 500  # a result should not wait longer than this for the rest of its batch
MAX_BATCHES = 128  # in flight for one target on one worker, where each batch takes a thread


@dataclass(slots=True)
class _Batch:
    attempts: list[Attempt] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    done: anyio.Event = field(default_factory=anyio.Event)


class BatchExecutor:
    """Batches grow while they return quickly and shrink when not, so a slow agent's results arrive one by one."""

    def __init__(
        self,
        send: Callable[[list[Attempt]], Awaitable[list[Result]]],
        slots: anyio.Semaphore,
        workers: int,
        tasks: TaskGroup,
    ) -> None:
        self._send = send
        self._slots = slots
        self._tasks = tasks
        self._largest = math.ceil(slots.value / (2 * workers))  # so that each worker has another batch waiting
        self._size = self._smallest = math.ceil(slots.value / (MAX_BATCHES * workers))
        self._filling: _Batch | None = None

    async def execute(self, attempt: Attempt) -> Result:
        async with self._slots:
            await checkpoint_if_cancelled()  # a slot that came free as the run stopped must not start a request
            if not self._filling or len(self._filling.attempts) >= self._size:
                self._filling = _Batch()
                self._tasks.start_soon(self._dispatch, self._filling)
            batch, index = self._filling, len(self._filling.attempts)
            batch.attempts.append(attempt)
            attempt.call_stats.calls = 1  # from here on it may be paid for, so a run that stops should wait for it
            await batch.done.wait()
            return batch.results[index]

    async def _dispatch(self, batch: _Batch) -> None:
        await anyio.sleep(FILL_WAIT)
        if self._filling is batch:
            self._filling = None
        batch.results = await self._send(batch.attempts)
        batch.done.set()
        quick = _is_quick([result.outcome for result in batch.results])
        self._size = min(self._size + 1, self._largest) if quick else max(self._size // 2, self._smallest)


def _is_quick(outcomes: list[Outcome]) -> bool:
    """Use the worker's clock, because time spent in a busy scheduler's queue should not shrink the batches."""
    asked = [outcome for outcome in outcomes if not outcome.reused]
    ends = [outcome.finished_at for outcome in asked]
    asking = ((outcome.duration_ms or 0) + outcome.waited_ms for outcome in asked)
    return not asked or max(*asking, max(ends) - min(ends)) < QUICK_MS
