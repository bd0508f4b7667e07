from pathlib import Path

import numpy
import pytest

from runner.compare.comparison import ALPHA
from runner.stats import paired
from tests.compare.simulation import AGENTS, SIZES, TRIALS, measure, row, share, simulate

PAGE = Path(__file__).parents[2] / "docs/statistics.md"


@pytest.mark.parametrize(("cases", "repeats"), SIZES)
def test_intervals_cover_about_95_percent_and_false_alarms_stay_under_5(cases, repeats):
    found = [simulate(agent, cases, repeats) for agent in AGENTS]
    for rates in found:
        assert 0.925 <= rates.accuracy_covered <= 0.98
        # With few cases and several repeats, the floor on the standard error makes the interval too wide.
        assert 0.94 <= rates.difference_covered <= (1 if (cases, repeats) == (20, 4) else 0.98)
        assert rates.false_alarms <= 0.05
        assert rates.false_approvals <= 0.05
    assert row(cases, repeats, found) in PAGE.read_text(encoding="utf-8")


def test_five_candidates_raise_no_more_false_alarms_than_one():
    rng = numpy.random.RandomState(2)
    base, *candidates = rng.binomial(1, rng.beta(2, 2, (TRIALS, 200)), (6, TRIALS, 200))
    tests = zip(*(measure(paired.p_value, candidate - base) for candidate in candidates), strict=True)
    families = [[p for _, p in family] for family in tests]
    assert share(min(paired.holm(family)) < ALPHA for family in families) <= 0.05
    assert share(min(family) < ALPHA for family in families) > 0.1


def test_a_difference_the_size_of_the_detectable_gap_is_found_most_of_the_time():
    rng = numpy.random.RandomState(3)
    chances = rng.beta(0.7, 0.7, (TRIALS, 200))
    differences = rng.binomial(1, 0.78 * chances) - rng.binomial(1, chances)  # 11 points less
    assert numpy.mean(measure(paired.detectable_gap, differences)) == pytest.approx(0.11, abs=0.01)
    assert share(p < ALPHA for _, p in measure(paired.p_value, differences)) == pytest.approx(0.74, abs=0.01)
