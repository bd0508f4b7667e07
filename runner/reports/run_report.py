"""A run's report data, with what the reports for people work out once and share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from runner.core import hints
from runner.core.explanation import Explanation
from runner.reports.triage import FailingCase, Triage
from runner.store import explanations
from runner.store.aggregates import AttemptLine
from runner.store.explanations import CauseGroup, ExplainedFailure
from runner.summary.report_data import ReportData
from runner.summary.run import SuiteSummary

if TYPE_CHECKING:
    from runner.compare.sides import Side

MOST_IN_FULL = 5
_EXAMPLES = 3  # in full, where there are more than that


@dataclass(frozen=True, kw_only=True)
class ReportContext:
    """What the command that asks for a report knows, and the store does not."""

    bases: "Sequence[Side] | None" = None  # in place of the baseline that is stored with the run
    out: Path | None = None  # where the report files are
    config: Path = hints.CONFIG


@dataclass(frozen=True)
class RunReport(ReportData):
    context: ReportContext = ReportContext()

    @cached_property
    def triage(self) -> Triage:
        return Triage(self, self.context.bases)

    @cached_property
    def explained(self) -> dict[tuple[str, int, int], ExplainedFailure]:
        """By target, case and repeat."""
        return {(each.target, each.case_id, each.repeat): each for each in explanations.of(self.db, self.run)}

    def explanation(self, each: SuiteSummary, line: AttemptLine) -> Explanation | None:
        found = self.explained.get((each.target, line.case_id, line.repeat))
        return found.explanation if found else None

    @cached_property
    def causes(self) -> list[CauseGroup]:
        """Those of the failures that decided the verdict or, if none did, of them all. A case counts once."""
        entries = {(each.suite.name, each.target): each for each in self.summary.entries}
        cases = {(each.target, each.case_id): each for each in reversed(self.explained.values())}
        return explanations.ranked(
            each
            for each in reversed(cases.values())
            if not self.triage.deciding_count
            or self.triage.standing(entries[each.suite, each.target], each.case).decides
        )

    @cached_property
    def in_full(self) -> list[FailingCase]:
        """The failures that the summary shows. Its hints are about the first."""
        return self.examples(MOST_IN_FULL if self.triage.deciding_count <= MOST_IN_FULL else _EXAMPLES)

    def examples(self, most: int) -> list[FailingCase]:
        """The deciding failures to show in full: all if they fit, or else one for each of the commonest causes."""
        if self.triage.deciding_count <= most or not self.causes:
            return list(islice(self.triage.deciding(), most))
        wanted = [(group.example.target, group.example.case_id) for group in self.causes[:most]]
        keyed = (((each.suite.target, each.line.case_id), each) for each in self.triage.deciding())
        found = {key: each for key, each in keyed if key in wanted}
        return [found[key] for key in wanted if key in found]

    def case_name(self, suite: str, case: str, target: str) -> str:
        return f"{suite}/{case}" + (f" on {target}" if len(self.summary.targets) > 1 else "")

    @property
    def config_path(self) -> Path:
        return self.context.config
