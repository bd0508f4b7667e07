"""Exact percentiles of values that arrive in order, without keeping them."""

from collections.abc import Iterable
from math import ceil, floor
from typing import NamedTuple

SHARES = (0.5, 0.95, 0.99, 1.0)
ENOUGH_FOR_P95 = 59  # with fewer samples, not even the largest bounds the 95th percentile with 95% confidence


class Percentiles(NamedTuple):
    p50: float
    p95: float
    p99: float
    max: float


class PercentileCollector:
    """Takes `count` values in ascending order, and keeps only the few that percentiles are interpolated between."""

    def __init__(self, count: int) -> None:
        self._positions = [share * (count - 1) for share in SHARES]
        self._kept = {rank(position): 0.0 for position in self._positions for rank in (floor, ceil)}
        self._seen = 0

    def add(self, value: float) -> None:
        if self._seen in self._kept:
            self._kept[self._seen] = value
        self._seen += 1

    def percentiles(self) -> Percentiles | None:
        return Percentiles(*map(self._at, self._positions)) if self._seen else None

    def _at(self, position: float) -> float:
        below, above = self._kept[floor(position)], self._kept[ceil(position)]
        return below + (above - below) * (position % 1)


def of_sorted(count: int, values: Iterable[float]) -> Percentiles | None:
    collector = PercentileCollector(count)
    for value in values:
        collector.add(value)
    return collector.percentiles()
