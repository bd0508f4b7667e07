"""Which failures a bundle holds, and what it leaves out."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from runner.core.errors import EvalError
from runner.core.outcome import Totals
from runner.core.run import Run
from runner.core.text import suggest
from runner.engine.selection import Filters
from runner.render.trace import LIMIT
from runner.store import explanations, failures, results
from runner.store.database import Database
from runner.store.explanations import CauseGroup
from runner.store.failures import Failure


@dataclass(frozen=True, kw_only=True)
class BundleOptions:
    """A failure must fit every filter that is given, and any one value of each."""

    format: Literal["markdown", "json"] = "markdown"
    cases: Filters = field(default_factory=Filters)
    suites: Sequence[str] = ()
    targets: Sequence[str] = ()
    rules: Sequence[str] = ()
    max_size: int | None = None  # bytes
    full: bool = False  # shorten no value

    @property
    def limit(self) -> int | None:
        """The most characters of one value. A small bundle shortens more, so that it still holds several failures."""
        if self.full:
            return None
        return LIMIT if self.max_size is None else min(LIMIT, max(500, self.max_size // 25))


class FailureGroup(NamedTuple):
    failure_class: str | None
    violated_rule: str | None


@dataclass(frozen=True, kw_only=True)
class BundleContents:
    run: Run
    db: Path
    totals: Totals
    groups: Mapping[FailureGroup, int]  # how many failures each has
    shown: Mapping[FailureGroup, int]
    causes: Sequence[CauseGroup]  # of the failures that have been explained
    filtered_out: int
    repeats: int  # failed repeats that are left out because the first failed attempt is shown
    prompts: Mapping[str, Mapping[str, str]]  # by target
    prompts_left_out: bool = False
    limit: int | None

    @property
    def over_size(self) -> int:
        return sum(self.groups.values()) - sum(self.shown.values())


def group_of(failure: Failure) -> FailureGroup:
    return FailureGroup(failure.case.failure_class, failure.violated_rule)


def selected(db: Database, run: Run, options: BundleOptions) -> Iterator[Failure]:
    tests, rules = list(options.cases.tests(run.plan.suites)), {rule.casefold() for rule in options.rules}
    for failure in failures.of(db, run):
        if (
            _among(failure.case.suite, options.suites)
            and _among(failure.target, options.targets)
            and _among((failure.violated_rule or "").casefold(), rules)
            and all(test(failure.case) for test in tests)
        ):
            yield failure


def count_failures(db: Database, run: Run, options: BundleOptions) -> BundleContents:
    """The contents of a bundle that has no limit to its size. It reads no trace."""
    _require(run, "suite", options.suites, [suite.name for suite in run.plan.suites])
    _require(run, "target", options.targets, run.plan.targets)
    groups: Counter[FailureGroup] = Counter()
    explained = {(each.target, each.case_id, each.repeat): each for each in explanations.of(db, run)}
    targets, repeats, chosen = set(), 0, []
    for failure in selected(db, run, options):
        groups[group_of(failure)] += 1
        targets.add(failure.target)
        repeats += failure.attempts - 1
        if found := explained.get((failure.target, failure.case.id, failure.repeat)):
            chosen.append(found)
    return BundleContents(
        run=run,
        db=db.path,
        totals=results.totals(db, run),
        groups=groups,
        shown=groups,
        causes=explanations.ranked(chosen),
        filtered_out=sum(1 for _ in failures.of(db, run)) - groups.total(),
        repeats=repeats,
        prompts={target: texts for target, texts in run.plan.prompts.items() if texts and target in targets},
        limit=options.limit,
    )


def _among(value: str, wanted: Collection[str]) -> bool:
    return not wanted or value in wanted


def _require(run: Run, noun: str, names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise EvalError(f'run {run.id} has no {noun} "{name}"{suggest(name, known)}')
