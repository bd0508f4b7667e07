"""Accuracy and its confidence interval. The unit of sampling is the case, never the attempt.

Every report needs these, so they are closed formulas that import nothing heavy.
"""

from collections.abc import Mapping
from math import comb, sqrt
from typing import NamedTuple

Z = 1.959963984540054  # of the normal distribution, for 95% on two sides
Interval = tuple[float, float]

# Repeats are assumed to add nothing until the cases show otherwise. The assumption weighs as much as this many cases.
_PRIOR_CASES = 2


class CaseScore(NamedTuple):
    """One case's attempts that got a verdict."""

    passed: int
    scored: int

    @property
    def rate(self) -> float:
        return self.passed / self.scored

    @property
    def flaky(self) -> bool:
        return 0 < self.passed < self.scored

    @property
    def mostly_fails(self) -> bool:
        return 2 * self.passed < self.scored


ScoreCounts = Mapping[CaseScore, int]  # the number of cases with each score; small however many cases there are


def wilson(successes: float, trials: float) -> Interval:
    """Wilson's 95% interval for a share. It stays accurate for few trials, and at 0% and 100%."""
    centre = successes + Z * Z / 2
    reach = Z * sqrt(successes * (trials - successes) / trials + Z * Z / 4)
    low = 0.0 if successes == 0 else (centre - reach) / (trials + Z * Z)
    high = 1.0 if successes == trials else (centre + reach) / (trials + Z * Z)
    return low, high


def accuracy(scores: ScoreCounts) -> float:
    return sum(score.rate * cases for score, cases in scores.items()) / sum(scores.values())


def accuracy_interval(scores: ScoreCounts) -> Interval:
    """Wilson's interval, with a sample size that exceeds the number of cases only as far as repeats cut variance."""
    n, mean = sum(scores.values()), accuracy(scores)
    if not any(score.flaky for score in scores):
        return wilson(sum(cases for score, cases in scores.items() if score.passed), n)
    squares = sum((score.rate - mean) ** 2 * cases for score, cases in scores.items())
    effective = n * (n + _PRIOR_CASES) / (squares / (mean * (1 - mean)) + _PRIOR_CASES + 1)
    attempts = sum(score.scored * cases for score, cases in scores.items())
    trials = min(max(effective, n), attempts)
    return wilson(mean * trials, trials)


def pass_hat_k(scores: ScoreCounts, k: int) -> float:
    """The chance that k attempts at a case all pass, over the cases that have at least k verdicts."""
    enough = {score: cases for score, cases in scores.items() if score.scored >= k}
    chances = (comb(passed, k) / comb(scored, k) * cases for (passed, scored), cases in enough.items())
    return sum(chances) / sum(enough.values())


def pass_at_k(scores: ScoreCounts, k: int) -> float:
    """The chance that at least one of k attempts passes, which is that they do not all fail."""
    return 1 - pass_hat_k({CaseScore(scored - passed, scored): cases for (passed, scored), cases in scores.items()}, k)
