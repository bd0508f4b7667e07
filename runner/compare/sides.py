"""One side of a comparison: one target's results, from a stored run or from a report.json."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from runner.core.errors import EvalError
from runner.core.gates import FailedGate, Gates
from runner.core.outcome import CASE_SKIPPED, JUDGE_OFF
from runner.core.run import Run
from runner.core.text import suggest
from runner.stats.intervals import CaseScore
from runner.stats.percentiles import Percentiles, of_sorted
from runner.store import aggregates as stored
from runner.store import explanations, runs
from runner.store.aggregates import AttemptSample
from runner.store.database import Database
from runner.store.explanations import ExplainedFailure

_ON_REQUEST = (CASE_SKIPPED, JUDGE_OFF)  # the reasons for a skip that the user asked for


@dataclass(frozen=True, slots=True)
class CaseResult:
    """One case on one side. Attempts made by --confirm count only in `confirming`."""

    suite: str
    case: str
    case_id: int
    digest: str | None  # of the case's definition
    tally: CaseScore
    degraded: int
    target_faults: int  # those of `degraded` that the target caused
    lost_verdicts: int  # attempts that have no verdict, although one was asked for
    skipped: int
    has_skip: bool  # the case itself asked to be skipped
    repeats: int
    confirming: CaseScore
    extra_attempts: int  # those that --confirm made, with or without a verdict
    unmade: int  # attempts that a stopped run planned, but never made
    scored: tuple[AttemptSample, ...]

    @property
    def best_tally(self) -> CaseScore:
        """With every lost verdict as a pass."""
        return CaseScore(self.tally.passed + self.lost_verdicts, self.tally.scored + self.lost_verdicts)

    @property
    def ceiling(self) -> CaseScore:
        """With every attempt that has no verdict as a pass, even one that was skipped on request."""
        unscored = self.degraded + self.skipped
        return CaseScore(self.tally.passed + unscored, self.tally.scored + unscored)

    def mean(self, measure: str) -> float | None:
        values = [value for sample in self.scored if (value := getattr(sample, measure)) is not None]
        return sum(values) / len(values) if values else None

    @property
    def answer(self) -> str | None:
        return self.scored[0].answer if self.scored else None

    @property
    def answer_digests(self) -> set[str]:
        return {sample.answer_digest for sample in self.scored if sample.answer_digest}

    @property
    def mismatch(self) -> str | None:
        return next((sample.mismatch for sample in self.scored if sample.mismatch), None)


@dataclass(frozen=True)
class ReportedGates:
    """What a report.json says of its run's gates."""

    gates: Gates = field(default_factory=Gates)
    by_suite: Mapping[str, Gates | None] = field(default_factory=dict)
    failed: Sequence[FailedGate] = ()


@dataclass(frozen=True, kw_only=True)
class Side:
    run_id: str
    target: str
    run: Run | None  # None for a report.json, which holds neither traces nor config
    finished: bool
    gap_suites: frozenset[str]
    latency: Callable[[], Percentiles | None]
    samples: Callable[[], Iterable[AttemptSample]]  # sorted by the names of suite and case
    repeats: int = 1
    confirm: int = 0
    reported: ReportedGates = field(default_factory=ReportedGates)
    explained: Callable[[], Iterable[ExplainedFailure]] = tuple  # only a stored run has explanations

    @property
    def name(self) -> str:
        return f"{self.run_id}:{self.target}"

    def cases(self) -> Iterator[CaseResult]:
        by_case = groupby(self.samples(), attrgetter("suite", "case"))
        return (_case(list(samples), planned=0 if self.finished else self.repeats) for _, samples in by_case)


def _case(samples: list[AttemptSample], *, planned: int) -> CaseResult:
    first = samples[0]
    counted = [sample for sample in samples if not sample.confirming]
    statuses = [sample.status for sample in counted]
    extra = [sample.status for sample in samples if sample.confirming]
    scored = tuple(sample for sample in counted if sample.status in ("PASS", "FAIL"))
    return CaseResult(
        suite=first.suite,
        case=first.case,
        case_id=first.case_id,
        digest=first.case_digest,
        tally=CaseScore(statuses.count("PASS"), len(scored)),
        degraded=statuses.count("DEGRADED"),
        target_faults=sum(sample.status == "DEGRADED" and sample.cause == "target" for sample in counted),
        lost_verdicts=sum(
            each.status in ("DEGRADED", "SKIPPED") and each.reason not in _ON_REQUEST for each in counted
        ),
        skipped=statuses.count("SKIPPED"),
        has_skip=first.reason == CASE_SKIPPED,
        repeats=len(counted),
        confirming=CaseScore(extra.count("PASS"), extra.count("PASS") + extra.count("FAIL")),
        extra_attempts=len(extra),
        unmade=max(planned - len(scored) - statuses.count("DEGRADED") - statuses.count("SKIPPED"), 0),
        scored=scored,
    )


def of_run(db: Database, run: Run) -> list[Side]:
    if run.plan.load:
        raise EvalError(f"run {run.id} is a load run, whose attempts cannot be paired by case")
    return [
        Side(
            run_id=run.id,
            target=target,
            run=run,
            finished=run.status == "completed",
            gap_suites=frozenset(suite.name for suite in run.plan.suites if suite.kind == "quality-gap"),
            latency=partial(_latency, db, run, target),
            samples=partial(stored.samples, db, run, target),
            repeats=run.plan.repeats,
            confirm=run.plan.confirm,
            explained=partial(explanations.of, db, run, target=target),
        )
        for target in run.plan.targets
    ]


def _latency(db: Database, run: Run, target: str) -> Percentiles | None:
    count = sum(1 for _ in stored.durations(db, run, target))
    return of_sorted(count, (duration for duration, _, _ in stored.durations(db, run, target)))


def split(ref: str) -> tuple[str, str | None]:
    """`RUN` or `RUN:TARGET`, where RUN may be a file. Only the target and a file's folder may hold a colon."""
    path, suffix, target = ref.partition(".json:")
    if suffix:
        return f"{path}.json", target
    if is_file(ref):
        return ref, None
    name, _, target = ref.partition(":")
    return name, target or None


def is_file(name: str) -> bool:
    return name.lower().endswith(".json")


def find(db: Database, ref: str) -> list[Side]:
    """The target that `ref` names, or else all of that run's."""
    name, target = split(ref)
    if is_file(name):
        from runner.compare.report_file import read_sides

        sides = read_sides(Path(name))
    else:
        sides = of_run(db, find_run(db, name))
    chosen = [side for side in sides if target in (None, side.target)]
    if not chosen:
        known = [side.target for side in sides]
        raise EvalError(f'{name} has no target "{target}", only {", ".join(known)}{suggest(target or "", known)}')
    return chosen


def find_run(db: Database, name: str) -> Run:
    """Suggests a correction when a folder of reports, or a target, was given in place of a run."""
    try:
        return runs.find(db, name)
    except EvalError as error:
        if os.path.isfile(report := Path(name, "report.json")):  # noqa: PTH113 (Path.is_file raises for a long name)
            raise EvalError(f'there is no run "{name}"; did you mean "{report}"?') from error
        if run := next(iter(runs.recent(db, target=name)), None):
            raise EvalError(f'"{name}" is a target and no run; did you mean "{run.id}:{name}"?') from error
        raise


def has_base_for(bases: Sequence[Side], targets: Sequence[str]) -> bool:
    return len(bases) == 1 or any(base.target in targets for base in bases)


def base_for(target: str, bases: Sequence[Side]) -> Side:
    """The only base, or else the base with the target's name. Without one, every case of the target is new."""
    if len(bases) == 1:
        return bases[0]
    empty = replace(bases[0], target=target, samples=tuple, latency=lambda: None)
    return next((base for base in bases if base.target == target), empty)


def pairs(db: Database, base: str, candidates: Sequence[str]) -> list[tuple[Side, Side]]:
    """Each candidate with its base. With no candidate, a run's first target is the base of its others."""
    bases = find(db, base)
    if not candidates:
        if len(bases) == 1:
            raise EvalError(f"{base} is only one target, so there is nothing to compare; name a candidate after it")
        return [(bases[0], candidate) for candidate in bases[1:]]
    return [pair for ref in candidates for pair in _pairs_for(bases, find(db, ref), ref)]


def _pairs_for(bases: Sequence[Side], candidates: Sequence[Side], ref: str) -> list[tuple[Side, Side]]:
    if not has_base_for(bases, [candidate.target for candidate in candidates]):
        choices = ", ".join(base.name for base in bases)
        raise EvalError(f"the base has several targets and {ref} has none of them; choose one of {choices}")
    matched = [(base_for(candidate.target, bases), candidate) for candidate in candidates]
    return [(base, candidate) for base, candidate in matched if base.name != candidate.name] or matched
