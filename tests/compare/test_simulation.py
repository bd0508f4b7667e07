from pathlib import Path

import numpy
import pytest

from runner.compare.comparison import ALPHA
from runner.stats import paired
from tests.compare.simulation import AGENTS, SIZES, TRIALS, measure, row, share, simulate

PAGE = Path(__file__).parents[2] / "docs/statistics.md"


# The larger sizes with repeats take half a minute, so only `python -m tests.compare.simulation` runs them.
@pytest.mark.parametrize(("cases", "repeats"), [size for size in SIZES if size[1] == 1 or size[0] == 20])
def test_coverage_false_alarms_and_power_are_as_stated(cases, repeats):
    found = [simulate(agent, cases, repeats) for agent in AGENTS]
    for rates in found:
        assert 0.925 <= rates.accuracy_covered <= 0.98
        assert 0.935 <= rates.difference_covered <= 0.98
        assert 0.78 <= rates.power <= (0.94 if cases == 20 else 0.88)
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
