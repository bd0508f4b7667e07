"""How late the event loop runs. A reply that has come waits that long to be read, which is not the agent's doing."""

from collections import Counter
from time import perf_counter

import anyio

_BEAT_MS = 10


class LoopLagMonitor:
    def __init__(self) -> None:
        self._beats: Counter[int] = Counter()  # by how many milliseconds late

    async def keep(self) -> None:
        """Until it is cancelled."""
        while True:
            due = perf_counter() + _BEAT_MS / 1000
            await anyio.sleep(_BEAT_MS / 1000)
            self._beats[max(0, round((perf_counter() - due) * 1000))] += 1

    def stall_ms(self) -> int:
        """The p95 over time, not over beats: one long stall is a single beat, yet holds up many requests."""
        spans = {late: (late + _BEAT_MS) * beats for late, beats in self._beats.items()}
        rest = sum(spans.values()) / 20
        for late in sorted(spans, reverse=True):
            if (rest := rest - spans[late]) < 0:
                return late
        return 0
