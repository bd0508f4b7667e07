"""Live counts of a run's attempts, and the barrier that uses them to keep the targets in step."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import anyio

from runner.core.outcome import Result

JUDGING = "judging"


@dataclass(slots=True)
class Progress:
    """Counts one target's attempts by status, or as JUDGING. The extra attempts of --confirm are left out."""

    planned: int
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def answered(self) -> int:
        return self.counts.total()

    def add(self, result: Result, *, judged: bool = False) -> None:
        if not result.outcome.confirming:
            self.counts[JUDGING if result.awaits_judge else result.outcome.status] += 1
            if judged:
                self.counts[JUDGING] -= 1


class TargetBarrier:
    """Keeps targets and judges in step, so that a run stopped by its budget has the same cases on every target."""

    def __init__(self, progress: Mapping[str, Progress], lead: Mapping[str, int]) -> None:
        self._progress = progress
        self._lead = lead
        self._begun = {target: each.answered for target, each in progress.items()}
        self._skipped = dict.fromkeys(progress, 0)
        self._locks = {target: anyio.Lock(fast_acquire=True) for target in progress}
        self._changed = anyio.Event()

    async def begin(self, target: str) -> None:
        async with self._locks[target]:  # so that a result wakes one worker for each target, and not all
            while self._is_ahead(target):
                await self._changed.wait()
            self._begun[target] += 1

    def skip(self, target: str) -> None:
        """Count a case that is not planned for this target as done, so that the target does not fall behind."""
        self._skipped[target] += 1
        self.notify()

    def notify(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    def _is_ahead(self, target: str) -> bool:
        done = min(each.answered - each.counts[JUDGING] + self._skipped[name] for name, each in self._progress.items())
        return self._begun[target] - done >= 2 * self._lead[target]
