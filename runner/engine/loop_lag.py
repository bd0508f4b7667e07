"""Measures how late the event loop runs. That lag delays the reading of replies, and is not the agent's latency."""

import asyncio
from collections import Counter
from time import perf_counter

import anyio

_TICK_MS = 10
_JITTER_MS = 5  # a timer may be this late on an idle loop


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


class StallClock:
    """Adds up the time in which the loop was held up. Its growth during an attempt bounds our share of the latency."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._total_ms = 0.0
        self._ticked_at = perf_counter()
        self._timer = self._loop.call_later(_TICK_MS / 1000, self._tick)

    @property
    def total_ms(self) -> float:
        gap_ms = (perf_counter() - self._ticked_at) * 1000  # a stall may have begun at any time since the last tick
        return self._total_ms + (gap_ms if gap_ms > _TICK_MS + _JITTER_MS else 0)

    def close(self) -> None:
        self._timer.cancel()

    def _tick(self) -> None:
        self._total_ms, self._ticked_at = self.total_ms, perf_counter()
        self._timer = self._loop.call_later(_TICK_MS / 1000, self._tick)
