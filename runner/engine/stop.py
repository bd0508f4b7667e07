"""Stopping a run early, without throwing away answers that are already being paid for."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import anyio

from runner.core.reply import CallStats


@dataclass(slots=True, eq=False)
class WorkerScope:
    """One worker. `call_stats` is that of its attempt in hand."""

    scope: anyio.CancelScope
    call_stats: CallStats | None = None


class StopSignal:
    def __init__(self) -> None:
        self.status: Literal["interrupted", "cancelled"] | None = None
        self.reason: str | None = None
        self._worker_scopes: set[WorkerScope] = set()

    def request(
        self, status: Literal["interrupted", "cancelled"], reason: str | None = None, *, grace: float = math.inf
    ) -> None:
        """Begin no new work. Work that an agent has taken on gets `grace` seconds, and the rest ends now.

        A `reason` says that the run stopped itself; a person's request has none, and outranks it.
        """
        if self.status is None or reason is None:
            self.status, self.reason = status, reason
        deadline = anyio.current_time() + grace
        for worker_scope in self._worker_scopes:
            if worker_scope.call_stats and worker_scope.call_stats.engaged:
                worker_scope.scope.deadline = min(worker_scope.scope.deadline, deadline)
            else:
                worker_scope.scope.cancel()

    @contextmanager
    def worker_scope(self) -> Iterator[WorkerScope]:
        with anyio.CancelScope() as scope:
            worker_scope = WorkerScope(scope)
            self._worker_scopes.add(worker_scope)
            try:
                yield worker_scope
            finally:
                self._worker_scopes.remove(worker_scope)
