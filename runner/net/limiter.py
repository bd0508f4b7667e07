"""When the next request may go: limits on concurrency, requests and tokens, declared or learned."""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from time import perf_counter

from anyio.lowlevel import checkpoint_if_cancelled

from runner.core.config.common import Limits
from runner.core.reply import Meter
from runner.net.headers import Allowance
from runner.net.learner import Learner

_HEADROOM = 0.96  # of a declared limit: the network bunches requests that left evenly
_CATCH_UP = 0.01  # seconds by which a late timer may be made up for
_LONGEST_RESET = 60  # an allowance for a longer time is a quota, and not worth waiting for


@dataclass(slots=True, eq=False)
class Lane:
    """One target's or judge's queue at a limiter that others may share."""

    in_flight: int = 0
    served_at: float = -math.inf
    waiting: deque[tuple[asyncio.Future["Ticket"], float]] = field(default_factory=deque)


@dataclass(slots=True)
class Ticket:
    """Leave to send one request."""

    lane: Lane
    at: float
    estimate: float  # of tokens, by the caller
    reserved: float
    requests_so_far: float
    tokens_so_far: float


class _Pace:
    """Spaces out requests or tokens evenly, and within what the server last said was left."""

    def __init__(self, per_minute: float | None) -> None:
        self.rate = _HEADROOM * per_minute / 60 if per_minute else math.inf
        self.spent = 0.0
        self._free_at = -math.inf
        self._allowed = math.inf
        self._reset_at = -math.inf

    def ready_at(self, amount: float) -> float:
        return max(self._free_at, self._reset_at) if self.spent + amount > self._allowed else self._free_at

    def spend(self, amount: float, now: float, at_most: float = math.inf) -> None:
        """A negative amount is a refund."""
        self.spent += amount
        self._free_at = max(self._free_at, now - _CATCH_UP) + amount / min(self.rate, at_most)

    def allow(self, total: float, until: float) -> None:
        self._allowed, self._reset_at = total, until


class Limiter:
    """One for each target or judge, or one shared by name. Without `adaptive`, nothing is learned or retried."""

    def __init__(self, limits: Limits, *, adaptive: bool = True) -> None:
        self.limits = limits
        self.adaptive = adaptive
        self._learner = Learner()
        self._requests = _Pace(limits.requests_per_minute)
        self._tokens = _Pace(limits.tokens_per_minute)
        self._correction = 0.0  # by how many tokens recent calls outran their estimates
        self._in_flight = 0
        self._queued: list[Lane] = []
        self._common_lane = Lane()
        self._timer: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def slot(self, meter: Meter, lane: Lane | None = None) -> AsyncIterator[None]:
        """For a call that does not go through `Client`: wait for a turn, and count the call."""
        start = perf_counter()
        ticket = await self.acquire(lane or self._common_lane)
        meter.waited_ms += (ticket.at - start) * 1000
        meter.calls += 1
        try:
            yield
        finally:
            self.release(ticket)

    async def acquire(self, lane: Lane, tokens: float = 0, *, again: bool = False) -> Ticket:
        """Wait for a turn. A call that is tried `again` has queued already, and goes first."""
        now = perf_counter()
        if not self._queued and self._in_flight < self._width(now) and self._ready_at(tokens) <= now:
            return self._admit(lane, tokens, now)
        turn: asyncio.Future[Ticket] = asyncio.get_running_loop().create_future()
        if lane not in self._queued:
            self._queued.append(lane)
        lane.waiting.insert(0 if again else len(lane.waiting), (turn, tokens))
        self._serve()
        try:
            ticket = await turn
            await checkpoint_if_cancelled()  # a turn that came as the run stopped must not start a request
            return ticket
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled() and not turn.exception():
                self.release(turn.result())
            raise

    def release(self, ticket: Ticket) -> None:
        self._in_flight -= 1
        ticket.lane.in_flight -= 1
        if self._queued:
            self._serve()

    def settle(self, ticket: Ticket, tokens: float) -> None:
        """Replace the tokens that were reserved by those really used."""
        self._tokens.spend(tokens - ticket.reserved, perf_counter())
        if tokens:
            self._correction = (self._correction + tokens - ticket.estimate) / 2

    def refused(self, ticket: Ticket, wait: float | None, times: int) -> None:
        """A call has met a rate limit so many times, and perhaps was told how long to wait. Comes before `release`."""
        self.settle(ticket, 0)
        self._learner.refused(perf_counter(), ticket.at, self._in_flight, wait, often=times >= 5)

    def overloaded(self, ticket: Ticket, times: int) -> None:
        """The server has been too busy for a call so many times. Comes before `release`."""
        self._learner.overloaded(perf_counter(), ticket.at, self._in_flight, often=times >= 3)

    def observe(self, ticket: Ticket, allowances: Iterable[Allowance]) -> None:
        """Keep within what a response's headers say is left. Requests sent since that one have used some of it."""
        for unit, remaining, reset in allowances:
            if self.adaptive and reset <= _LONGEST_RESET:
                if unit == "requests":
                    self._requests.allow(ticket.requests_so_far + remaining, perf_counter() + reset)
                else:
                    self._tokens.allow(ticket.tokens_so_far + remaining, perf_counter() + reset)

    def dismiss(self, lane: Lane, error: Exception) -> None:
        """Raise an error in all who wait in a lane."""
        for turn, _ in lane.waiting:
            if not turn.done():
                turn.set_exception(error)
        self._serve()

    def _width(self, now: float) -> float:
        return min(self.limits.concurrency, self._learner.width(now))

    def _ready_at(self, tokens: float) -> float:
        return max(self._learner.paused_until, self._requests.ready_at(1), self._tokens.ready_at(tokens))

    def _admit(self, lane: Lane, tokens: float, now: float) -> Ticket:
        reserved = max(0, tokens + self._correction)
        self._requests.spend(1, now, self._learner.rate(now))
        self._learner.sent(now)
        self._tokens.spend(reserved, now)
        self._in_flight += 1
        lane.in_flight += 1
        lane.served_at = now
        return Ticket(lane, now, tokens, reserved, self._requests.spent, self._tokens.spent)

    def _serve(self) -> None:
        """Admit all who may go now, and set a timer if only time holds back the next."""
        if self._timer:
            self._timer.cancel()
        while self._queued:
            now = perf_counter()
            lane = self._next_lane(now)
            turn, tokens = lane.waiting[0]
            if not turn.done():
                if self._in_flight >= self._width(now):
                    return
                if (wait := self._ready_at(tokens) - now) > 0:
                    self._timer = turn.get_loop().call_later(max(wait, 0.001), self._serve)
                    return
                turn.set_result(self._admit(lane, tokens, now))
            lane.waiting.popleft()
            if not lane.waiting:
                self._queued.remove(lane)

    def _next_lane(self, now: float) -> Lane:
        """Lanes take turns, but one that holds its share of the slots goes last: a slow target would gather all."""
        share = self._width(now) / len(self._queued)
        return min(self._queued, key=lambda lane: (lane.in_flight >= share, lane.served_at))
