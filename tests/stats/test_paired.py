import itertools
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from runner.stats import paired


@pytest.mark.parametrize(("broken", "fixed", "p"), [(5, 0, 0.0625), (6, 0, 0.03125), (10, 2, 0.0386), (0, 0, 1)])
def test_mcnemar_gives_the_textbook_values(broken, fixed, p):
    assert paired.mcnemar(broken, fixed) == pytest.approx(p, abs=5e-5)


@given(st.integers(0, 200), st.integers(1, 200))
def test_both_tests_agree_with_scipy_on_single_attempts(broken, fixed):
    expected = binomtest(broken, broken + fixed).pvalue
    assert paired.mcnemar(broken, fixed) == pytest.approx(expected)
    assert paired.sign_flip({-1: broken, 0: 7, 1: fixed}) == pytest.approx(expected)


@given(st.lists(st.sampled_from([-1, -2 / 3, -0.5, -0.25, 0, 0.25, 1 / 3, 0.75, 1]), min_size=1, max_size=9))
def test_the_permutation_test_agrees_with_trying_every_swap(values):
    sums = [abs(sum(signed)) for signed in itertools.product(*((value, -value) for value in values))]
    expected = sum(total >= abs(sum(values)) - 1e-9 for total in sums) / len(sums)
    assert paired.sign_flip(Counter(values)) == pytest.approx(expected)


def test_the_normal_curve_takes_over_smoothly():
    assert paired.sign_flip({0.5: 273, -0.5: 228}) == pytest.approx(binomtest(228, 501).pvalue, abs=0.006)


def test_holm():
    assert paired.holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
    assert paired.holm([0.9, 0.8]) == [1, 1]


def test_five_broken_and_two_fixed_of_fifty():
    differences = {-1: 5, 1: 2, 0: 43}
    assert paired.mean(differences) == pytest.approx(-0.06)
    assert paired.p_value(differences) == ("mcnemar", pytest.approx(0.453, abs=1e-3))
    assert paired.interval(differences) == pytest.approx((-0.182, 0.053), abs=0.001)
    assert paired.detectable_gap(differences) == pytest.approx(0.186, abs=0.005)


@pytest.mark.parametrize(("cases", "gap"), [(50, 0.19), (200, 0.09), (1000, 0.04)])
def test_the_detectable_gap_where_a_fifth_of_cases_differ(cases, gap):
    assert paired.detectable_gap({-1: cases // 10, 1: cases // 10, 0: cases * 8 // 10}) == pytest.approx(gap, abs=0.005)


@pytest.mark.parametrize("differences", [{0: 5}, {0.25: 5}, {0: 4, 0.25: 1}, {0.5: 1}])
def test_a_few_cases_that_agree_prove_little(differences):
    low, high = paired.cautious_interval(differences)
    assert high - low > 0.8
    assert paired.detectable_gap(differences) > 0.5


STEPS = st.lists(st.sampled_from([-1, -0.5, -0.25, 0, 0, 0, 0.25, 0.5, 0.75, 1]), min_size=1, max_size=40)


@given(STEPS)
def test_the_cautious_interval_holds_the_usual_one_and_both_mirror(values):
    (low, high), (lowest, highest) = paired.interval(Counter(values)), paired.cautious_interval(Counter(values))
    assert lowest - 1e-8 <= low <= high <= highest + 1e-8
    assert paired.interval(Counter(-value for value in values)) == pytest.approx((-high, -low), abs=1e-8)


@given(STEPS)
def test_a_worse_case_never_raises_the_bound_that_approvals_rest_on(values):
    worse = [max(-1, values[0] - 0.25), *values[1:]]
    assert paired.cautious_interval(Counter(worse))[0] <= paired.cautious_interval(Counter(values))[0] + 1e-8
