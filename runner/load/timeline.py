"""A stage over time, in steps of equal length."""

from itertools import count, groupby
from typing import NamedTuple

from runner.core.load import Stage
from runner.core.run import Run
from runner.load import queries as stored
from runner.stats import percentiles
from runner.stats.percentiles import Percentiles
from runner.store.database import Database

_MOST_STEPS = 30


class TimeStep(NamedTuple):
    """The requests that ended within one step. The rates are per second."""

    end_ms: int  # from the start of the stage
    achieved: float
    correct: float
    errors: float
    latency: Percentiles | None


def timeline(db: Database, run: Run, stage: Stage) -> list[TimeStep]:
    start, end = stored.span(db, run, stage)
    widths = (digit * 10**power for power in count(3) for digit in (1, 2, 5))
    width = next(each for each in widths if each * _MOST_STEPS > end - start)
    steps: list[TimeStep] = []
    for index, ended in groupby(stored.endings(db, run, stage), lambda row: max(0, int((row[0] - start) // width))):
        steps += (TimeStep((empty + 1) * width, 0, 0, 0, None) for empty in range(len(steps), index))
        _, latencies, passed, errors = zip(*ended, strict=True)
        achieved, correct, failing = (n * 1000 / width for n in (len(latencies), sum(passed), sum(errors)))
        latency = percentiles.of_sorted(len(latencies), sorted(latencies))
        steps.append(TimeStep((index + 1) * width, achieved, correct, failing, latency))
    return steps
