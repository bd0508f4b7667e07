"""Live counts of a run, for whoever is watching."""

from collections import Counter
from dataclasses import dataclass, field

from runner.core.outcome import Result

JUDGING = "judging"


@dataclass(slots=True)
class Progress:
    """One target's attempts, by status or JUDGING. Those of --confirm are not planned, and are not counted."""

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
