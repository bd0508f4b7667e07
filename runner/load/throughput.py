"""How long a stage's replies really took, and whether they queued up. It needs only the times of the requests."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil, sqrt
from statistics import fmean, linear_regression, median, pstdev, stdev
from typing import NamedTuple

from runner.stats.intervals import Z

_STANDARD_ERRORS = 3
_LEAST_BACKLOG = 0.03  # as a share of the stage
_BATCHES, _T_95 = 8, 2.365  # Student's t for that many batches
_LEAST_MARGIN = 0.02


class RequestTimes(NamedTuple):
    """In seconds from the start of the stage."""

    due: float
    sent: float
    ended: float
    answered: bool  # it did not end in an error of the target


class Throughput(NamedTuple):
    seconds: float  # what the stage's counts are divided by
    queueing: float = 0  # the seconds by which a queue at the agent slowed its answers; 0 if chance can explain them
    margin: float = 1  # half the 95% interval of the rate of answers, as a share of that rate
    pace: float | None = None  # answers a second while a queue grew, which timeouts at its end do not lower


def open_loop(requests: Sequence[RequestTimes], length: float, thinning: float = 1) -> Throughput:
    """A stage lasts its length, unless requests or replies backed up. Each request stands for `thinning` of them."""
    if not (requests and length):
        return Throughput(length)
    answered = [each for each in requests if each.answered]
    due, sent, ended = ([each[column] for each in answered] for column in range(3))
    sending = [each.sent for each in requests]
    seconds = length
    if _backlog([each.due for each in requests], sending):
        seconds = max(seconds, _time_taken(sending))
    queueing = _backlog(sent, ended)
    if queueing and queueing * len(requests) * thinning / length < _chance_queue(requests, len(answered) * thinning):
        queueing = 0
    if queueing or (seconds > length and _backlog(due, ended)):
        seconds = max(seconds, _time_taken(ended))
    if not queueing:
        return Throughput(seconds, 0, _margin(ended))
    # A few waves of replies look irregular, but vary no more than random ones would, unless their times do.
    times = [each.ended - each.sent for each in answered]
    margin = min(_margin(ended), _LEAST_MARGIN + Z * max(1, pstdev(times) / fmean(times)) / sqrt(len(times)))
    return Throughput(seconds, queueing, margin, len(ended) * thinning / _time_taken(ended))


def closed_loop(requests: Sequence[RequestTimes], length: float, users: int, thinning: float = 1) -> Throughput:
    """By Little's law, the rate is the number of users over the time that a request takes.

    The users' first requests find the agent idle, so where there is a queue only the later ones show that time.
    """
    if not requests:
        return Throughput(length)
    times = [each.ended - each.sent for each in sorted(requests, key=lambda each: each.sent)]
    first, later = times[: ceil(users / thinning)], times[ceil(users / thinning) :]
    last_reply = max(each.ended for each in requests)
    margin = _margin([each.ended for each in requests if each.answered])
    if not later:
        return Throughput(max(length, last_reply), 0, margin)
    seconds = min(last_reply, len(times) * thinning * max(fmean(times), fmean(later)) / users)
    if len(later) > _BATCHES and all(each.answered for each in requests) and any(later):
        # Users who move in step make waves of replies. Each one's time spans a whole round, and so evens them out.
        rounds = len(later) * thinning / users
        margin = min(margin, _LEAST_MARGIN + _T_95 * stdev(later) / fmean(later) / sqrt(rounds))
    queueing = min(fmean(later), median(later)) - fmean(first)
    chance = _STANDARD_ERRORS * pstdev(times) * sqrt(1 / len(first) + 1 / len(later))
    return Throughput(max(length, seconds), queueing if queueing > max(chance, fmean(first) / 4) else 0, margin)


def _backlog(starts: Sequence[float], ends: Sequence[float]) -> float:
    """How many seconds longer the ends took than their starts, if the delay between them clearly grew."""
    if len(starts) < 3 or min(starts) == max(starts):
        return 0
    delays = [end - start for start, end in zip(starts, ends, strict=True)]
    slope, intercept = linear_regression(starts, delays)
    scatter = sum((delay - intercept - slope * start) ** 2 for start, delay in zip(starts, delays, strict=True))
    if slope <= _STANDARD_ERRORS * sqrt(scatter / (len(starts) - 2) / len(starts)) / pstdev(starts):
        return 0
    offered = _time_taken(starts)
    backlog = _time_taken(ends) - offered
    return backlog if backlog > _LEAST_BACKLOG * offered else 0


def _chance_queue(requests: Sequence[RequestTimes], answers: float) -> float:
    """How many requests an agent that keeps up may leave waiting. Arrivals that come in bunches leave more."""
    gaps = [after - before for before, after in pairwise(sorted(each.due for each in requests))]
    irregularity = min(1, pstdev(gaps) / fmean(gaps)) if any(gaps) else 1
    return 1.5 * sqrt(answers * (1 + irregularity**2) / 2)


def _time_taken(moments: Sequence[float]) -> float:
    """How long all would take at the pace of the middle 80%, fitted so that replies which come in waves even out."""
    middle = _middle(moments)
    return linear_regression(range(len(middle)), middle).slope * len(moments)


def _margin(moments: Sequence[float]) -> float:
    """By the method of batch means, since the gaps between successive replies are not independent."""
    middle = _middle(moments)
    if len(middle) <= _BATCHES or middle[0] == middle[-1]:
        return 1
    edges = [round(batch * (len(middle) - 1) / _BATCHES) for batch in range(_BATCHES + 1)]
    gaps = [(middle[end] - middle[start]) / (end - start) for start, end in pairwise(edges)]
    return min(1, _LEAST_MARGIN + _T_95 * stdev(gaps) / sqrt(_BATCHES) / fmean(gaps))


def _middle(moments: Sequence[float]) -> list[float]:
    """A backlog stretches them all, while a few slow answers are no sign of one."""
    tenth = len(moments) // 10
    return sorted(moments)[tenth : len(moments) - tenth]
