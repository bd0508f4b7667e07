"""A screening round: compares the benchmark ranking with the models' accuracy on the user's own suites."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from runner.compare.sides import Side
from runner.core.errors import EvalError
from runner.render.numbers import some
from runner.screening.correlation import correlate
from runner.screening.result import Accuracy, Correlation, InternalResults, Screening, ScreeningRound
from runner.screening.revision import revise
from runner.screening.tracker import Tracker
from runner.stats import intervals
from runner.stats.intervals import CaseScore

LEAST_SHARE = 0.5  # of the cases that the best-covered model has a verdict on


def evaluate_screening(tracker: Tracker, screening: Screening, sides: Sequence[Side]) -> ScreeningRound:
    evidence = _internal_results(screening, sides)
    models = [model for model in screening.models if model.name in evidence.models]
    accuracies = [evidence.models[model.name].accuracy for model in models]
    normalized = [model.normalized or {} for model in models]

    def by_capability(name: str) -> Correlation:
        """Uses raw scores, signed so that more is better, since clipping them to bounds would create ties."""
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


def _internal_results(screening: Screening, sides: Sequence[Side]) -> InternalResults:
    """If a model is in several runs, use the last run that has a verdict for it."""
    scored = {side.name: sum(1 for _ in _verdicts(side, "")) for side in sides}
    by_target = {side.target: side for side in sorted(sides, key=lambda side: scored[side.name] > 0)}
    models = [model for model in screening.models if model.target in by_target]
    if not models:
        wanted = some(model.target for model in screening.models)[1]
        raise EvalError(f"no target of the run ({some(by_target)[1]}) is a model of the tracker ({wanted})")
    known = {model.target for model in models}
    left_out = {target: "no model of the tracker" for target in by_target if target not in known}
    most = max((scored[by_target[model.target].name] for model in models if model.rank), default=0)
    chosen = {}
    for model in models:
        cases = scored[by_target[model.target].name]
        if not model.rank:
            left_out[model.target] = f"it has no composite: {'; '.join(model.reasons)}"
        elif not cases or cases < LEAST_SHARE * most:
            left_out[model.target] = f"it has a verdict on {cases:,} of {most:,} cases" if most else "it has no verdict"
        else:
            chosen[model.name] = by_target[model.target]
    if not chosen:
        raise EvalError("there is nothing to correlate. " + " ".join(f"{t}: {why}." for t, why in left_out.items()))
    scores = _common_case_scores(chosen)
    if not (cases := next(iter(scores.values())).total()):
        raise EvalError("no case has a verdict for every model; run them all on the same suites")
    accuracies = {
        name: Accuracy(
            run_id=chosen[name].run_id,
            accuracy=round(intervals.accuracy(each), 12),  # so that equal accuracies tie
            interval=intervals.accuracy_interval(each),
        )
        for name, each in scores.items()
    }
    run_ids = tuple(dict.fromkeys(side.run_id for side in sides))
    return InternalResults(run_ids=run_ids, cases=cases, models=accuracies, left_out=left_out)


def _common_case_scores(sides: dict[str, Side]) -> dict[str, Counter[CaseScore]]:
    """Counts only cases that every model has a verdict on, unedited, so that no model gets an easier set."""
    scores: dict[str, Counter[CaseScore]] = {name: Counter() for name in sides}
    merged = heapq.merge(*(_verdicts(side, name) for name, side in sides.items()))
    for _, group in groupby(merged, lambda verdict: verdict[0]):
        found = list(group)
        if len(found) == len(sides) and len({digest for _, _, digest, _ in found if digest}) <= 1:
            for _, name, _, score in found:
                scores[name][score] += 1
    return scores


def _verdicts(side: Side, name: str) -> Iterator[tuple[tuple[str, str], str, str | None, CaseScore]]:
    return (((case.suite, case.case), name, case.digest, case.tally) for case in side.cases() if case.tally.scored)
