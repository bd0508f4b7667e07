import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from runner.stats.intervals import CaseScore, accuracy, accuracy_interval, pass_at_k, pass_hat_k, wilson

tally = st.integers(1, 6).flatmap(lambda scored: st.builds(CaseScore, st.integers(0, scored), st.just(scored)))
tallies = st.dictionaries(tally, st.integers(1, 50), min_size=1)


def test_wilson_gives_the_textbook_values():
    assert wilson(9, 10) == pytest.approx((0.5958, 0.9821), abs=1e-4)
    assert wilson(20, 20) == pytest.approx((0.8389, 1), abs=1e-4)


@given(st.integers(0, 500), st.integers(1, 500))
def test_wilson_agrees_with_scipy(one, other):
    successes, trials = min(one, other), other
    assert wilson(successes, trials) == pytest.approx(binomtest(successes, trials).proportion_ci(method="wilson"))


def test_repeats_are_averaged_within_a_case_first():
    assert accuracy({CaseScore(4, 4): 1, CaseScore(0, 1): 1}) == 0.5


def test_repeats_that_agree_add_no_certainty():
    assert accuracy_interval({CaseScore(8, 8): 9, CaseScore(0, 8): 1}) == wilson(9, 10)


@given(tallies)
def test_the_interval_holds_the_accuracy_and_never_counts_attempts_as_cases(counts):
    low, high = accuracy_interval(counts)
    attempts = sum(tally.scored * cases for tally, cases in counts.items())
    tightest = wilson(accuracy(counts) * attempts, attempts)
    assert 0 <= low <= accuracy(counts) <= high <= 1
    assert high - low >= tightest[1] - tightest[0] - 1e-12


def test_pass_k_of_a_case_that_alternates():
    alternating = {CaseScore(2, 4): 1}
    assert [pass_hat_k(alternating, k) for k in (1, 2, 4)] == pytest.approx([0.5, 1 / 6, 0])
    assert [pass_at_k(alternating, k) for k in (1, 2, 4)] == pytest.approx([0.5, 5 / 6, 1])


def test_pass_k_leaves_out_cases_with_too_few_verdicts():
    assert pass_hat_k({CaseScore(2, 2): 1, CaseScore(0, 1): 5}, 2) == 1
