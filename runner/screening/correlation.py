"""Rank correlations, with 95% intervals on Fisher's z scale."""

from collections.abc import Sequence
from math import atanh, sqrt, tanh

from scipy import stats

from runner.screening.result import Correlation
from runner.stats.intervals import Interval, Z

FEWEST = 3  # any two models correlate perfectly


def correlate(xs: Sequence[float], ys: Sequence[float]) -> Correlation:
    """The variances are Bonett and Wright's for Spearman, and Fieller, Hartley and Pearson's for Kendall."""
    n = len(xs)
    if n < FEWEST or len(set(xs)) == 1 or len(set(ys)) == 1:
        return Correlation(n=n)
    rho, tau = (round(float(test(xs, ys).statistic), 12) for test in (stats.spearmanr, stats.kendalltau))
    return Correlation(
        n=n,
        spearman=rho,
        interval=_interval(rho, 1 + rho**2 / 2, n - 3, swap=12 / (n**3 - n)),
        kendall=tau,
        kendall_interval=_interval(tau, 0.437, n - 4, swap=4 / (n**2 - n)),
    )


def _interval(r: float, variance: float, freedom: int, swap: float) -> Interval:
    """A perfect order would have an interval of no width. It gets that of an order with two neighbours swapped."""
    if freedom < 1:
        return -1, 1
    z, reach = atanh(min(max(r, swap - 1), 1 - swap)), Z * sqrt(variance / freedom)
    return min(r, tanh(z - reach)), max(r, tanh(z + reach))
