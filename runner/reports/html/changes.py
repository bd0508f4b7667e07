"""The steps of two traces side by side, with the words and cells that differ marked."""

from typing import NamedTuple

from runner.core.transcript import TraceStep
from runner.reports.alignment import StepPair, canonical, paired_steps
from runner.reports.html.result_view import ResultView, StepView, kept_places


class StepPairView(NamedTuple):
    steps: tuple[StepView | None, ...]  # the base's and the candidate's
    same: bool
    skipped_before: int  # pairs left out just before this one


class TraceDiffView(NamedTuple):
    pairs: list[StepPairView]
    differing: int
    more_differing: int


def trace_diff(base: ResultView, candidate: ResultView) -> TraceDiffView:
    """Of long traces, the steps that are cited, those that differ, the first and the last."""
    pairs = list(paired_steps(base.every_step, candidate.every_step))
    same = list(map(_is_same, pairs))
    cited = [at for at, (one, other) in enumerate(pairs) if _is_cited(base, one) or _is_cited(candidate, other)]
    differing = sorted((at for at in range(len(pairs)) if not same[at]), key=lambda at: None in pairs[at])
    kept = kept_places(len(pairs), [*cited, *differing], len(cited) + base.limits.steps)
    shown = []
    for at, skipped in kept.items():
        one, other = pairs[at]
        steps = one and base.step(one, other), other and candidate.step(other, one)
        shown.append(StepPairView(steps, same[at], skipped))
    return TraceDiffView(shown, len(differing), len(differing - kept.keys()))


def _is_same(pair: StepPair) -> bool:
    one, other = pair
    return bool(one and other and one.tool == other.tool and canonical(one.parts) == canonical(other.parts))


def _is_cited(view: ResultView, step: TraceStep | None) -> bool:
    return step is not None and step.number in view.cited
