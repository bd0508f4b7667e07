"""Why a run's cases failed, ranked, and a repair as a diff of the agent's SQL."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from runner.core.explanation import Explanation
from runner.core.run import Run
from runner.diagnosis.report import sql_diff
from runner.reports.html.excerpts import TextSpan, excerpt
from runner.reports.html.marks import changed
from runner.store import explanations
from runner.store.browsing import Cursor, ListedResult
from runner.store.database import Database
from runner.store.explanations import CauseGroup


class CauseRanking(NamedTuple):
    groups: list[CauseGroup]
    failures: int  # of the run, explained or not
    cut_short: int  # those whose search stopped early, and could be tried again

    @property
    def explained(self) -> int:
        return sum(group.failures for group in self.groups)

    @property
    def proven(self) -> int:
        return sum(group.proven for group in self.groups)

    @property
    def unexplained(self) -> int:
        return max(0, self.failures - self.explained)


class RepairView(NamedTuple):
    lines: list[tuple[str, list[TextSpan]]]  # each with its sign: "-", "+" or a space
    more: int


def ranking(db: Database, run: Run, failures: int) -> CauseRanking:
    return CauseRanking(explanations.groups(db, run), failures, explanations.count_incomplete(db, run))


def of_listed(db: Database, run: Run, listed: Iterable[ListedResult]) -> dict[Cursor, Explanation | None]:
    return {each.place: explanations.get(db, run, each.outcome) for each in listed if each.outcome.status == "FAIL"}


def repair_view(explanation: Explanation, most_lines: int, widest: int) -> RepairView:
    """The whole query if it fits, or else the lines that changed, with as much around them as fits."""
    if not explanation.proven:
        return RepairView([], 0)
    for context in (most_lines, 2, 1, 0):
        if len(lines := sql_diff(explanation, context)) <= most_lines:
            break
    shown = [
        (line[0], excerpt(line[1:], widest, list(changed(line[1:], other[1:]))))
        for line, other in zip(lines[:most_lines], _counterparts(lines), strict=False)
    ]
    return RepairView(shown, len(lines) - len(shown))


def _counterparts(lines: list[str]) -> Iterator[str]:
    """For each line, the one that replaces it or that it replaces. A line with no such partner stands for itself."""
    for _, alike in groupby(lines, lambda line: line[0] == " "):
        block = list(alike)
        removed, added = ([line for line in block if line[0] == sign] for sign in "-+")
        yield from added + removed if 0 < len(removed) == len(added) else block
