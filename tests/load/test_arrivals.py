from itertools import pairwise
from random import Random
from statistics import fmean, stdev

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.core.load import LoadPlan
from runner.load.arrivals import arrivals, next_stage


@given(st.sampled_from(["poisson", "constant"]), st.floats(0.01, 200), st.floats(0.01, 10), st.integers())
def test_a_stage_offers_its_exact_rate_in_order_and_within_its_time(kind, rate, seconds, seed):
    moments = list(arrivals(kind, rate, seconds, Random(seed)))
    assert len(moments) == max(1, round(rate * seconds))
    assert moments == sorted(moments) == list(arrivals(kind, rate, seconds, Random(seed)))
    assert 0 <= moments[0] <= moments[-1] <= seconds


def test_constant_arrivals_are_even():
    assert list(arrivals("constant", 4, 1, Random(0))) == [0, 0.25, 0.5, 0.75]


def test_poisson_gaps_are_exponential():
    gaps = [after - before for before, after in pairwise(arrivals("poisson", 100, 200, Random(0)))]
    assert (fmean(gaps), stdev(gaps)) == pytest.approx((0.01, 0.01), rel=0.03)
    assert fmean(gap > 0.02 for gap in gaps) == pytest.approx(0.135, abs=0.01)


def search(rates, capacity):
    load, held = LoadPlan(rate=rates, duration=1, search=True), {}
    while stage := next_stage(load, len(held) + 1, held):
        assert stage.rate not in held
        held[stage.rate] = stage.rate <= capacity
    return held


@given(st.floats(1.25, 1000))
def test_a_search_ends_within_a_tenth_of_the_capacity(capacity):
    assert capacity / 1.1 <= max(rate for rate, held in search([10], capacity).items() if held) <= capacity


def test_a_search_keeps_to_its_ceiling_and_gives_up_on_an_agent_that_fails_at_any_rate():
    assert list(search([10, 50], 1000)) == [10, 20, 40, 50]
    assert list(search([8], 0)) == [8, 4, 2, 1]
