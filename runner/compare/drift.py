"""Finds the runs in which a suite's accuracy moved to a new level.

After each run, every recent run is tried as the start of a change, so a slow or small fall adds up until it is clear.
"""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from math import inf, sqrt
from statistics import fmean
from typing import NamedTuple

WINDOW = 14  # the most runs on each side of a change
LEAST_HISTORY = 2
LEAST_CHANGE = 0.01
_LEAST_SETTLED = 3  # runs at a new level, before their steadiness counts as evidence
_FLAKE = 0.6  # the least noise, in cases
_MOST_LOST = 0.1  # of a run's attempts; with more, its accuracy says little about the suite
_QUANTILE = 0.9998  # strict, because many starts are tried


class Drift(NamedTuple):
    usual: float
    change: float

    def lasts(self, accuracy: float) -> bool:
        """Whether a later run is still nearer to the drifted value than to the usual one."""
        return (accuracy - self.usual) / self.change > 0.5


class Reading(NamedTuple):
    """One run of a suite."""

    accuracy: float
    scored: int  # the attempts that got a verdict
    lost: int = 0  # those that should have got one, and did not

    @property
    def is_partial(self) -> bool:
        return self.lost > _MOST_LOST * (self.scored + self.lost)

    def nearest(self, usual: float) -> float:
        """The accuracy nearest to `usual` that the lost attempts could have brought it to."""
        if not self.lost:
            return self.accuracy
        passed, total = self.accuracy * self.scored, self.scored + self.lost
        return min(max(usual, passed / total), (passed + self.lost) / total)


def levels(readings: Sequence[Reading]) -> list[float | None]:
    """The accuracy of each run, oldest first, less any change that its lost attempts could account for.

    None is a run that tells nothing: it lost many attempts, and they could account for all of its change.
    """
    last = min(readings, key=lambda each: each.lost).accuracy
    found: list[float | None] = []
    for each in readings:
        level = each.nearest(last)
        found.append(None if each.is_partial and abs(level - last) < 1e-9 else level)
        last = level
    return found


def drifts(accuracies: Sequence[float], attempts: int = 100) -> list[Drift | None]:
    """For each run of a suite of that many attempts, oldest first: the change that began in it."""
    found: list[Drift | None] = [None] * len(accuracies)
    sums = [0.0, *accumulate(accuracies)]
    noises: list[_Noise] = []  # what the runs before each one showed
    level = 0  # the run in which the current level began
    for now in range(len(accuracies)):
        noises.append(_Noise.of(accuracies[:now], found))
        strongest, best = 1.0, None
        for start in range(max(level + 1, LEAST_HISTORY, now + 1 - WINDOW), now + 1):
            before, after = min(start - level, WINDOW), now + 1 - start
            usual = (sums[start] - sums[start - before]) / before
            change = (sums[now + 1] - sums[start]) / after - usual
            if abs(change) > LEAST_CHANGE:
                overall = usual + change * after / (before + after)
                limit = noises[start].limit(overall, attempts)
                if after >= _LEAST_SETTLED:
                    limit = min(limit, noises[start].settled_limit(accuracies[start : now + 1], attempts))
                strength = abs(change) / sqrt(1 / before + 1 / after) / limit
                if strength > strongest:
                    strongest, best = strength, start
        if best:
            start = _first_of_slide(accuracies, level, best)
            drift = Drift(usual := _usual(accuracies, level, start), fmean(accuracies[start : now + 1]) - usual)
            earlier = found[level]
            if not (earlier and start == level + 1 < best and earlier.change * drift.change > 0):  # the same slide
                level, found[start] = start, drift
    return found


def _usual(accuracies: Sequence[float], level: int, start: int) -> float:
    return fmean(accuracies[max(level, start - WINDOW) : start])


def _first_of_slide(accuracies: Sequence[float], level: int, start: int) -> int:
    """A slide shows late. It began earlier for as long as the run before had gone a third of the same way."""
    while start > max(level + 1, LEAST_HISTORY):
        usual = _usual(accuracies, level, start - 1)
        earlier, later = accuracies[start - 1] - usual, accuracies[start] - usual
        if not later or earlier / later < 1 / 3:
            break
        start -= 1
    return start


class _Noise(NamedTuple):
    """How much a suite varies from one run to the next, apart from its drifts."""

    variance: float
    steps: int

    @classmethod
    def of(cls, history: Sequence[float], found: Sequence[Drift | None]) -> "_Noise":
        recent = range(max(1, len(history) - 2 * WINDOW), len(history))
        squares = [(history[at] - history[at - 1]) ** 2 / 2 for at in recent if not found[at]]
        return cls(fmean(squares or [0]), len(squares))

    def limit(self, accuracy: float, attempts: int) -> float:
        """The largest change that chance explains.

        With little history, every attempt is taken for a toss of a coin. The same cases are asked each time, so a
        longer history usually shows less noise than that. One case is always allowed to be flaky.
        """
        seen = max(self.variance, (_FLAKE / attempts) ** 2)
        tossed = max(seen, accuracy * (1 - accuracy) / attempts)
        return min(_critical(inf) * sqrt(tossed), _critical(self.steps * 2 / 3) * sqrt(seen))

    def settled_limit(self, since: Sequence[float], attempts: int) -> float:
        """The same, going by the runs since a change too. In a small suite, only steadiness can show a change."""
        steps = self.steps + len(since) - 1
        variance = (self.variance * self.steps + sum((b - a) ** 2 / 2 for a, b in pairwise(since))) / steps
        return max(_critical(inf) * _FLAKE / attempts, _critical(steps * 2 / 3) * sqrt(variance))


@cache
def _critical(freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, _QUANTILE)) if freedom else inf
