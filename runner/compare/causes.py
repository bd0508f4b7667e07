"""Which causes of failure grew or shrank from one side to the other."""

from collections import Counter
from typing import NamedTuple, get_args

from runner.compare.pairing import PairedKind, walk
from runner.compare.sides import Side
from runner.core.explanation import FailureCause


class CauseChange(NamedTuple):
    """The numbers are of paired cases that fail with these causes."""

    causes: tuple[FailureCause, ...]
    base: int
    candidate: int
    shared: tuple[str, int] | None  # what most of the cases that newly have them share, and how many do


def cause_changes(base: Side, candidate: Side) -> list[CauseChange] | None:
    """Those that grew most come first. None if any failure is unexplained, since the counts would then mislead."""
    explained = [{(each.suite, each.case): each.explanation for each in side.explained()} for side in (base, candidate)]
    if not any(explained):
        return None
    counts = Counter[tuple[FailureCause, ...]](), Counter[tuple[FailureCause, ...]]()
    shared: dict[tuple[FailureCause, ...], Counter[str]] = {}
    for pair in walk(base, candidate):
        if pair.kind not in get_args(PairedKind):
            continue
        before, after = found = [known.get((pair.suite, pair.case)) for known in explained]
        for result, explanation, counter in zip((pair.base, pair.candidate), found, counts, strict=True):
            if explanation:
                counter[explanation.causes] += 1
            elif result and result.tally.passed < result.tally.scored:
                return None
        if after and not (before and before.causes == after.causes):
            shared.setdefault(after.causes, Counter()).update(after.shared)
    changes = []
    for causes in counts[0] | counts[1]:
        common = (each for each in shared.get(causes, Counter()).most_common(1) if each[1] > 1)
        changes.append(CauseChange(causes, counts[0][causes], counts[1][causes], next(common, None)))
    return sorted(changes, key=lambda change: (change.base - change.candidate, change.causes))
