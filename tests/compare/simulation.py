"""Seeded runs of agents whose true accuracy is known. Run as a module, it prints the table in docs/statistics.md."""

from collections import Counter
from typing import NamedTuple

import numpy

from runner.compare.comparison import ALPHA
from runner.stats import paired
from runner.stats.intervals import CaseScore, accuracy_interval

TRIALS = 4000
SIZES = [(cases, repeats) for cases in (20, 50, 200) for repeats in (1, 4)]
# An agent is a beta distribution, from which each case draws its own chance of passing.
AGENTS = [(0.6, 0.8), (2, 2), (8, 2), (0.9, 0.1)]
LOSS = 0.2  # the share of each case's chance that a worse candidate loses


class Rates(NamedTuple):
    accuracy_covered: float
    difference_covered: float
    false_alarms: float
    false_approvals: float
    power: float


def simulate(agent, cases, repeats):
    rng = numpy.random.RandomState(1)  # the generator whose numbers no release of NumPy changes
    truth = agent[0] / sum(agent)
    chances = rng.beta(*agent, (TRIALS, cases))
    base, same, worse = (rng.binomial(repeats, chances * kept) for kept in (1, 1, 1 - LOSS))

    def accuracy(passes):
        return accuracy_interval({CaseScore(passed, repeats): count for passed, count in passes.items()})

    def losing(points):
        return (rng.binomial(repeats, chances * max(0, 1 - points / truth)) - base) / repeats

    gap = LOSS * truth
    for _ in range(4):  # find the loss that is as large as the detectable gap of its own comparisons
        gap = numpy.mean(measure(paired.detectable_gap, losing(gap)[:100]))
    intervals = measure(paired.interval, (worse - base) / repeats)
    # Only a trial that the usual interval approves can be approved by the cautious one, which is no narrower.
    approved = ((worse - base) / repeats)[[low >= -LOSS * truth for low, _ in intervals]]
    return Rates(
        accuracy_covered=share(low <= truth <= high for low, high in measure(accuracy, base)),
        difference_covered=share(low <= -LOSS * truth <= high for low, high in intervals),
        false_alarms=share(p < ALPHA for _, p in measure(paired.p_value, (same - base) / repeats)),
        false_approvals=share(low >= -LOSS * truth for low, _ in measure(paired.cautious_interval, approved)),
        power=share(p < ALPHA for _, p in measure(paired.p_value, losing(gap))),
    )


def measure(statistic, trials):
    """The statistic of each trial's counts. Many trials end alike, and those are worked out once."""
    counts = [frozenset(Counter(trial).items()) for trial in trials.tolist()]
    known = {each: statistic(dict(each)) for each in set(counts)}
    return [known[each] for each in counts]


def share(events):
    return sum(events) / TRIALS


def row(cases, repeats, rates):
    """The least and the most over all agents."""
    spans = (f"{100 * min(column):.1f}–{100 * max(column):.1f}%" for column in zip(*rates, strict=True))
    return f"| {cases} | {repeats} | {' | '.join(spans)} |"


if __name__ == "__main__":
    for size in SIZES:
        print(row(*size, [simulate(agent, *size) for agent in AGENTS]))
