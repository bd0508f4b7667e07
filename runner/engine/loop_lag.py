"""Measures how late the event loop runs. That lag delays the reading of replies, and is not the agent's latency."""

from collections import Counter
from time import perf_counter

import anyio

_TICK_MS = 10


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
