import numpy as np
import pytest

from runner.screening.correlation import correlate
from runner.screening.result import WeightBasis
from runner.screening.revision import revise
from tests.support.trackers import tracker

NAMES = ("a", "b", "c", "d")
PRIOR, TRUE = np.full(4, 0.25), np.array([0.6, 0.3, 0.1, 0])
SEEDS = range(20)


def simulate(n, seed, *, signal=0.5, noise=0.03):
    random = np.random.default_rng(seed)
    scores = random.uniform(size=(n, 4))
    accuracies = 0.3 + signal * scores @ TRUE + random.normal(0, noise, n)
    normalized = [dict(zip(NAMES, row, strict=True)) for row in scores]
    weights, revision = revise(tracker(dict.fromkeys(NAMES, 1)), WeightBasis(), normalized, accuracies.tolist())
    assert min(weights.values()) >= 0
    assert sum(weights.values()) == pytest.approx(1)
    return np.array(list(weights.values())), revision


def mean_distance(to, n, **world):
    """The share of the weight that is in the wrong place."""
    distance = np.mean([abs(simulate(n, seed, **world)[0] - to).sum() / 2 for seed in SEEDS])
    print(f"{n} models: {distance:.1%} from {to}")
    return distance


def test_the_fit_approaches_the_true_weights_as_models_are_added():
    distances = [mean_distance(TRUE, n) for n in (5, 8, 16, 40, 160)]
    assert distances == sorted(set(distances), reverse=True)
    assert distances[0] == pytest.approx(0.4)
    assert distances[-1] < 0.05


@pytest.mark.parametrize("n", [8, 16, 40, 160])
def test_pure_noise_leaves_the_weights_near_the_prior(n):
    assert mean_distance(PRIOR, n, signal=0) < 0.06


def test_the_fit_counts_n_in_n_plus_ten():
    weights, revision = simulate(10, 0, noise=0)
    assert (revision.basis, revision.fit_share) == (WeightBasis(kind="fit", models=10), 0.5)
    assert weights == pytest.approx((TRUE + PRIOR) / 2, abs=1e-4)
    assert revision.leave_one_out.gain > 0


def test_five_models_keep_the_prior():
    weights, revision = simulate(5, 0, noise=0)
    assert (list(weights), revision.basis) == (list(PRIOR), WeightBasis())
    assert "fewer than six" in revision.kept


def test_a_preference_and_a_capability_with_few_scores_keep_their_weights():
    stated = tracker({"a": 0.2, "b": 0.4, "rare": 0.1, "cost": {"weight": 0.3, "fit": False}}, priorStrength=0)
    models = [{"a": n / 9, "b": n * 7 % 10 / 9, "cost": n / 9} | ({"rare": n / 9} if n > 5 else {}) for n in range(10)]
    weights, _ = revise(stated, WeightBasis(), models, [n / 10 for n in range(10)])
    assert weights == pytest.approx({"a": 0.6, "b": 0, "rare": 0.1, "cost": 0.3}, abs=1e-4)


def test_capabilities_that_move_in_step_keep_their_proportion():
    models = [{"a": n / 9, "b": n / 9} for n in range(10)]
    weights, _ = revise(tracker({"a": 0.3, "b": 0.7}), WeightBasis(), models, [n / 10 for n in range(10)])
    assert weights == pytest.approx({"a": 0.3, "b": 0.7}, abs=1e-4)


@pytest.mark.parametrize("accuracies", [[0.5] * 8, [1 - n / 8 for n in range(8)]], ids=["level", "reversed"])
def test_accuracy_that_no_weights_explain_keeps_the_prior(accuracies):
    models = [{"a": n / 7, "b": (n / 7) ** 2} for n in range(8)]
    weights, revision = revise(tracker({"a": 0.5, "b": 0.5}), WeightBasis(), models, accuracies)
    assert (weights, revision.basis.kind) == ({"a": 0.5, "b": 0.5}, "prior")


def test_correlations_by_hand():
    found = correlate([1, 2, 3, 4, 5, 6], [2, 1, 4, 3, 6, 5])
    assert (found.spearman, found.kendall) == pytest.approx((1 - 6 * 6 / 210, 9 / 15))
    assert correlate([1, 2], [1, 2]).spearman is correlate([1, 2, 3], [4, 4, 4]).spearman is None


def test_a_perfect_order_of_few_models_is_no_certainty():
    assert correlate([1, 2, 3], [1, 2, 3]).interval == (-1, 1)
    low, high = correlate(range(5), range(5)).interval
    assert (low < 0, high) == (True, 1)


@pytest.mark.parametrize("n", [6, 12, 30])
def test_the_intervals_cover_the_true_correlations(n):
    random, r = np.random.default_rng(n), 0.7
    found = [correlate(*random.multivariate_normal([0, 0], [[1, r], [r, 1]], n).T.tolist()) for _ in range(300)]
    rho, tau = 6 / np.pi * np.arcsin(r / 2), 2 / np.pi * np.arcsin(r)
    assert np.mean([each.interval[0] <= rho <= each.interval[1] for each in found]) > 0.92
    assert np.mean([each.kendall_interval[0] <= tau <= each.kendall_interval[1] for each in found]) > 0.92
