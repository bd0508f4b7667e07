"""When the next request may go: limits on concurrency, requests and tokens, declared or learned."""

import asyncio
import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from time import perf_counter

from anyio.lowlevel import checkpoint_if_cancelled

from runner.core.config import Limits
from runner.net.adaptive import AdaptiveLimit
from runner.net.headers import Allowance

_HEADROOM = 0.96  # the share of a declared limit to use, since evenly sent requests can arrive in bunches
_CATCH_UP = 0.01  # seconds of timer delay that later requests may make up
# A run opens with this many requests and allows more at every tick, so that a quick refusal comes before all are out.
_OPENING, _OPENING_GROWTH, _OPENING_TICK = 32, 1.03, 0.001
_LONGEST_RESET = 60  # an allowance for a longer time is a quota, and not worth waiting for


@dataclass(slots=True, eq=False)
class WaitQueue:
    """One target's or judge's queue at a limiter that others may share."""

    in_flight: int = 0
    served_at: float = -math.inf
    waiting: deque[tuple[asyncio.Future["Permit"], float]] = field(default_factory=deque)


@dataclass(slots=True)
class Permit:
    """A permit to send one request."""

    queue: WaitQueue
    at: float
    estimate: float  # the caller's estimate of the tokens
    reserved: float
    requests_so_far: float
    tokens_so_far: float


class _Pacer:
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
        self._adaptive_limit = AdaptiveLimit()
        self._requests = _Pacer(limits.requests_per_minute)
        self._tokens = _Pacer(limits.tokens_per_minute)
        self._correction = 0.0  # by how many tokens recent calls exceeded their estimates
        self._in_flight = 0
        self._queued: list[WaitQueue] = []
        self._timer: asyncio.TimerHandle | None = None
        self._opening: float = _OPENING if adaptive else math.inf
        self._widening = False

    async def acquire(self, queue: WaitQueue, tokens: float = 0, *, again: bool = False) -> Permit:
        """Wait for a turn. A call that is tried `again` has queued already, and goes first."""
        now = perf_counter()
        if not self._queued and self._in_flight < self._concurrency(now) and self._ready_at(tokens) <= now:
            return self._admit(queue, tokens, now)
        turn: asyncio.Future[Permit] = asyncio.get_running_loop().create_future()
        if queue not in self._queued:
            self._queued.append(queue)
        queue.waiting.insert(0 if again else len(queue.waiting), (turn, tokens))
        self._admit_waiting()
        try:
            permit = await turn
            await checkpoint_if_cancelled()  # a turn that came as the run stopped must not start a request
            return permit
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled() and not turn.exception():
                self.release(turn.result())
            raise

    def release(self, permit: Permit) -> None:
        self._in_flight -= 1
        permit.queue.in_flight -= 1
        if self._queued:
            self._admit_waiting()

    def settle(self, permit: Permit, tokens: float) -> None:
        """Replace the tokens that were reserved by those really used."""
        self._tokens.spend(tokens - permit.reserved, perf_counter())
        if tokens:
            self._correction = (self._correction + tokens - permit.estimate) / 2

    def refused(self, permit: Permit, wait: float | None, times: int) -> None:
        """Record that a call has been rate-limited `times` times, and told to `wait`. Call before `release`."""
        self.settle(permit, 0)
        self._adaptive_limit.refused(perf_counter(), permit.at, self._in_flight, wait, often=times >= 5)

    def overloaded(self, permit: Permit, times: int) -> None:
        """Record that the server has been too busy for a call `times` times. Call before `release`."""
        self._adaptive_limit.overloaded(perf_counter(), permit.at, self._in_flight, often=times >= 3)

    def observe(self, permit: Permit, allowances: Iterable[Allowance]) -> None:
        """Keep within what a response's headers say is left. Requests sent since that one have used some of it."""
        for unit, remaining, reset in allowances:
            if self.adaptive and reset <= _LONGEST_RESET:
                if unit == "requests":
                    self._requests.allow(permit.requests_so_far + remaining, perf_counter() + reset)
                else:
                    self._tokens.allow(permit.tokens_so_far + remaining, perf_counter() + reset)

    def fail_waiting(self, queue: WaitQueue, error: Exception) -> None:
        """Raise the error in every call that waits in the queue."""
        for turn, _ in queue.waiting:
            if not turn.done():
                turn.set_exception(error)
        self._admit_waiting()

    def _concurrency(self, now: float) -> float:
        return min(self.limits.concurrency, self._opening, self._adaptive_limit.concurrency(now))

    def _widen(self) -> None:
        """It grows by ticks and not by the clock, since a busy event loop has not yet read the refusals that came."""
        self._widening = False
        self._opening *= _OPENING_GROWTH
        self._admit_waiting()

    def _ready_at(self, tokens: float) -> float:
        return max(self._adaptive_limit.paused_until, self._requests.ready_at(1), self._tokens.ready_at(tokens))

    def _admit(self, queue: WaitQueue, tokens: float, now: float) -> Permit:
        reserved = max(0, tokens + self._correction)
        self._requests.spend(1, now, self._adaptive_limit.rate(now))
        self._adaptive_limit.sent(now)
        self._tokens.spend(reserved, now)
        self._in_flight += 1
        queue.in_flight += 1
        queue.served_at = now
        return Permit(queue, now, tokens, reserved, self._requests.spent, self._tokens.spent)

    def _admit_waiting(self) -> None:
        """Admit every call that may start now, and set a timer if the next one only has to wait for the clock."""
        if self._timer:
            self._timer.cancel()
        while self._queued:
            now = perf_counter()
            queue = self._next_queue(now)
            turn, tokens = queue.waiting[0]
            if not turn.done():
                if self._in_flight >= self._concurrency(now):
                    if self._in_flight >= self._opening and not self._widening:
                        self._widening = True
                        turn.get_loop().call_later(_OPENING_TICK, self._widen)
                    return
                if (wait := self._ready_at(tokens) - now) > 0:
                    self._timer = turn.get_loop().call_later(max(wait, 0.001), self._admit_waiting)
                    return
                turn.set_result(self._admit(queue, tokens, now))
            queue.waiting.popleft()
            if not queue.waiting:
                self._queued.remove(queue)

    def _next_queue(self, now: float) -> WaitQueue:
        """Queues take turns. One that has its share of the slots goes last, or a slow target would take them all."""
        share = self._concurrency(now) / len(self._queued)
        return min(self._queued, key=lambda queue: (queue.in_flight >= share, queue.served_at))
