"""Stopping a run early, without throwing away answers that are already being paid for."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import anyio

from runner.core.reply import CallStats


@dataclass(slots=True, eq=False)
class WorkerScope:
    """One worker's cancel scope, and the call statistics of the attempt that it is working on."""

    scope: anyio.CancelScope
    call_stats: CallStats | None = None


class StopSignal:
    def __init__(self) -> None:
        self.status: Literal["interrupted", "cancelled"] | None = None
        self.reason: str | None = None
        self.deadline = math.inf  # for the requests in flight, on the event loop's clock
        self._workers: set[WorkerScope] = set()

    def request(
        self, status: Literal["interrupted", "cancelled"], reason: str | None = None, *, grace: float = math.inf
    ) -> None:
        """Start no new work. Requests that an agent is working on get `grace` seconds, and the rest end now.

        `reason` is given when the run stops itself. A user's request has none, and takes precedence.
        """
        if self.status is None or reason is None:
            self.status, self.reason = status, reason
        now = asyncio.get_running_loop().time()  # anyio.current_time needs a task, and a callback has none
        self.deadline = min(self.deadline, now + grace)
        for worker in self._workers:
            if worker.call_stats and worker.call_stats.engaged:
                worker.scope.deadline = min(worker.scope.deadline, self.deadline)
            else:
                worker.scope.cancel()

    @contextmanager
    def worker_scope(self) -> Iterator[WorkerScope]:
        with anyio.CancelScope() as scope:
            worker = WorkerScope(scope)
            self._workers.add(worker)
            try:
                yield worker
            finally:
                self._workers.remove(worker)
