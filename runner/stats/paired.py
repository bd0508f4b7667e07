"""Statistics of the differences between two sides on the same cases."""

from collections.abc import Mapping, Sequence
from math import erfc, gcd, sqrt

from runner.stats.intervals import Interval, Z

# How many cases had each difference in pass rate, candidate minus base.
Differences = Mapping[float, int]

_Z_POWER = 0.8416212335729143  # of the normal distribution, for 80% power
_FEWEST_SIGNIFICANT = 6  # with fewer cases, no result has a p-value under 0.05
_GRID = 2520  # divisible by 1 to 10, so that the differences of up to ten repeats are whole numbers on it
_MOST_ENUMERATED = 500  # with more differing cases than this, the normal approximation is used


def mean(differences: Differences) -> float:
    return sum(value * cases for value, cases in differences.items()) / sum(differences.values())


def interval(differences: Differences) -> Interval:
    """A 95% score interval for the mean difference. With one attempt a case it is Tango's.

    It has a width even when no case differs, because cases not yet seen could. Those may differ by as much as any
    that was seen, or by more while few cases differ.
    """
    differing = sum(cases for value, cases in differences.items() if value)
    largest = max(*map(abs, differences), 1 / sqrt(max(differing, 1)))
    return _score_interval(differences, largest)


def cautious_interval(differences: Differences) -> Interval:
    """As `interval`, but a case not yet seen may go from always passing to always failing. Approvals rest on this."""
    return _score_interval(differences, 1)


def detectable_gap(differences: Differences) -> float:
    """The smallest true difference that the exact tests would detect in these cases with 80% power.

    This is Connor's formula (1987) with a continuity correction, since the tests' statistic moves in steps.
    """
    n = sum(differences.values())
    sizes = {value: abs(value) * cases for value, cases in differences.items() if value}
    mean_square = sum(abs(value) * size for value, size in sizes.items()) / n
    typical = n * mean_square / sum(sizes.values()) if sizes else 1
    step, gap = min(map(abs, sizes), default=1), 0.0
    for _ in range(20):
        square = max(mean_square, gap * typical)  # a gap cannot exist unless enough cases differ
        spread = Z * sqrt(square) + _Z_POWER * sqrt(max(0, square - gap * gap))
        gap = min(1.0, spread / sqrt(n) + step / n)
    return gap if n >= _FEWEST_SIGNIFICANT else 1.0


def p_value(differences: Differences) -> tuple[str, float]:
    """The name of the test that fits, and its two-sided p-value."""
    if _all_or_nothing(differences):
        return "mcnemar", mcnemar(differences.get(-1, 0), differences.get(1, 0))
    return "permutation", sign_flip(differences)


def mcnemar(broken: int, fixed: int) -> float:
    """McNemar's exact test."""
    if broken == fixed:
        return 1.0
    from scipy.special import betainc

    fewer, more = sorted((broken, fixed))
    return min(1.0, 2 * float(betainc(more, fewer + 1, 0.5)))  # the binomial distribution's lower tail


def sign_flip(differences: Differences) -> float:
    """The share of all ways to swap the two sides, case by case, that give a difference at least this large."""
    steps = [(round(value * _GRID), cases) for value, cases in differences.items()]
    steps = [(step, cases) for step, cases in steps if step]
    observed = abs(sum(step * cases for step, cases in steps))
    if observed == 0:
        return 1.0
    if sum(cases for _, cases in steps) > _MOST_ENUMERATED:
        return erfc(observed / sqrt(2 * sum(step * step * cases for step, cases in steps)))
    unit = gcd(*(step for step, _ in steps))
    sizes = [abs(step) // unit for step, cases in steps for _ in range(cases)]
    return min(1.0, 2 * _share_of_subsets(sizes, at_most=(sum(sizes) - observed // unit) // 2))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction for testing several candidates at once, in the order given."""
    adjusted, highest = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, highest)
    return adjusted


def _all_or_nothing(differences: Differences) -> bool:
    return differences.keys() <= {-1, 0, 1}


def _score_interval(differences: Differences, largest: float) -> Interval:
    mirrored = {-value: cases for value, cases in differences.items()}
    return _score_lower(differences, -largest), -_score_lower(mirrored, -largest)


def _score_lower(differences: Differences, extreme: float) -> float:
    """The lowest mean that a score test accepts, found by bisection.

    The test's variance comes from the likeliest distribution with that mean, on the values seen and `extreme`. That
    distribution weighs each value by 1 / (1 + tilt * (value - mean)), and the statistic is n * tilt * (observed mean -
    mean). So a mean is accepted if the tilt that it needs is at most the one at which the statistic reaches Z squared.
    """
    n, observed = sum(differences.values()), mean(differences)
    accepted, rejected = observed, extreme
    while accepted - rejected > 1e-9:
        delta = (accepted + rejected) / 2
        tilt = Z * Z / (n * (observed - delta))
        tilted = (cases * (value - delta) / (1 + tilt * (value - delta)) for value, cases in differences.items())
        if tilt * (delta - extreme) >= 1 or sum(tilted) <= 0:
            accepted = delta
        else:
            rejected = delta
    return accepted


def _share_of_subsets(sizes: Sequence[int], at_most: int) -> float:
    """The share of all subsets of `sizes` whose sum is `at_most` or less."""
    import numpy

    ways = numpy.zeros(at_most + 1)
    ways[0] = 1
    for size in sizes:
        ways[size:] += ways[:-size]
    return float(ways.sum() / 2.0 ** len(sizes))
