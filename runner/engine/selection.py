"""Which of the cases that were read a run takes."""

import fnmatch
import hashlib
import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from runner.core.run import CaseRecord
from runner.core.suite import Kind, Suite
from runner.core.text import suggest

Test = Callable[[CaseRecord], bool]


@dataclass(frozen=True, kw_only=True)
class Filters:
    """A case must fit every filter that is given, and any one value of each. Letter case does not count."""

    tags: Sequence[str] = ()
    failure_classes: Sequence[str] = ()
    kinds: Sequence[Kind] = ()
    cases: Sequence[str] = ()  # `name` or `suite/name`, with * and ? as wildcards

    def tests(self, suites: Iterable[Suite]) -> Iterator[Test]:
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
        """For when nothing is selected: each value that fits no case even alone."""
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
                if value.casefold() not in folded and not fnmatch.filter(folded, value.casefold()):
                    yield f'none has the {noun} "{value}"{suggest(value, known)}'


@dataclass(frozen=True)
class Selection:
    """The records that pass every test. It can be read many times, and holds none of them."""

    records: Iterable[CaseRecord]
    tests: tuple[Test, ...] = ()

    def __iter__(self) -> Iterator[CaseRecord]:
        chosen = iter(self.records)
        for test in self.tests:
            chosen = filter(test, chosen)
        return chosen

    def where(self, *tests: Test) -> "Selection":
        return Selection(self.records, self.tests + tests)

    def sample(self, size: int, seed: int) -> "Selection":
        """One case of each failure class as far as `size` allows, and the rest in proportion to the classes."""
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
        """All of a case's attempts fall in one shard, so that each shard is paired across targets."""
        return self.where(lambda case: _hash(case, "shard") % count == index - 1)


def _apportion(sizes: Counter[str | None], seats: int) -> dict[str | None, int]:
    """Adams's method: each seat goes to the class with the most cases for each seat that it already has."""
    quotas = dict.fromkeys(sizes, 0)
    for _ in range(min(seats, sizes.total())):
        neediest = min(sizes, key=lambda name: (quotas[name] / sizes[name], -sizes[name]))
        quotas[neediest] += 1
    return quotas


def _hash(case: CaseRecord, salt: str) -> int:
    """By name and not by place, so that adding a case moves no other."""
    return int.from_bytes(hashlib.blake2b(f"{salt}\0{case.suite}\0{case.name}".encode(), digest_size=8).digest())


def _is_named(case: CaseRecord, patterns: Collection[str]) -> bool:
    names = (case.name.casefold(), f"{case.suite}/{case.name}".casefold())
    return any(name == pattern or fnmatch.fnmatchcase(name, pattern) for name in names for pattern in patterns)


def _folded(words: Iterable[str]) -> set[str]:
    return {word.casefold() for word in words}
