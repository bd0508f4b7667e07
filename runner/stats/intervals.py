"""How well a set of cases went, and how sure that is. The case is the unit, never the attempt.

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


Tallies = Mapping[CaseScore, int]  # how many cases ended with each tally: small, however many cases there are


def wilson(successes: float, trials: float) -> Interval:
    """Wilson's 95% interval for a share. It stays honest for few trials, and at 0% and 100%."""
    centre = successes + Z * Z / 2
    reach = Z * sqrt(successes * (trials - successes) / trials + Z * Z / 4)
    low = 0.0 if successes == 0 else (centre - reach) / (trials + Z * Z)
    high = 1.0 if successes == trials else (centre + reach) / (trials + Z * Z)
    return low, high


def accuracy(tallies: Tallies) -> float:
    return sum(tally.rate * cases for tally, cases in tallies.items()) / sum(tallies.values())


def accuracy_interval(tallies: Tallies) -> Interval:
    """Wilson's interval on the number of cases, counted for more only as far as repeats made their means vary less."""
    n, mean = sum(tallies.values()), accuracy(tallies)
    if not any(tally.flaky for tally in tallies):
        return wilson(sum(cases for tally, cases in tallies.items() if tally.passed), n)
    squares = sum((tally.rate - mean) ** 2 * cases for tally, cases in tallies.items())
    effective = n * (n + _PRIOR_CASES) / (squares / (mean * (1 - mean)) + _PRIOR_CASES + 1)
    attempts = sum(tally.scored * cases for tally, cases in tallies.items())
    trials = min(max(effective, n), attempts)
    return wilson(mean * trials, trials)


def pass_hat_k(tallies: Tallies, k: int) -> float:
    """The chance that k attempts at a case all pass, over the cases that have at least k verdicts."""
    enough = {tally: cases for tally, cases in tallies.items() if tally.scored >= k}
    chances = (comb(passed, k) / comb(scored, k) * cases for (passed, scored), cases in enough.items())
    return sum(chances) / sum(enough.values())


def pass_at_k(tallies: Tallies, k: int) -> float:
    """The chance that at least one of k attempts passes, which is that they do not all fail."""
    return 1 - pass_hat_k({CaseScore(scored - passed, scored): cases for (passed, scored), cases in tallies.items()}, k)
