"""Detects when a run's accuracy falls outside the range of the runs before it.

The same cases are asked each time, so the range comes from how much those runs varied, not from one run's interval.
"""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean
from typing import NamedTuple

WINDOW = 14  # runs of history
LEAST_HISTORY = 3
LEAST_CHANGE = 0.01
_QUANTILE = 0.995  # of a 99% prediction interval


class Drift(NamedTuple):
    usual: float
    change: float

    def lasts(self, accuracy: float, drift: "Drift | None") -> bool:
        """Whether a later run is still nearer to the drifted value than to the usual one, and has not reversed."""
        turned = drift is not None and drift.change * self.change < 0
        return not turned and (accuracy - self.usual) / self.change > 0.5


def drifts(accuracies: Sequence[float]) -> list[Drift | None]:
    """For each run, oldest first."""
    return [_drift(accuracies[max(0, at - WINDOW) : at], accuracy) for at, accuracy in enumerate(accuracies)]


def _drift(history: Sequence[float], accuracy: float) -> Drift | None:
    from scipy.special import stdtrit

    n = len(history)
    if n < LEAST_HISTORY:
        return None
    usual = fmean(history)
    variance = sum((each - usual) ** 2 for each in history) / (n - 1)
    half_width = stdtrit(n - 1, _QUANTILE) * sqrt(variance * (1 + 1 / n))
    return Drift(usual, accuracy - usual) if abs(accuracy - usual) > max(half_width, LEAST_CHANGE) else None
