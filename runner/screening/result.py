"""The results of screening, which are also its JSON output and what the store keeps of a round."""

from typing import Literal

from runner.core.spec import Spec
from runner.core.text import count
from runner.screening.tracker import Capability, MissingScores, Normalization, Score, Weights
from runner.stats.intervals import Interval


class WeightBasis(Spec):
    """Whether the weights are a prior or a fit, and on how many models."""

    kind: Literal["prior", "fit"] = "prior"
    models: int = 0

    def __str__(self) -> str:
        return f"a fit on {count(self.models, 'model')}" if self.kind == "fit" else "a prior, fitted on no model"


class ModelRank(Spec):
    """One model. The figures are None for one that is not ranked."""

    name: str
    target: str
    eligible: bool
    failed_gates: tuple[str, ...]
    reasons: tuple[str, ...]  # why it is not on the shortlist
    scores: dict[str, Score]
    missing: tuple[str, ...]
    weight_covered: float  # the share of all the weight for which it has scores
    rank: int | None = None
    composite: float | None = None
    composite_at_most: float | None = None  # were each missing score the best
    normalized: dict[str, float] | None = None
    contributions: dict[str, float] | None = None  # they add up to the composite
    shortlist_share: float | None = None  # how often it is shortlisted when the weights move


class Correlation(Spec):
    n: int
    spearman: float | None = None
    interval: Interval | None = None
    kendall: float | None = None
    kendall_interval: Interval | None = None


class Accuracy(Spec):
    run_id: str
    accuracy: float
    interval: Interval


class InternalResults(Spec):
    """How the models did on the internal suites, over the cases that all of them have a verdict on."""

    run_ids: tuple[str, ...]
    cases: int
    models: dict[str, Accuracy]
    left_out: dict[str, str]  # why, by target


class LeaveOneOut(Spec):
    """Spearman's correlation with accuracy, where each model's composite has weights that were fitted without it."""

    prior: float
    revised: float
    gain: float


class Revision(Spec):
    basis: WeightBasis
    kept: str | None = None  # why the weights stay as they are
    prior: Weights
    fit: Weights | None = None  # before it is shrunk
    fit_share: float = 0
    p_value: float | None = None
    leave_one_out: LeaveOneOut | None = None


class Screening(Spec):
    as_of: str | None
    normalization: Normalization
    missing_scores: MissingScores
    capabilities: dict[str, Capability]
    weights: Weights
    basis: WeightBasis
    unscored: tuple[str, ...]  # the capabilities in which no eligible model has a score
    models: tuple[ModelRank, ...]  # the best first
    shortlist: tuple[str, ...]
    stability: float | None  # how often the shortlist is the same when the weights move
    notes: tuple[str, ...] = ()
    sources: dict[str, str]  # SHA-256 by file


class ScreeningRound(Screening):
    """A screening, compared with internal results."""

    evidence: InternalResults
    correlation: Correlation
    capability_correlations: dict[str, Correlation]
    revision: Revision
    revised_weights: Weights
