import random

import pytest

from runner.compare.drift import WINDOW, drifts


def test_a_step_is_marked_with_its_size_once_there_is_a_history():
    assert drifts([1, 1, 0.5]) == [None] * 3
    *before, last = drifts([0.9, 0.91, 0.89, 0.9, 0.7])
    assert before == [None] * 4
    assert last == pytest.approx((0.9, -0.2))


def test_the_same_step_is_no_drift_in_a_noisy_suite_and_a_tiny_one_never_is():
    assert drifts([0.9, 0.7, 1.0, 0.8, 0.65])[-1] is None
    assert drifts([0.9] * 10 + [0.895])[-1] is None


def test_about_one_steady_run_in_a_hundred_is_marked():
    chance = random.Random(1)
    found = drifts([sum(chance.random() < 0.8 for _ in range(100)) / 100 for _ in range(5000)])[WINDOW:]
    assert 0.004 < sum(each is not None for each in found) / len(found) < 0.02
