"""Statistics of the differences between two sides on the same cases."""

from collections.abc import Mapping, Sequence
from math import erfc, gcd, sqrt

from runner.stats.intervals import Interval, Z

# How many cases had each difference in pass rate, candidate minus base.
Differences = Mapping[float, int]

_Z_POWER = 0.8416212335729143  # of the normal distribution, for 80% power
_GRID = 2520  # divisible by 1 to 10, so that the differences of up to ten repeats are whole numbers on it
_MOST_ENUMERATED = 500  # with more differing cases than this, the normal approximation is used


def mean(differences: Differences) -> float:
    return sum(value * cases for value, cases in differences.items()) / sum(differences.values())


def interval(differences: Differences) -> Interval:
    """A 95% interval for the mean difference. It has a width even when no case differs."""
    n = sum(differences.values())
    if _all_or_nothing(differences):
        broken, fixed = differences.get(-1, 0), differences.get(1, 0)
        return -_tango_upper(fixed, broken, n), _tango_upper(broken, fixed, n)
    if n == 1:
        return -1.0, 1.0
    from scipy.special import stdtrit

    centre, half_width = mean(differences), float(stdtrit(n - 1, 0.975)) * _standard_error(differences)
    return max(-1.0, centre - half_width), min(1.0, centre + half_width)


def detectable_gap(differences: Differences) -> float:
    """The smallest true difference that these cases would detect with 80% power."""
    return min(1.0, (Z + _Z_POWER) * _standard_error(differences))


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


def _standard_error(differences: Differences) -> float:
    """Has a floor, from Tango's interval when no case differs, because cases not yet seen could still differ."""
    n, centre = sum(differences.values()), mean(differences)
    squares = sum((value - centre) ** 2 * cases for value, cases in differences.items())
    return max(sqrt(squares / max(n - 1, 1) / n), Z / (n + Z * Z))


def _tango_upper(broken: int, fixed: int, n: int) -> float:
    """The largest difference that Tango's score test accepts, found by bisection."""
    accepted, rejected = (fixed - broken) / n, 1.0
    for _ in range(50):
        delta = (accepted + rejected) / 2
        linear = (2 * n - fixed + broken) * delta - broken - fixed
        broken_share = (sqrt(max(0, linear**2 + 8 * n * broken * delta * (1 - delta))) - linear) / (4 * n)
        if (fixed - broken - n * delta) ** 2 <= Z * Z * n * (2 * broken_share + delta * (1 - delta)):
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
