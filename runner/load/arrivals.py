"""When requests fall due, and which stage comes next. Nothing here looks at a clock, so lateness never adds up."""

from collections.abc import Iterator, Mapping
from random import Random

from runner.core.load import Arrivals, LoadPlan, Stage

_MOST_SEARCHED = 12  # stages
_CLOSE_ENOUGH = 1.1  # between a rate that held and one that did not


def request_count(rate: float, seconds: float) -> int:
    return max(1, round(rate * seconds))


def arrivals(kind: Arrivals, rate: float, seconds: float, dice: Random) -> Iterator[float]:
    """Seconds from the start of a stage.

    Poisson arrivals are drawn given their number, as uniform moments in order, so that a stage offers its exact rate.
    """
    count, moment = request_count(rate, seconds), 0.0
    for place in range(count):
        if kind == "constant":
            moment = place / rate
        else:
            moment += (seconds - moment) * (1 - dice.random() ** (1 / (count - place)))
        yield moment


def next_stage(load: LoadPlan, number: int, held: Mapping[float, bool]) -> Stage | None:
    """`held` says, in a search, how each rate so far went."""
    if load.search:
        rate = _search(load, held) if number <= _MOST_SEARCHED else None
        return Stage(number=number, rate=rate) if rate else None
    if number > len(load.rate or load.concurrency):
        return None
    if load.rate:
        return Stage(number=number, rate=load.rate[number - 1])
    return Stage(number=number, concurrency=load.concurrency[number - 1])


def _search(load: LoadPlan, held: Mapping[float, bool]) -> float | None:
    """Double the rate until it fails or halve it until it holds, and then bisect. A second rate is a ceiling."""
    good = max((rate for rate in held if held[rate]), default=None)
    bad = min((rate for rate in held if not held[rate]), default=None)
    if good and bad:
        return float(f"{(good + bad) / 2:.3g}") if bad > good * _CLOSE_ENOUGH else None
    if good:
        rate = min((2 * good, *load.rate[1:]))
        return rate if rate > good else None
    if bad:
        return bad / 2 if len(held) < 4 else None  # what fails at an eighth of the rate does not fail from load
    return load.rate[0]
