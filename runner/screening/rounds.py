"""One turn of the loop: a screening, held against internal results."""

from collections.abc import Iterator, Sequence

from runner.compare.sides import Side
from runner.screening.correlation import correlate
from runner.screening.evidence import gather
from runner.screening.result import Correlation, InternalResults, Screening, ScreeningRound
from runner.screening.revision import revise
from runner.screening.tracker import Tracker


def evaluate_screening(tracker: Tracker, screening: Screening, sides: Sequence[Side]) -> ScreeningRound:
    evidence = gather(screening, sides)
    models = [model for model in screening.models if model.name in evidence.models]
    accuracies = [evidence.models[model.name].accuracy for model in models]
    normalized = [model.normalized or {} for model in models]

    def by_capability(name: str) -> Correlation:
        """Over the models that have a score, turned so that more is better. Bounds would cut off and tie some."""
        sign = 1 if tracker.capabilities[name].higher_is_better else -1
        known = [(model, accuracy) for model, accuracy in zip(models, accuracies, strict=True) if name in model.scores]
        return correlate([sign * model.scores[name].value for model, _ in known], [accuracy for _, accuracy in known])

    weights, revision = revise(tracker, screening.basis, normalized, accuracies)
    return ScreeningRound(
        **dict(screening) | {"notes": (*screening.notes, *_notes(tracker, screening, evidence, sides))},
        evidence=evidence,
        correlation=correlate([model.composite or 0 for model in models], accuracies),
        capability_correlations={name: by_capability(name) for name in tracker.capabilities},
        revision=revision,
        revised_weights=weights,
    )


def _notes(tracker: Tracker, screening: Screening, evidence: InternalResults, sides: Sequence[Side]) -> Iterator[str]:
    yield (
        f"{len(evidence.models)} of {len(screening.models)} models were compared. "
        "A shortlist narrows the range of scores, and so understates the correlation."
    )
    for run_id in dict.fromkeys(side.run_id for side in sides if not side.finished):
        yield f"Run {run_id} is not complete."
    if tracker.fit and not set(tracker.fit.runs).isdisjoint(evidence.run_ids):
        yield "The weights were fitted on these results, which flatters the composite. Go by the leave-one-out figure."
