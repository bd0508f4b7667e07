"""When each request is due, and which stage is next. Nothing here reads a clock, so delays never accumulate."""

from collections.abc import Iterator, Mapping
from random import Random

from runner.core.load import Arrivals, LoadPlan, Stage

_MAX_SEARCH_STAGES = 12  # stages
_CLOSE_ENOUGH = 1.1  # a search stops when the failing rate is within this ratio of the passing one


def request_count(rate: float, seconds: float) -> int:
    return max(1, round(rate * seconds))


def arrivals(kind: Arrivals, rate: float, seconds: float, rng: Random) -> Iterator[float]:
    """Seconds from the start of a stage.

    Poisson arrivals are drawn as a fixed number of sorted uniform times, so that a stage offers its exact rate.
    """
    count, moment = request_count(rate, seconds), 0.0
    for index in range(count):
        if kind == "constant":
            moment = index / rate
        else:
            moment += (seconds - moment) * (1 - rng.random() ** (1 / (count - index)))
        yield moment


def next_stage(load: LoadPlan, number: int, passed: Mapping[float, bool]) -> Stage | None:
    """In a search, `passed` says whether each rate tried so far passed its gates."""
    if load.search:
        rate = _search(load, passed) if number <= _MAX_SEARCH_STAGES else None
        return Stage(number=number, rate=rate) if rate else None
    if number > len(load.rate or load.concurrency):
        return None
    if load.rate:
        return Stage(number=number, rate=load.rate[number - 1])
    return Stage(number=number, concurrency=load.concurrency[number - 1])


def _search(load: LoadPlan, passed: Mapping[float, bool]) -> float | None:
    """Double the rate until it fails or halve it until it passes, and then bisect. A second rate is a ceiling."""
    good = max((rate for rate in passed if passed[rate]), default=None)
    bad = min((rate for rate in passed if not passed[rate]), default=None)
    if good and bad:
        return float(f"{(good + bad) / 2:.3g}") if bad > good * _CLOSE_ENOUGH else None
    if good:
        rate = min((2 * good, *load.rate[1:]))
        return rate if rate > good else None
    if bad:
        return bad / 2 if len(passed) < 4 else None  # what fails at an eighth of the rate does not fail from load
    return load.rate[0]
