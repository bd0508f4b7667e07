"""A run's failures as one document, for a person or a coding agent who is about to edit a prompt."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TextIO

from runner.core.errors import EvalError
from runner.core.run import Run
from runner.reports.bundle.contents import (
    BundleContents,
    BundleOptions,
    FailureGroup,
    count_failures,
    group_of,
    selected,
)
from runner.reports.bundle.styles import STYLES, BundleFormat
from runner.reports.result_detail import ResultDetail
from runner.store import failures
from runner.store.database import Database
from runner.store.failures import Failure

__all__ = ["BundleOptions", "write"]

_SMALLEST_ENTRY = 100  # bytes
_MISSES = 20  # failures in a row that do not fit, after which the bundle counts as full
_DIGITS = 32  # bytes by which the counts in the head may grow when a group gets its first entry


def write(db: Database, run: Run, stream: TextIO, options: BundleOptions | None = None) -> None:
    """Only one trace is in memory at a time. For a run that may be writing, call it within `db.snapshot()`."""
    options = options or BundleOptions()
    bundle = _Bundle(db, run, options, STYLES[options.format])
    contents = count_failures(db, run, options)
    if options.max_size is None:
        chosen = selected(db, run, options)
    else:
        contents, fitting = bundle.fit(contents, options.max_size)
        chosen = iter(fitting)
    stream.write(bundle.style.head(contents))
    for number, (group, members) in enumerate(groupby(chosen, group_of)):
        stream.write(bundle.style.heading(group))
        for place, failure in enumerate(members):
            stream.write(bundle.style.separator * bool(number or place) + bundle.entry(failure))
    stream.write(bundle.style.tail)


@dataclass(frozen=True)
class _Bundle:
    db: Database
    run: Run
    options: BundleOptions
    style: BundleFormat

    def entry(self, failure: Failure) -> str:
        result = failures.result(self.db, self.run, failure)
        return self.style.entry(ResultDetail.read(self.db, self.run, result, self.options.limit), failure.attempts)

    def fit(self, whole: BundleContents, size: int) -> tuple[BundleContents, list[Failure]]:
        """What fits in `size` bytes. The groups take turns, so that a big one cannot crowd out the others."""
        contents = replace(whole, shown={})
        if 2 * self._fixed_size(contents) > size and contents.prompts:
            contents = replace(contents, prompts={}, prompts_left_out=True)
        while 2 * self._fixed_size(contents) > size and contents.causes:
            contents = replace(contents, causes=contents.causes[: len(contents.causes) // 2])
        remaining = size - self._fixed_size(contents)
        if remaining < 0:
            raise EvalError(
                f"--max-size is too small: the bundle takes {size - remaining:,} bytes with no failure in it"
            )
        shown: dict[FailureGroup, int] = {}
        chosen, misses = [], 0
        for _, place, failure in heapq.nsmallest(remaining // _SMALLEST_ENTRY, self._round_robin()):
            group = group_of(failure)
            cost = _bytes(self.style.separator + self.entry(failure))
            cost += 0 if group in shown else _bytes(self.style.heading(group)) + _DIGITS
            if cost <= remaining:
                remaining, misses, shown[group] = remaining - cost, 0, shown.get(group, 0) + 1
                chosen.append((place, failure))
            elif (misses := misses + 1) == _MISSES:
                break
        return replace(contents, shown=shown), [failure for _, failure in sorted(chosen)]

    def _round_robin(self) -> Iterator[tuple[int, int, Failure]]:
        """Each failure with its place in its group, and in the bundle."""
        placed = enumerate(selected(self.db, self.run, self.options))
        for _, members in groupby(placed, lambda each: group_of(each[1])):
            yield from ((turn, place, failure) for turn, (place, failure) in enumerate(members))

    def _fixed_size(self, contents: BundleContents) -> int:
        return _bytes(self.style.head(contents) + self.style.tail)


def _bytes(text: str) -> int:
    return len(text.encode())
