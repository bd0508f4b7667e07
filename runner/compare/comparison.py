"""Whether a candidate is better than its base, worse, equivalent, or not shown to be any of these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from runner.compare.causes import CauseChange, cause_changes
from runner.compare.pairing import CaseChange, CasePair, Kind, Pairing, UnpairedKind, walk
from runner.compare.settings import PromptChange, SettingChange, prompt_changes, setting_changes
from runner.compare.sides import Side
from runner.core.text import count
from runner.render import numbers
from runner.stats import paired
from runner.stats.intervals import Interval

Verdict = Literal["better", "worse", "equivalent", "inconclusive"]
ALPHA = 0.05
DEFAULT_MARGIN = 0.05


@dataclass(frozen=True, slots=True)
class AccuracyDifference:
    """The difference in accuracy, candidate minus base, on the paired cases."""

    difference: float
    interval: Interval
    cautious_interval: Interval  # wider only with repeats
    detectable_gap: float
    test: str
    raw_p_value: float
    p_value: float  # after Holm's correction

    def verdict(self, margin: float) -> Verdict:
        if self.p_value < ALPHA:
            return "better" if self.difference > 0 else "worse"
        return "equivalent" if max(map(abs, self.cautious_interval)) <= margin else "inconclusive"

    def __str__(self) -> str:
        low, high = map(numbers.points, self.interval)
        difference = numbers.points(self.difference)
        return f"{difference} points (95% interval {low} to {high}), {numbers.p_value(self.p_value)}"


@dataclass(frozen=True, kw_only=True)
class Comparison:
    base: Side
    candidate: Side
    margin: float
    estimate: AccuracyDifference | None  # None where no case could be paired
    worst_case: AccuracyDifference | None  # with the candidate's target errors counted as failures
    target_faults: int  # the number of those errors

    counts: Mapping[Kind, int]
    cases: Mapping[Kind, Sequence[CasePair]]  # in suite order; see `pairing.MOST_LISTED`
    changes: Mapping[
        str, CaseChange
    ]  # whichever are known of accuracy, score, meanLatencyMs, p50Ms, p95Ms, tokens, cost
    settings: tuple[SettingChange, ...] | None
    prompts: tuple[PromptChange, ...] | None
    causes: Sequence[CauseChange] | None = None  # None unless the failures of both sides are explained

    @property
    def unpaired(self) -> int:
        return sum(self.counts[kind] for kind in get_args(UnpairedKind))

    @property
    def paired(self) -> int:
        return sum(self.counts.values()) - self.unpaired

    @property
    def verdict(self) -> Verdict:
        return (
            "inconclusive" if self.estimate is None or self._depends_on_errors else self.estimate.verdict(self.margin)
        )

    @property
    def _depends_on_errors(self) -> bool:
        """A model that times out on the hard cases must not look better because they are left out."""
        if self.estimate is None or self.worst_case is None:
            return False
        verdict = self.estimate.verdict(self.margin)
        return verdict in ("better", "equivalent") and self.worst_case.verdict(self.margin) != verdict

    @property
    def reason(self) -> str:
        """Why this is the verdict, as a sentence."""
        if self.estimate is None:
            return "No case has a verdict on both sides."
        if self._depends_on_errors:
            faults, otherwise = count(self.target_faults, "attempt"), self.estimate.verdict(self.margin)
            return f"It would be {otherwise}, but not if the {faults} that it left unanswered count as failures."
        margin = f"the margin of {self.margin * 100:g} points"
        if self.verdict == "equivalent":
            return f"The whole interval lies within {margin}."
        if self.verdict == "inconclusive" and max(map(abs, self.estimate.interval)) <= self.margin:
            return f"The interval lies within {margin}, but the cases are too few to rule out rare, large changes."
        if self.verdict == "inconclusive":
            return f"The difference could be chance, but the interval reaches beyond {margin}."
        return "Chance is an unlikely cause of a difference this large."


def compare(pairs: Sequence[tuple[Side, Side]], margin: float = DEFAULT_MARGIN) -> list[Comparison]:
    """Compare each base with its candidate, as `sides.pairs` gives them."""
    comparisons = compare_paired([(base, candidate, _pair_up(base, candidate)) for base, candidate in pairs], margin)
    return [replace(each, causes=cause_changes(each.base, each.candidate)) for each in comparisons]


def _pair_up(base: Side, candidate: Side) -> Pairing:
    pairing = Pairing()
    for pair in walk(base, candidate):
        pairing.add(pair)
    return pairing


def compare_paired(family: Sequence[tuple[Side, Side, Pairing]], margin: float) -> list[Comparison]:
    """Holm's correction is applied across all of these comparisons."""
    estimates = _corrected([_estimate(pairing.differences) for _, _, pairing in family])
    worst_cases = _corrected([_estimate(pairing.worst_case) for _, _, pairing in family])
    return [
        Comparison(
            base=base,
            candidate=candidate,
            margin=margin,
            estimate=estimate,
            worst_case=worst_case if pairing.target_faults else None,
            target_faults=pairing.target_faults,
            counts=pairing.counts,
            cases={kind: sorted(pairs, key=_suite_order) for kind, pairs in pairing.listed.items()},
            changes=_changes(base, candidate, pairing),
            settings=setting_changes(base, candidate),
            prompts=prompt_changes(base, candidate),
        )
        for (base, candidate, pairing), estimate, worst_case in zip(family, estimates, worst_cases, strict=True)
    ]


def _estimate(differences: paired.Differences) -> AccuracyDifference | None:
    if not differences:
        return None
    test, p = paired.p_value(differences)
    intervals = paired.interval(differences), paired.cautious_interval(differences)
    return AccuracyDifference(paired.mean(differences), *intervals, paired.detectable_gap(differences), test, p, p)


def _corrected(estimates: Sequence[AccuracyDifference | None]) -> list[AccuracyDifference | None]:
    adjusted = iter(paired.holm([each.raw_p_value for each in estimates if each]))
    return [each and replace(each, p_value=next(adjusted)) for each in estimates]


def _changes(base: Side, candidate: Side, pairing: Pairing) -> dict[str, CaseChange]:
    before, after = base.latency(), candidate.latency()
    changes = {
        "accuracy": pairing.change("accuracy"),
        "score": pairing.change("score"),
        "meanLatencyMs": pairing.change("duration_ms"),
        "p50Ms": CaseChange(before.p50, after.p50) if before and after else None,
        "p95Ms": CaseChange(before.p95, after.p95) if before and after else None,
        "tokens": pairing.change("tokens"),
        "cost": pairing.change("cost"),
    }
    return {name: change for name, change in changes.items() if change}


def _suite_order(pair: CasePair) -> int:
    return next(side.case_id for side in (pair.candidate, pair.base) if side)
