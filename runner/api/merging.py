"""Merges the shards of a sweep into the run that one machine would have made."""

import hashlib
import heapq
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import dropwhile
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from runner.api.lifecycle import FinishedRun, clear_reports, publish
from runner.api.options import Options
from runner.compare import pinning, sides
from runner.compare.sides import Side
from runner.core import hints
from runner.core.errors import EvalError
from runner.core.run import Run, Shard
from runner.loading.fingerprint import stored_digests
from runner.store import baselines, cases, locks, runs
from runner.store.database import Database, connect
from runner.store.results import copy_results


@dataclass(frozen=True)
class ShardRun:
    path: Path
    db: Database
    run: Run
    shard: Shard

    def __str__(self) -> str:
        return f"shard {self.shard.index}/{self.shard.count} (run {self.run.id} in {self.path})"


def merge(paths: Sequence[Path], options: Options) -> FinishedRun:
    """Of the options, only `db`, `out`, `labels` and `baseline` apply."""
    clear_reports(options)
    with ExitStack() as stack:
        parts = [part for path in paths for part in _shard_runs(path, stack.enter_context(closing(connect(path))))]
        parts.sort(key=lambda part: part.shard.index)
        _require_one_sweep(parts, own_baselines=options.baseline is None)
        _require_complete(parts)
        db = stack.enter_context(closing(connect(Path(options.db), create=True)))
        run_id = _merged_id(parts)
        stack.enter_context(closing(locks.claim(db, run_id)))
        run = _create_or_reopen(db, run_id, parts, options)
        for part in parts:
            copy_results(db, run, part.db, part.run)
        started, finished = min(part.run.started_at for part in parts), max(part.run.finished_at or 0 for part in parts)
        return publish(db, replace(run, status="completed", started_at=started, finished_at=finished), options)


def _shard_runs(path: Path, db: Database) -> list[ShardRun]:
    """The newest run of each shard, among the latest consecutive runs that belong to one sweep."""
    history = dropwhile(lambda run: run.plan.shard is None, runs.recent(db))
    found: list[ShardRun] = []
    for run in history:
        shard = run.plan.shard
        if shard is None or (found and _sweep(shard) != _sweep(found[0].shard)):
            break
        if all(shard.index != part.shard.index for part in found):
            found.append(ShardRun(path, db, run, shard))
    if not found:
        raise EvalError(f"{path} holds no shard; make them with `evalrunner run --shard I/N`")
    return found


def _sweep(shard: Shard) -> tuple[str, int]:
    return shard.sweep, shard.count


def _require_one_sweep(parts: list[ShardRun], *, own_baselines: bool) -> None:
    """The merged run has one plan, so the shards must agree on all that decides its verdict."""
    if len(commits := {part.run.git_commit: part for part in parts if part.run.git_commit}) > 1:
        one, another, *_ = (f"{part} ran at commit {commit}" for commit, part in commits.items())
        raise EvalError(f"{one}, but {another}")
    first = _settings(parts[0], own_baselines)
    for part in parts[1:]:
        other = _settings(part, own_baselines)
        differing = [name for name in first | other if first.get(name) != other.get(name)]
        if differing or part.shard.sweep != parts[0].shard.sweep:
            raise EvalError(
                f"{part} and {parts[0]} are unrelated: they differ in {', '.join(differing) or 'their cases'}"
            )


def _settings(part: ShardRun, with_baseline: bool) -> dict[str, Any]:
    plan = part.run.plan
    kept = [
        (each.run_id, each.target) for each in baselines.targets(part.db, part.run)
    ]  # its path may differ by machine
    return {
        "the number of shards": part.shard.count,
        **plan.model_dump(include={"suites", "targets", "repeats", "rubrics", "no_judge", "confirm"}),
        **{f"{to_camel(name)} (--{name.replace('_', '-')})": value for name, value in plan.gates},
        "--no-fail-on-regression": plan.fail_on_regression,
        "--baseline": with_baseline and (kept or plan.baseline),
        "--baseline-rule": plan.baseline_rule,
        "--margin": plan.margin,
        **stored_digests(plan),
    }


def _require_complete(parts: list[ShardRun]) -> None:
    first, seen = parts[0], dict[int, ShardRun]()
    for part in parts:
        if part.shard.index in seen:
            raise EvalError(f"{part} overlaps {seen[part.shard.index]}")
        if part.run.status != "completed":
            resume = hints.command("resume", part.run.id, db=part.path)
            raise EvalError(f"{part} is {part.run.status}; finish it with `{resume}`")
        seen[part.shard.index] = part
    count = first.shard.count
    if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in seen]:
        raise EvalError(f"missing shard {', '.join(missing)}")


def _merged_id(parts: list[ShardRun]) -> str:
    """The same shards give the same id, which is what makes merging again safe."""
    ids = [part.run.id for part in parts]
    return f"{min(ids).rpartition('-')[0]}-{hashlib.blake2b(' '.join(ids).encode(), digest_size=3).hexdigest()}"


def _create_or_reopen(db: Database, run_id: str, parts: list[ShardRun], options: Options) -> Run:
    first, merged = parts[0].run, runs.find(db, run_id) if runs.exists(db, run_id) else None
    baseline, bases = _baseline(db, parts[0], options.baseline)
    if bases and bases[0].run_id in (run_id, *(part.run.id for part in parts)):
        if merged and merged.plan.baseline and bases[0].run_id == run_id:
            # An earlier merge took the baseline's label, or overwrote its file.
            return runs.reopen(db, merged, merged.plan)
        raise EvalError(f"{options.baseline} holds the results of these very shards, so it cannot be their baseline")
    plan = first.plan.model_copy(update={"shard": None, "baseline": baseline})
    if merged:
        run = runs.reopen(db, merged, plan)
    else:
        records = heapq.merge(*(cases.records(part.db, part.run) for part in parts), key=lambda record: record.id)
        run = runs.create(
            db, run_id, plan, records, labels=(*first.labels, *options.labels), git_commit=first.git_commit
        )
    pinning.keep(db, run, bases)
    return run


def _baseline(db: Database, part: ShardRun, given: str | None) -> tuple[str | None, list[Side]]:
    """The baseline that `merge` was given, or else the one that the shards were held to."""
    plan = part.run.plan
    if given is None and baselines.targets(part.db, part.run):
        return plan.baseline, pinning.bases_of(part.db, part.run)
    if (name := plan.baseline if given is None else given) is not None:
        pinned = pinning.check(db, name, plan.targets)
        return pinned, sides.find(db, pinned)
    if (plan.baseline_rule, plan.margin) != (Options.baseline_rule, Options.margin):
        raise EvalError("the shards' --baseline-rule and --margin have no effect unless `merge` is given --baseline")
    return None, []
