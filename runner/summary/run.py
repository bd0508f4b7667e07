"""A run's metrics by suite, target and failure class. Its size does not depend on the number of results."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from runner.core.outcome import Totals
from runner.core.run import Run
from runner.core.suite import Suite
from runner.stats.percentiles import PercentileCollector
from runner.store import aggregates as stored
from runner.store import suite_runs as entries
from runner.store.aggregates import CaseGroup, RepeatedMessage
from runner.store.database import Database
from runner.summary.metrics import Metrics, combine, totals_of

Key = TypeVar("Key")
MOST_WARNINGS = 20
MOST_SHARED_FAULTS = 20


@dataclass(frozen=True, slots=True)
class SuiteSummary:
    """One suite on one target."""

    suite: Suite
    entry: entries.SuiteRun
    figures: Metrics
    skips: dict[str | None, int]  # by reason

    @property
    def target(self) -> str:
        return self.entry.target

    @property
    def scored(self) -> int:
        return self.figures.scored

    @property
    def cost_per_case(self) -> float | None:
        return self.figures.cost_per_case

    @property
    def asked(self) -> int:
        return self.figures.asked


@dataclass(frozen=True, slots=True)
class TargetSummary:
    name: str
    figures: Metrics
    classes: dict[str | None, Metrics]  # by failure class, in suite order


@dataclass(frozen=True, slots=True)
class Summary:
    totals: Totals
    entries: tuple[SuiteSummary, ...]
    targets: tuple[TargetSummary, ...]
    shared_faults: tuple[RepeatedMessage, ...]  # why several attempts have no verdict, so that reports can say it once
    warnings: tuple[RepeatedMessage, ...]

    @property
    def missing(self) -> int:
        return sum(target.figures.missing for target in self.targets)


def summarize(db: Database, run: Run) -> Summary:
    """For a run that is still writing, call this and whatever reads on from it within one `db.snapshot()`."""
    groups = stored.groups(db, run)
    by_target = _split(groups, lambda group: group.target)
    slices = {
        name: _Slices(by_target[name], stored.durations(db, run, name), _repeats(run)) for name in run.plan.targets
    }
    suites = {suite.name: suite for suite in run.plan.suites}

    def summarize_suite(entry: entries.SuiteRun) -> SuiteSummary:
        metrics = slices[entry.target].suite(entry.suite, entry.case_count)
        skips = stored.skips(db, run, entry) if metrics.totals.skipped else {}
        return SuiteSummary(suites[entry.suite], entry, metrics, skips)

    totals = totals_of(groups)
    return Summary(
        totals=totals,
        entries=tuple(map(summarize_suite, entries.of(db, run))),
        targets=tuple(each.target(name, dict(stored.case_counts(db, run, name))) for name, each in slices.items()),
        shared_faults=tuple(stored.unscored(db, run, MOST_SHARED_FAULTS) if totals.degraded or totals.skipped else ()),
        warnings=tuple(stored.warnings(db, run, MOST_WARNINGS)),
    )


def figures(summary: Summary) -> dict[tuple[str, str], dict[str, Any]]:
    """What the store keeps for trends, by suite and target: the same metrics as in report.json."""
    return {(each.suite.name, each.target): each.figures.as_json() for each in summary.entries}


class _Slices:
    """One target's results, sliced by suite and by failure class. One sorted pass gives every percentile."""

    def __init__(
        self, groups: list[CaseGroup], durations: Iterable[tuple[float, str, str | None]], repeats: int
    ) -> None:
        self._repeats = repeats
        self._whole = _Slice(groups)
        self._suites = _slice_by(groups, lambda group: group.suite)
        self._classes = _slice_by(groups, lambda group: group.failure_class)
        for duration, suite, failure_class in durations:
            self._whole.durations.add(duration)
            self._suites[suite].durations.add(duration)
            self._classes[failure_class].durations.add(duration)

    def suite(self, name: str, cases: int) -> Metrics:
        return self._suites[name].metrics(cases * self._repeats)

    def target(self, name: str, case_counts: dict[str | None, int]) -> TargetSummary:
        classes = {each: self._classes[each].metrics(cases * self._repeats) for each, cases in case_counts.items()}
        return TargetSummary(name, self._whole.metrics(sum(case_counts.values()) * self._repeats), classes)


class _Slice:
    def __init__(self, groups: Iterable[CaseGroup] = ()) -> None:
        self._groups = list(groups)
        self.durations = PercentileCollector(sum(group.timed for group in self._groups))

    def metrics(self, planned: int) -> Metrics:
        return combine(self._groups, planned, self.durations.percentiles())


def _repeats(run: Run) -> int:
    """The attempts planned for each case. A load run plans none, since it runs for a time and not a count."""
    return 0 if run.plan.load else run.plan.repeats


def _slice_by(groups: list[CaseGroup], key: Callable[[CaseGroup], Key]) -> defaultdict[Key, _Slice]:
    return defaultdict(_Slice, {name: _Slice(part) for name, part in _split(groups, key).items()})


def _split(groups: list[CaseGroup], key: Callable[[CaseGroup], Key]) -> defaultdict[Key, list[CaseGroup]]:
    parts: defaultdict[Key, list[CaseGroup]] = defaultdict(list)
    for group in groups:
        parts[key(group)].append(group)
    return parts
