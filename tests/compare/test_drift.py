import random

import pytest

from runner.compare.drift import Reading, drifts, levels


def marked(passes, attempts=20):
    """The nights, counted from 1."""
    return [night for night, each in enumerate(drifts([n / attempts for n in passes], attempts), 1) if each]


def test_a_step_is_marked_with_its_size_once_there_is_a_history():
    assert drifts([1, 0.5]) == [None] * 2
    *before, last = drifts([0.9, 0.91, 0.89, 0.9, 0.7])
    assert before == [None] * 4
    assert last == pytest.approx((0.9, -0.2))


@pytest.mark.parametrize(
    ("passes", "nights"),
    [
        ([20, 20, 19, 17, 15, 12, 8], [3]),
        ([19, 20, 18, 19, 14, 14, 13], [5]),
        ([20, 20, 10, 10, 10, 10, 10], [3]),
        ([20, 20, 20, 20, 19, 5, 5], [6]),
        ([20, 20, 20, 5, 20, 20], [4, 5]),
        ([19, 20, 18, 19, 20, 17, 19], []),
        ([20, 20, 20, 20, 19], []),
    ],
)
def test_a_fall_is_marked_on_the_night_it_began(passes, nights):
    assert marked(passes) == nights


def test_a_small_suite_that_settles_two_cases_lower_is_marked():
    assert marked([6, 6, 6, 4, 4, 4], 6) == [4]
    assert marked([6, 6, 5, 6, 6, 4, 4, 4, 4, 4, 4], 6) == [6]
    assert marked([6, 6, 6, 4, 6, 5], 6) == marked([6, 6, 6, 5, 5, 5], 6) == []


def test_a_small_step_shows_in_a_steady_suite_and_a_larger_one_is_lost_in_a_noisy_one():
    assert marked([80] * 10 + [75], 100) == [11]
    assert marked([90, 70, 100, 80, 65], 100) == []
    assert drifts([0.9] * 10 + [0.895], 10_000)[-1] is None


@pytest.mark.parametrize(("attempts", "accuracy"), [(6, 0.9), (20, 0.97), (20, 0.9), (20, 0.6), (100, 0.8)])
def test_under_one_steady_run_in_a_hundred_is_marked(attempts, accuracy):
    chance = random.Random(1)
    months = [[sum(chance.random() < accuracy for _ in range(attempts)) for _ in range(30)] for _ in range(100)]
    assert sum(len(marked(month, attempts)) for month in months) < 0.01 * 30 * len(months)


def test_lost_attempts_account_for_a_fall_only_as_far_as_they_can():
    steady = [Reading(0.8, 20)] * 3
    assert levels([*steady, Reading(0.5, 8, lost=12)])[-1] is None
    assert levels([*steady, Reading(0.2, 20), Reading(0.5, 8, lost=12)])[-2:] == [0.2, None]
    assert levels([*steady, Reading(0, 18, lost=2)])[-1] == 0.1
