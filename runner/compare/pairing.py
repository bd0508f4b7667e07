"""Pairs the cases of two sides, and classifies how each one changed or why it could not be paired."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

from runner.compare.sides import CaseResult, Side
from runner.stats.intervals import CaseScore

PairedKind = Literal["broken", "fixed", "worsened", "improved", "drifted", "unchanged"]
UnpairedKind = Literal["added", "removed", "edited", "degraded", "skipped", "unfinished"]
Kind = PairedKind | UnpairedKind

MOST_LISTED = 1000  # of each kind but broken and fixed, which are listed whole
_MEASURES = ("score", "duration_ms", "tokens", "cost")


class CasePair(NamedTuple):
    suite: str
    case: str
    kind: Kind
    base: CaseResult | None
    candidate: CaseResult | None


class CaseChange(NamedTuple):
    base: float
    candidate: float


def walk(base: Side, candidate: Side) -> Iterator[CasePair]:
    """Both sides come sorted by name, so neither has to be loaded into memory."""
    merged = heapq.merge(_keyed(base, "base"), _keyed(candidate, "candidate"))
    for (suite, case), found in groupby(merged, lambda item: item[0]):
        sides = {role: result for _, role, result in found}
        before, after = sides.get("base"), sides.get("candidate")
        yield CasePair(suite, case, _kind(before, after), before, after)


def _keyed(side: Side, role: str) -> Iterator[tuple[tuple[str, str], str, CaseResult]]:
    return (((result.suite, result.case), role, result) for result in side.cases())


def _kind(base: CaseResult | None, candidate: CaseResult | None) -> Kind:
    if base is None or candidate is None:
        return "added" if base is None else "removed"
    if base.digest and candidate.digest and base.digest != candidate.digest:
        return "edited"
    for side in (candidate, base):
        if not side.tally.scored:
            return "degraded" if side.degraded else "skipped" if side.skipped else "unfinished"
    before, after = base.tally, candidate.tally
    if after.rate < before.rate:
        return "broken" if after.mostly_fails and not before.mostly_fails else "worsened"
    if after.rate > before.rate:
        return "fixed" if before.mostly_fails and not after.mostly_fails else "improved"
    answers = base.answer_digests, candidate.answer_digests
    return "drifted" if all(answers) and answers[0].isdisjoint(answers[1]) else "unchanged"


@dataclass
class Pairing:
    """Takes the pairs one at a time, and keeps only what a comparison needs of them."""

    counts: Counter[Kind] = field(default_factory=Counter)
    listed: defaultdict[Kind, list[CasePair]] = field(default_factory=lambda: defaultdict(list))
    differences: Counter[float] = field(default_factory=Counter)
    worst_case: Counter[float] = field(default_factory=Counter)  # with target errors counted as failures
    best_case: Counter[float] = field(default_factory=Counter)  # with lost verdicts counted as passes
    target_faults: int = 0
    _sums: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(lambda: [0, 0, 0]))

    def add(self, pair: CasePair) -> None:
        self.counts[pair.kind] += 1
        if pair.kind in ("broken", "fixed") or (pair.kind != "unchanged" and self.counts[pair.kind] <= MOST_LISTED):
            self.listed[pair.kind].append(pair)
        if pair.base and pair.candidate and pair.kind != "edited":
            if pair.base.tally.scored:
                self._measure(pair.base, pair.candidate)
            elif pair.candidate.best_tally.scored:  # it may not have changed
                self.best_case[0] += 1

    def _measure(self, base: CaseResult, candidate: CaseResult) -> None:
        self.target_faults += candidate.target_faults
        worst = CaseScore(candidate.tally.passed, candidate.tally.scored + candidate.target_faults)
        if worst.scored:
            self.worst_case[worst.rate - base.tally.rate] += 1
        if candidate.best_tally.scored:
            self.best_case[candidate.best_tally.rate - base.tally.rate] += 1
        if candidate.tally.scored:
            self.differences[candidate.tally.rate - base.tally.rate] += 1
            self._sum("accuracy", base.tally.rate, candidate.tally.rate)
            for measure in _MEASURES:
                self._sum(measure, base.mean(measure), candidate.mean(measure))

    def _sum(self, measure: str, base: float | None, candidate: float | None) -> None:
        if base is not None and candidate is not None:
            sums = self._sums[measure]
            sums[:] = sums[0] + base, sums[1] + candidate, sums[2] + 1

    def change(self, measure: str) -> CaseChange | None:
        """The means over the paired cases that have this measure on both sides."""
        base, candidate, cases = self._sums[measure]
        return CaseChange(base / cases, candidate / cases) if cases else None
