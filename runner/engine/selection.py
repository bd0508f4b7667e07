"""Selects the cases of a run: filters, sampling and sharding."""

import fnmatch
import hashlib
import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from runner.core.run import CaseRecord
from runner.core.suite import Kind, Suite
from runner.core.text import suggest

Predicate = Callable[[CaseRecord], bool]
TargetsByCase = Mapping[tuple[str, str], Collection[str]]  # by the names of the suite and the case


@dataclass(frozen=True, kw_only=True)
class Filters:
    """A case must match every filter that is given, and any one value of each. Letter case is ignored."""

    tags: Sequence[str] = ()
    failure_classes: Sequence[str] = ()
    kinds: Sequence[Kind] = ()
    cases: Sequence[str] = ()  # `name` or `suite/name`, with * and ? as wildcards

    def tests(self, suites: Iterable[Suite]) -> Iterator[Predicate]:
        tags, classes, names = _folded(self.tags), _folded(self.failure_classes), _folded(self.cases)
        of_kind = {suite.name for suite in suites if suite.kind in self.kinds}
        if tags:
            yield lambda case: not tags.isdisjoint(_folded(case.tags))
        if classes:
            yield lambda case: (case.failure_class or "").casefold() in classes
        if self.kinds:
            yield lambda case: case.suite in of_kind
        if names:
            yield lambda case: _is_named(case, names)

    def misses(self, records: Iterable[CaseRecord]) -> Iterator[str]:
        """Name each filter value that matches no case."""
        if not (self.tags or self.failure_classes or self.cases):
            return
        tags, classes, names = set[str](), set[str](), set[str]()
        for case in records:
            tags.update(case.tags)
            classes.add(case.failure_class or "")
            names.update((case.name, f"{case.suite}/{case.name}"))
        for noun, wanted, known in (
            ("tag", self.tags, tags),
            ("failure class", self.failure_classes, classes),
            ("name", self.cases, names),
        ):
            folded = _folded(known)
            for value in wanted:
                if value.casefold() not in folded and not (noun == "name" and fnmatch.filter(folded, value.casefold())):
                    yield f'none has the {noun} "{value}"{suggest(value, known)}'


@dataclass(frozen=True)
class Selection:
    """A lazy view of the records that match every predicate. It can be iterated many times."""

    records: Iterable[CaseRecord]
    predicates: tuple[Predicate, ...] = ()

    def __iter__(self) -> Iterator[CaseRecord]:
        chosen = iter(self.records)
        for predicate in self.predicates:
            chosen = filter(predicate, chosen)
        return chosen

    def where(self, *predicates: Predicate) -> "Selection":
        return Selection(self.records, self.predicates + predicates)

    def sample(self, size: int, seed: int) -> "Selection":
        """A stratified sample: one case of each failure class if `size` allows, and the rest in proportion."""
        quotas = _apportion(Counter(case.failure_class for case in self), size)
        drawn: dict[str | None, list[tuple[int, int]]] = {name: [] for name in quotas}
        for case in self:
            heap = drawn[case.failure_class]
            heapq.heappush(heap, (_hash(case, str(seed)), case.id))
            if len(heap) > quotas[case.failure_class]:
                heapq.heappop(heap)
        ids = {case_id for heap in drawn.values() for _, case_id in heap}
        return self.where(lambda case: case.id in ids)

    def shard(self, index: int, count: int) -> "Selection":
        """All of a case's attempts fall in one shard, so that targets can be compared within a shard."""
        return self.where(lambda case: _hash(case, "shard") % count == index - 1)


@dataclass(frozen=True)
class NamedCases:
    """The records that `only` names, each planned for just its targets there. It can be iterated many times."""

    records: Iterable[CaseRecord]
    only: TargetsByCase
    targets: tuple[str, ...]  # all those of the run

    def __iter__(self) -> Iterator[CaseRecord]:
        for case in self.records:
            planned = tuple(filter(case.is_for, self.targets))
            if chosen := tuple(target for target in planned if target in self.only.get((case.suite, case.name), ())):
                yield case if chosen == planned else case._replace(targets=chosen)


def _apportion(sizes: Counter[str | None], slots: int) -> dict[str | None, int]:
    """Adams's method: each slot goes to the class that has the most cases per slot so far."""
    quotas = dict.fromkeys(sizes, 0)
    if slots >= sizes.total():
        return dict(sizes)
    neediest = [(0.0, -size, place, name) for place, (name, size) in enumerate(sizes.items())]
    heapq.heapify(neediest)
    for _ in range(slots):
        _, rank, place, name = neediest[0]
        quotas[name] += 1
        heapq.heapreplace(neediest, (quotas[name] / sizes[name], rank, place, name))
    return quotas


def _hash(case: CaseRecord, salt: str) -> int:
    """Hash the name and not the position, so that adding a case does not move the others."""
    return int.from_bytes(hashlib.blake2b(f"{salt}\0{case.suite}\0{case.name}".encode(), digest_size=8).digest())


def _is_named(case: CaseRecord, patterns: Collection[str]) -> bool:
    names = (case.name.casefold(), f"{case.suite}/{case.name}".casefold())
    return any(name == pattern or fnmatch.fnmatchcase(name, pattern) for name in names for pattern in patterns)


def _folded(words: Iterable[str]) -> set[str]:
    return {word.casefold() for word in words}
