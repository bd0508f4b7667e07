"""Looks for the fewest edits that make the agent's query pass, by running candidates."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from typing import TypeVar

from anyio import to_thread
from sqlglot import exp

from runner.core.explanation import FailureCause, ordered_causes
from runner.diagnosis.queries import OutOfQueries
from runner.diagnosis.repair.across_shapes import edits_across_shapes
from runner.diagnosis.repair.alignment import Alignment
from runner.diagnosis.repair.candidates import Candidate, Candidates
from runner.diagnosis.repair.common_mistakes import common_mistakes, one_word_fixes
from runner.diagnosis.repair.edits import Edit, with_needs
from runner.diagnosis.repair.in_place import edits_in_place
from runner.diagnosis.repair.pitfalls import pitfalls
from runner.diagnosis.row_check import RowCheck

# How many candidates each step may try, so that no step uses up the queries of the later ones.
MOST_PITFALLS = 8
MOST_IN_PLACE = 12
MOST_SINGLES = 20
MOST_ACROSS_SHAPES = 30
MOST_ONE_WORD = 6
MOST_PAIRED = 60
MOST_PAIRS = 25
MOST_FINER = 10
SPARE_QUERIES = 12  # left for narrowing and describing what was found
MOST_CAUSES = 3  # more than that is another query
SMALL_CHANGE = 4  # words; a larger repair is worth comparing with others

Edits = tuple[Edit, ...]
T = TypeVar("T")


def causes_of(edits: Iterable[Edit]) -> tuple[FailureCause, ...]:
    return ordered_causes(edit.cause for edit in with_needs(edits) if edit.is_mistake)


@dataclass(frozen=True, slots=True)
class Repair:
    edits: Edits
    candidate: Candidate

    @property
    def cost(self) -> tuple[int, int, int]:
        """What only adds to a query may cover a mistake up, so it loses to a change of the same size."""
        return len(causes_of(self.edits)), self.candidate.words_changed, self.candidate.words_added

    @property
    def is_acceptable(self) -> bool:
        causes = len(causes_of(self.edits))
        return 0 < causes <= MOST_CAUSES and not self.candidate.is_rewrite(causes)


class RepairSearch:
    def __init__(self, candidates: Candidates, check: RowCheck) -> None:
        self._candidates = candidates
        self._check = check
        self._best: Repair | None = None
        self._passed: set[str] = set()
        self._details: list[Edit] = []  # small edits, each of which may do the work of a larger one around it

    async def run(self) -> Repair | None:
        """At the limit on queries, a repair that has passed is returned, although a smaller one may exist."""
        try:
            await self._search()
            await self._narrow()
        except OutOfQueries:
            if not self._best:
                raise
        return self._best

    async def _search(self) -> None:
        own, reference, schema = self._candidates.own, self._candidates.reference, self._candidates.schema
        dialect = self._candidates.dialect
        known = await to_thread.run_sync(pitfalls, own)
        if await self._first(self._affordable(((edit,) for edit in known), MOST_PITFALLS)):
            return
        if reference is None:
            guesses = await to_thread.run_sync(common_mistakes, own, len(self._check.expected), dialect)
            await self._first(self._affordable(((edit,) for edit in guesses), MOST_SINGLES))
            return
        alignment = await to_thread.run_sync(Alignment, own, reference, schema)
        edits = alignment.edits
        if not await self._first((edit,) for edit in sorted(edits, key=lambda edit: bool(edit.needs))[:MOST_SINGLES]):
            await self._shrink(tuple(edits))
        details = await to_thread.run_sync(edits_in_place, own, reference, schema)
        self._details = known + details
        if await self._first(self._affordable(((edit,) for edit in details), MOST_IN_PLACE)):
            return
        if self._best and self._best.cost[:2] <= (1, SMALL_CHANGE):
            return
        others = alignment.alternatives + await to_thread.run_sync(edits_across_shapes, own, reference, schema)
        await self._first(self._affordable(((edit,) for edit in others), MOST_ACROSS_SHAPES))
        if not self._has_enough():
            for inner in self._affordable(await to_thread.run_sync(alignment.of_other_levels), MOST_SINGLES):
                await self._shrink(tuple(inner))
        present = causes_of(edits)
        for causes in self._affordable((*combinations(present, 1), *combinations(present, 2)), MOST_PAIRS):
            if not self._has_enough():
                await self._shrink(tuple(edit for edit in edits if edit.cause in causes))
        await self._narrow()
        if self._is_small():
            return
        guesses = await to_thread.run_sync(one_word_fixes, own, dialect)
        if not await self._first(self._affordable(((edit,) for edit in guesses), MOST_ONE_WORD)):
            pairs = await self._promising_pairs(self._details + edits + others + guesses)
            await self._first(self._affordable(pairs, MOST_PAIRS))

    def _is_small(self) -> bool:
        """A large repair may only work around the mistakes, by putting the reference's logic beside them."""
        return self._best is not None and self._has_enough() and self._best.cost[1] <= 2 * SMALL_CHANGE

    def _has_enough(self) -> bool:
        return self._best is not None and len(causes_of(self._best.edits)) <= 2

    async def _passes(self, edits: Edits) -> bool:
        """Also keep it, if it is the best repair so far."""
        candidate = await self._candidates.make(edits)
        if not await self._check.passes(candidate.sql):
            return False
        self._passed.add(candidate.sql)
        if (repair := Repair(edits, candidate)).is_acceptable:
            self._best = min(repair, self._best or repair, key=lambda each: each.cost)
        return True

    async def _first(self, trials: Iterable[Edits]) -> bool:
        """Try each until one is a better repair than the best so far."""
        for edits in trials:
            before, trial = self._best, Repair(edits, await self._candidates.make(edits))
            if trial.is_acceptable and (not before or trial.cost < before.cost) and await self._passes(edits):
                return True
        return False

    async def _shrink(self, edits: Edits) -> None:
        """If these pass, leave out whole causes and then single edits, for as long as the rest still pass."""
        if not edits or not await self._passes(edits):
            return
        by_cause = [[edit for edit in edits if edit.cause == cause] for cause in causes_of(edits)]
        for unneeded in [*by_cause, *([edit] for edit in reversed(edits))] * 2:  # one edit can make another needless
            rest = tuple(edit for edit in edits if edit not in unneeded)
            if 0 < len(rest) < len(edits) and await self._passes(rest):
                edits = rest

    async def _promising_pairs(self, edits: Sequence[Edit]) -> list[Edits]:
        """Pairs of edits that each ran alone, the smallest first. One may do nothing alone, if the other hides it."""
        unchanged = self._check.known_result((await self._candidates.make(())).sql)
        alone: dict[str, tuple[Edit, int, bool]] = {}  # by its SQL, since several edits may be the same change
        for edit in edits[:MOST_PAIRED]:
            candidate = await self._candidates.make((edit,))
            result = self._check.known_result(candidate.sql)
            if result is not None and candidate.sql not in self._passed:
                alone.setdefault(candidate.sql, (edit, candidate.words_changed, result == unchanged))
        pairs = [(a, b) for a, b in combinations(alone.values(), 2) if not (a[2] and b[2])]
        pairs.sort(key=lambda pair: sum(words + SMALL_CHANGE * is_idle for _, words, is_idle in pair))
        return [(a[0], b[0]) for a, b in pairs]

    async def _narrow(self) -> None:
        for edit in self._best.edits if self._best else ():
            assert self._best
            now = self._best.edits
            inside = {id(node) for node in edit.at.walk()} if not isinstance(edit.at, exp.Query) else ()
            singles = (*(each for each in self._details if id(each.at) in inside and each is not edit), *edit.finer)
            choices = (*combinations(singles, 1), *(combinations(edit.finer, 2) if edit.clause == "columns" else ()))
            for finer in choices[:MOST_FINER]:
                trial = tuple(each for old in now for each in (finer if old is edit else (old,)))
                if await self._first([trial]):
                    break

    def _affordable(self, trials: Iterable[T], most: int) -> Iterator[T]:
        for trial in islice(trials, most):
            if self._check.warehouse.queries_left > SPARE_QUERIES:
                yield trial
