"""Stopping a run early, without throwing away answers that are already being paid for."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import anyio

from runner.core.reply import Meter


@dataclass(slots=True, eq=False)
class Seat:
    """One worker. `meter` is that of its attempt in hand."""

    scope: anyio.CancelScope
    meter: Meter | None = None


class Stop:
    def __init__(self) -> None:
        self.status: Literal["interrupted", "cancelled"] | None = None
        self.reason: str | None = None
        self._seats: set[Seat] = set()

    def request(
        self, status: Literal["interrupted", "cancelled"], reason: str | None = None, *, grace: float = math.inf
    ) -> None:
        """Begin no new work. Work that an agent has taken on gets `grace` seconds, and the rest ends now.

        A `reason` says that the run stopped itself; a person's request has none, and outranks it.
        """
        if self.status is None or reason is None:
            self.status, self.reason = status, reason
        deadline = anyio.current_time() + grace
        for seat in self._seats:
            if seat.meter and seat.meter.engaged:
                seat.scope.deadline = min(seat.scope.deadline, deadline)
            else:
                seat.scope.cancel()

    @contextmanager
    def seat(self) -> Iterator[Seat]:
        with anyio.CancelScope() as scope:
            seat = Seat(scope)
            self._seats.add(seat)
            try:
                yield seat
            finally:
                self._seats.remove(seat)
