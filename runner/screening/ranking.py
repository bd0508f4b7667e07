"""From scores to a shortlist."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np

from runner.screening.result import ModelRank, Screening, WeightBasis
from runner.screening.tracker import Capability, Normalization, TrackedModel, Tracker, Weights, shares

DRAWS = 2000
MAX_WEIGHT_FACTOR = 2  # in each draw, every weight is multiplied by between 1/2 and 2
_DIGITS = 12  # composites that differ by less are tied


def screen(tracker: Tracker, sources: dict[str, str]) -> Screening:
    weights = tracker.weights
    failures = {model.name: tracker.gates.failures(model) for model in tracker.models}
    eligible = [model for model in tracker.models if not failures[model.name]]
    scored = [name for name in weights if any(name in model.scores for model in eligible)]
    counted = [name for name in scored if weights[name]]
    ranks = {model.name: _unranked(model, failures[model.name], tracker, counted) for model in tracker.models}
    ranked = _rank(tracker, [model for model in eligible if not ranks[model.name].reasons], ranks, scored)
    size = min(tracker.shortlist, len(ranked))
    stability, chances = _stability(ranked, size) if ranked else (None, [])
    ranked = [
        each.model_copy(update={"rank": rank, "shortlist_share": chance, "reasons": _shortlist_reasons(rank, size)})
        for rank, (each, chance) in enumerate(zip(ranked, chances, strict=True), 1)
    ]
    return Screening(
        as_of=tracker.as_of.date().isoformat() if tracker.as_of else None,
        normalization=tracker.normalization,
        missing_scores=tracker.missing_scores,
        capabilities=tracker.capabilities,
        weights=weights,
        basis=WeightBasis(kind="fit", models=tracker.fit.models) if tracker.fit else WeightBasis(),
        unscored=tuple(name for name in weights if eligible and name not in scored),
        models=(*ranked, *(each for each in ranks.values() if each.reasons)),
        shortlist=tuple(each.name for each in ranked[:size]),
        stability=stability,
        notes=tuple(_notes(tracker, ranked, size)),
        sources=sources,
    )


def normalize(scores: dict[str, float], capability: Capability, method: Normalization) -> dict[str, float]:
    """From 0 for the worst to 1 for the best. If all scores are equal, they are all 0.5."""
    scale = math.log if capability.scale == "log" else float
    ordered = sorted(map(scale, scores.values()))

    def place(value: float) -> float:
        low, high = map(scale, capability.bounds) if capability.bounds else (ordered[0], ordered[-1])
        if low == high:
            return 0.5
        if method == "rank" and not capability.bounds:
            return (bisect_left(ordered, value) + bisect_right(ordered, value) - 1) / 2 / (len(ordered) - 1)
        return min(max((value - low) / (high - low), 0), 1)

    places = {name: place(scale(score)) for name, score in scores.items()}
    return places if capability.higher_is_better else {name: 1 - each for name, each in places.items()}


def _unranked(model: TrackedModel, failures: dict[str, str], tracker: Tracker, counted: Sequence[str]) -> ModelRank:
    """A model before ranking. It has `reasons` if it cannot be ranked."""
    reasons, lacking = list(failures.values()), [name for name in counted if name not in model.scores]
    if not reasons and len(lacking) == len(counted):
        reasons = ["no score in any capability that has weight"]
    elif not reasons and lacking and tracker.missing_scores == "exclude":
        reasons = [f"no score for {', '.join(lacking)}"]
    weights = tracker.weights
    return ModelRank(
        name=model.name,
        target=model.target or model.name,
        eligible=not failures,
        failed_gates=tuple(failures),
        reasons=tuple(reasons),
        scores=model.scores,
        missing=tuple(name for name in weights if name not in model.scores),
        weight_covered=round(math.fsum(weights[name] for name in model.scores), _DIGITS),
    )


def _rank(
    tracker: Tracker, models: list[TrackedModel], ranks: dict[str, ModelRank], scored: list[str]
) -> list[ModelRank]:
    """A missing score counts as the worst. Otherwise a model would gain by not publishing a bad score."""
    if not models:
        return []
    weights: Weights = shares({name: tracker.weights[name] for name in scored})
    places = {
        name: normalize(
            {model.name: model.scores[name].value for model in models if name in model.scores},
            tracker.capabilities[name],
            tracker.normalization,
        )
        for name in scored
    }

    def weigh(model: TrackedModel) -> ModelRank:
        normalized = {name: places[name][model.name] for name in scored if name in model.scores}
        contributions = {name: weight * normalized.get(name, 0) for name, weight in weights.items()}
        composite = math.fsum(contributions.values())
        unknown = math.fsum(weight for name, weight in weights.items() if name not in normalized)
        figures = {"composite": round(composite, _DIGITS), "composite_at_most": round(composite + unknown, _DIGITS)}
        return ranks[model.name].model_copy(
            update={"normalized": normalized, "contributions": contributions, **figures}
        )

    return sorted(map(weigh, models), key=lambda each: (-(each.composite or 0), -each.weight_covered, each.name))


def _stability(ranked: Sequence[ModelRank], size: int) -> tuple[float, list[float]]:
    """Under seeded random weights: how often the shortlist stays the same, and how often each model is on it."""
    parts = np.array([[part for _, part in sorted((each.contributions or {}).items())] for each in ranked])
    same, times = 0, np.zeros(len(ranked))
    for factors in float(MAX_WEIGHT_FACTOR) ** np.random.default_rng(0).uniform(-1, 1, (DRAWS, parts.shape[1])):
        chosen = np.argsort(-(parts @ factors).round(_DIGITS), kind="stable")[:size]
        times[chosen] += 1
        same += int(chosen.max() < size)
    return same / DRAWS, list((times / DRAWS).tolist())


def _shortlist_reasons(rank: int, size: int) -> tuple[str, ...]:
    return (f"ranked {rank}, and the shortlist holds {size}",) if rank > size else ()


def _notes(tracker: Tracker, ranked: Sequence[ModelRank], size: int) -> list[str]:
    notes = []
    if tracker.fitted and not tracker.fit:
        notes.append("The weights were changed after their last fit, so they count as a new prior.")
    for each in ranked[size:]:
        last = ranked[size - 1]
        if each.composite == last.composite:
            notes.append(f"{each.name} ties with {last.name}; ties go to more weight covered, and then by name.")
        elif (each.composite_at_most or 0) > (last.composite or 0):
            lacking = ", ".join(name for name in each.missing if name in (each.contributions or ()))
            notes.append(f"{each.name} might make the shortlist if it had a score for {lacking}.")
    return notes
