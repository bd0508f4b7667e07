"""Measures how late the event loop runs. That lag delays the reading of replies, and is not the agent's latency."""

import asyncio
from bisect import bisect
from collections import Counter, deque
from time import perf_counter
from typing import NamedTuple

import anyio

_TICK_MS = 10
_JITTER_MS = 5  # a timer may be this late on an idle loop
_MOST_STALLS = 50_000  # over twelve minutes of them, even end to end


class LoopLagMonitor:
    def __init__(self) -> None:
        self._ticks: Counter[int] = Counter()  # counted by how many milliseconds late they were

    async def sample(self) -> None:
        """Take samples until cancelled."""
        while True:
            due = perf_counter() + _TICK_MS / 1000
            await anyio.sleep(_TICK_MS / 1000)
            self._ticks[max(0, round((perf_counter() - due) * 1000))] += 1

    def stall_ms(self) -> int:
        """The p95 of the lag, weighted by time, because one long stall is a single tick but delays many requests."""
        spans = {late: (late + _TICK_MS) * ticks for late, ticks in self._ticks.items()}
        rest = sum(spans.values()) / 20
        for late in sorted(spans, reverse=True):
            if (rest := rest - spans[late]) < 0:
                return late
        return 0


class _Stall(NamedTuple):
    start: float
    end: float
    before: float  # the seconds of all earlier stalls


class StallClock:
    """Records when the loop was held up. The stalls during an attempt bound our share of its latency."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._stalls: deque[_Stall] = deque(maxlen=_MOST_STALLS)
        self._total = 0.0  # seconds, up to the last tick
        self._ticked_at = perf_counter()
        self._timer = self._loop.call_later(_TICK_MS / 1000, self._tick)

    def between(self, start: float, end: float) -> float:
        """The milliseconds of stalls between two readings of `perf_counter`."""
        self._note_stall(perf_counter())
        return (self._total_at(end) - self._total_at(start)) * 1000

    def close(self) -> None:
        self._timer.cancel()

    def _total_at(self, moment: float) -> float:
        if not self._stalls:
            return 0
        stall = self._stalls[max(0, bisect(self._stalls, (moment,)) - 1)]
        return stall.before + max(0, min(moment, stall.end) - stall.start)

    def _note_stall(self, now: float) -> None:
        """A stall may have begun at any time since the last tick, so the whole gap counts."""
        if (now - self._ticked_at) * 1000 > _TICK_MS + _JITTER_MS:
            if self._stalls and self._stalls[-1].start == self._ticked_at:  # it is still going on
                self._stalls.pop()
            self._stalls.append(_Stall(self._ticked_at, now, self._total))

    def _tick(self) -> None:
        self._note_stall(now := perf_counter())
        self._total, self._ticked_at = self._total_at(now), now
        self._timer = self._loop.call_later(_TICK_MS / 1000, self._tick)
