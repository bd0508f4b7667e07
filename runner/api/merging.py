"""Merges the shards of a sweep into the run that one machine would have made."""

import hashlib
import heapq
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import dropwhile
from pathlib import Path

from runner.api.lifecycle import FinishedRun, publish
from runner.api.options import Options
from runner.compare import baseline
from runner.core.errors import EvalError
from runner.core.run import Plan, Run, Shard
from runner.store import cases, locks, runs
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
    with ExitStack() as stack:
        parts = [part for path in paths for part in _shard_runs(path, stack.enter_context(closing(connect(path))))]
        parts.sort(key=lambda part: part.shard.index)
        _require_complete(parts)
        db = stack.enter_context(closing(connect(Path(options.db), create=True)))
        run_id = _merged_id(parts)
        stack.enter_context(closing(locks.claim(db, run_id)))
        run = _create_or_reopen(db, run_id, parts, _plan(db, parts[0].run.plan, options), options.labels)
        for part in parts:
            copy_results(db, run, part.db, part.run)
        started, finished = min(part.run.started_at for part in parts), max(part.run.finished_at or 0 for part in parts)
        return publish(db, replace(run, status="completed", started_at=started, finished_at=finished), options.out)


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


def _require_complete(parts: list[ShardRun]) -> None:
    first, seen = parts[0], dict[int, ShardRun]()
    for part in parts:
        if _sweep(part.shard) != _sweep(first.shard):
            raise EvalError(f"{part} and {first} are unrelated: their cases, targets, settings or N differ")
        if part.shard.index in seen:
            raise EvalError(f"{part} overlaps {seen[part.shard.index]}")
        if part.run.status != "completed":
            raise EvalError(f"{part} is {part.run.status}; finish it with `evalrunner resume`")
        seen[part.shard.index] = part
    count = first.shard.count
    if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in seen]:
        raise EvalError(f"missing shard {', '.join(missing)}")


def _merged_id(parts: list[ShardRun]) -> str:
    """The same shards give the same id, which is what makes merging again safe."""
    ids = [part.run.id for part in parts]
    return f"{min(ids).rpartition('-')[0]}-{hashlib.blake2b(' '.join(ids).encode(), digest_size=3).hexdigest()}"


def _plan(db: Database, plan: Plan, options: Options) -> Plan:
    name = options.baseline or plan.baseline
    return plan.model_copy(update={"shard": None, "baseline": name and baseline.check(db, name, plan.targets)})


def _create_or_reopen(db: Database, run_id: str, parts: list[ShardRun], plan: Plan, labels: Sequence[str]) -> Run:
    if runs.exists(db, run_id):
        merged = runs.find(db, run_id)
        if (
            plan.baseline and plan.baseline.partition(":")[0] == run_id
        ):  # the baseline's tag now points at this very run
            plan = merged.plan
        return runs.reopen(db, merged, plan)
    first = parts[0].run
    records = heapq.merge(*(cases.records(part.db, part.run) for part in parts), key=lambda record: record.id)
    return runs.create(db, run_id, plan, records, labels=(*first.labels, *labels), git_commit=first.git_commit)
