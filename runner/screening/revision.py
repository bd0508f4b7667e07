"""Weights that are fitted to accuracy, and shrunk toward the prior."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from runner.core.text import count
from runner.render.numbers import p_value
from runner.screening.correlation import correlate
from runner.screening.result import LeaveOneOut, Revision, WeightBasis
from runner.screening.tracker import Tracker, Weights

Array = NDArray[np.float64]

FEWEST_MODELS = 6
SHUFFLES = 999
ALPHA = 0.05


def revise(
    tracker: Tracker, basis: WeightBasis, normalized: Sequence[dict[str, float]], accuracies: Sequence[float]
) -> tuple[Weights, Revision]:
    """`normalized` and `accuracies` have an item for each model. `basis` is that of the tracker's present weights."""
    n, prior = len(accuracies), tracker.prior

    def keep(why: str, **found: object) -> tuple[Weights, Revision]:
        return tracker.weights, Revision(basis=basis, prior=prior, kept=why).model_copy(update=found)

    if n < FEWEST_MODELS:
        return keep(f"with {count(n, 'model')} there are fewer than six, too few for a fit")
    # A missing score is the worst here too: the weights are for the composite as it is really made.
    x = np.array([[model.get(name, 0.0) for name in prior] for model in normalized])
    y, start = np.array(accuracies, dtype=float), np.array(list(prior.values()))
    free = np.array([tracker.capabilities[name].fit and _is_informative(name, normalized) for name in prior])
    if free.sum() < 2 or not start[free].any():
        return keep("a fit needs two capabilities that are no preference, and in which six models have varied scores")
    if not np.ptp(y):
        return keep("every model has the same accuracy")

    def shrunk(x: Array, y: Array) -> Array:
        share = len(y) / (len(y) + tracker.prior_strength)
        weights: Array = start + share * (_fit(x, y, start, free) - start)
        return weights

    chance = _permutation_p_value(x[:, free], y)
    held_out = [float(x[i] @ shrunk(np.delete(x, i, 0), np.delete(y, i))) for i in range(n)]
    found = {"p_value": chance, "leave_one_out": _gain((x @ start).tolist(), held_out, accuracies)}
    # Scaled to a fixed sum, coefficients fitted to noise look as strong as real ones, however many models there are.
    if chance > ALPHA:
        return keep(f"the scores explain accuracy no better than chance would ({p_value(chance)})", **found)
    revision = Revision(
        basis=WeightBasis(kind="fit", models=n),
        prior=prior,
        fit=dict(zip(prior, _fit(x, y, start, free).tolist(), strict=True)),
        fit_share=n / (n + tracker.prior_strength),
    )
    return dict(zip(prior, shrunk(x, y).tolist(), strict=True)), revision.model_copy(update=found)


def _is_informative(name: str, normalized: Sequence[dict[str, float]]) -> bool:
    known = [model[name] for model in normalized if name in model]
    return len(known) >= FEWEST_MODELS and len(set(known)) > 1


def _fit(x: Array, y: Array, prior: Array, free: NDArray[np.bool_]) -> Array:
    """Redistributes the total weight of the `free` capabilities among them."""
    coefficients, _ = _regress(x[:, free], y, prior=prior[free])
    weights = prior.copy()
    if coefficients.sum() > 1e-9:
        weights[free] = prior[free].sum() * coefficients / coefficients.sum()
    return weights


def _regress(x: Array, y: Array, prior: Array | None = None) -> tuple[Array, float]:
    """Non-negative least squares with an intercept: the coefficients, and the size of what they leave unexplained.

    Capabilities that move in step fit equally well in any mix. A slight penalty picks the mix nearest to `prior`.
    """
    x, y = x - x.mean(axis=0), y - y.mean()
    if prior is not None:
        aside = np.eye(len(prior)) - np.outer(prior, prior) / (prior @ prior)
        x, y = np.vstack([x, 1e-4 * aside]), np.concatenate([y, np.zeros(len(prior))])
    coefficients, residual = nnls(x, y, maxiter=100 * x.shape[1])
    return coefficients, float(residual)


def _permutation_p_value(x: Array, y: Array) -> float:
    """How often the accuracies fit as well when they are shuffled among the models."""
    random, residual = np.random.default_rng(0), _regress(x, y)[1]
    as_good = sum(_regress(x, random.permutation(y))[1] <= residual + 1e-9 for _ in range(SHUFFLES))
    return (as_good + 1) / (SHUFFLES + 1)


def _gain(prior: Sequence[float], held_out: Sequence[float], accuracies: Sequence[float]) -> LeaveOneOut:
    before, after = (correlate([round(c, 12) for c in each], accuracies).spearman or 0 for each in (prior, held_out))
    return LeaveOneOut(prior=before, revised=after, gain=after - before)
