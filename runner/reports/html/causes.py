"""Why a run's cases failed, ranked, and a repair as a diff of the agent's SQL."""

from collections.abc import Iterable
from typing import NamedTuple

from runner.core.explanation import Explanation
from runner.core.run import Run
from runner.diagnosis.report import sql_diff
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
    lines: list[str]  # each starts with "-", "+" or a space
    more: int


def ranking(db: Database, run: Run, failures: int) -> CauseRanking:
    return CauseRanking(explanations.groups(db, run), failures, explanations.count_incomplete(db, run))


def of_listed(db: Database, run: Run, listed: Iterable[ListedResult]) -> dict[Cursor, Explanation | None]:
    return {each.place: explanations.get(db, run, each.outcome) for each in listed if each.outcome.status == "FAIL"}


def repair_view(explanation: Explanation, most_lines: int) -> RepairView:
    """The whole query if it fits, or else the lines that changed, with as much around them as fits."""
    if not explanation.proven:
        return RepairView([], 0)
    for context in (most_lines, 2, 1, 0):
        if len(lines := sql_diff(explanation, context)) <= most_lines:
            break
    return RepairView(lines[:most_lines], len(lines[most_lines:]))
