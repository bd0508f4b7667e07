"""Pairs the items of two sequences, so that one extra item does not make all that follow look different."""

import json
import re
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, NamedTuple

from runner.core.transcript import TraceStep, as_text

StepPair = tuple[TraceStep | None, TraceStep | None]

_MOST_MATCHED = 3000  # items between the first difference and the last; matching more could take seconds
_MOST_WEIGHED = 40_000  # pairs of steps whose likeness is worked out
_MOST_READ = 20_000  # characters of a step's input that count towards its likeness


class Stretch(NamedTuple):
    """Items that are equal on the two sides, or else what stands between such items."""

    equal: bool
    left: range
    right: range


def canonical(value: Any) -> str:
    """Equal for equal JSON. Unlike `==`, it tells true from 1."""
    return json.dumps(value, sort_keys=True, default=str)


def stretches(left: Sequence[Hashable], right: Sequence[Hashable]) -> Iterator[Stretch]:
    start = _common_start(left, right)
    tail = _common_start(left[start:][::-1], right[start:][::-1])
    lefts, rights = range(start, len(left) - tail), range(start, len(right) - tail)
    yield Stretch(True, range(start), range(start))
    if max(len(lefts), len(rights)) > _MOST_MATCHED:
        yield Stretch(False, lefts, rights)
    else:
        matcher = SequenceMatcher(None, left[start : lefts.stop], right[start : rights.stop])
        for change, a, b, c, d in matcher.get_opcodes():
            yield Stretch(change == "equal", lefts[a:b], rights[c:d])
    yield Stretch(True, range(lefts.stop, len(left)), range(rights.stop, len(right)))


def _common_start(left: Sequence[Hashable], right: Sequence[Hashable]) -> int:
    differing = (at for at, (one, other) in enumerate(zip(left, right, strict=False)) if one != other)
    return next(differing, min(len(left), len(right)))


def paired_steps(left: Sequence[TraceStep], right: Sequence[TraceStep]) -> Iterator[StepPair]:
    """Equal calls are paired first, and then the most alike calls to one tool. Both sides keep their order."""
    calls = ([(step.tool, canonical(step.parts.get("input"))) for step in side] for side in (left, right))
    for equal, lefts, rights in stretches(*calls):
        ones, others = [left[at] for at in lefts], [right[at] for at in rights]
        by_position = equal or len(ones) * len(others) > _MOST_WEIGHED
        yield from zip_longest(ones, others) if by_position else _by_likeness(ones, others)


def _by_likeness(left: Sequence[TraceStep], right: Sequence[TraceStep]) -> Iterator[StepPair]:
    """`best[i][j]` is the most likeness that pairing the steps from i and from j onwards can give."""
    ones, others = list(map(_words, left)), list(map(_words, right))
    best = [[0.0] * (len(right) + 1) for _ in range(len(left) + 1)]
    for i in reversed(range(len(left))):
        for j in reversed(range(len(right))):
            best[i][j] = max(best[i + 1][j], best[i][j + 1])
            if left[i].tool == right[j].tool:
                likeness = (1 + len(ones[i] & others[j])) / (1 + len(ones[i] | others[j]))
                best[i][j] = max(best[i][j], likeness**2 + best[i + 1][j + 1])  # one close pair beats two loose ones
    i = j = 0
    while i < len(left) or j < len(right):
        if i < len(left) and best[i][j] == best[i + 1][j]:
            yield left[i], None
            i += 1
        elif best[i][j] == best[i][j + 1]:
            yield None, right[j]
            j += 1
        else:
            yield left[i], right[j]
            i, j = i + 1, j + 1


def _words(step: TraceStep) -> set[str]:
    return set(re.findall(r"\w+", as_text(step.parts.get("input"))[:_MOST_READ].casefold()))
