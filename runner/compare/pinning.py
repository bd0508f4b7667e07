"""Fixes a run's baseline when the run starts, and keeps a copy of it, so that no later change can alter the verdict."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from runner.compare import sides
from runner.compare.sides import Side
from runner.core.errors import EvalError
from runner.core.run import Run
from runner.store import baselines, runs
from runner.store.baselines import BaselineTarget
from runner.store.database import Database


class NoBaseline(EvalError):
    """The named baseline does not exist yet."""


def check(
    db: Database, ref: str, targets: Sequence[str], *, before: Run | None = None, shard: tuple[int, int] | None = None
) -> str:
    """Resolves a baseline to a fixed run or file, and checks that it is usable, before any money is spent."""
    name, target = sides.split(ref)
    pinned = _pin_file(name) if sides.is_file(name) else pin_run(db, name, before, shard or _shard_of(before))
    pinned += f":{target}" if target else ""
    bases = sides.find(db, pinned)
    if not sides.has_base_for(bases, targets):
        known = ", ".join(base.target for base in bases)
        raise EvalError(f"the baseline has none of this run's targets; choose among {known}, as in {name}:TARGET")
    return pinned


def pairs_to_gate(db: Database, base: str, candidates: Sequence[str]) -> list[tuple[Side, Side]]:
    """The pairs that `compare` holds to a rule. Their base is the one that `--baseline` would take by that name."""
    pairs = sides.pairs(db, base, candidates)
    if all(left.run_id != right.run_id for left, right in pairs):
        pinned = check(db, base, [right.target for _, right in pairs], shard=_shard_of(pairs[0][1].run))
        pairs = sides.pairs(db, pinned, candidates)
    for left, right in pairs:
        if left.name == right.name:
            raise EvalError(f"the base and the candidate are both {left.name}, and no run is its own baseline")
    return pairs


def _shard_of(run: Run | None) -> tuple[int, int] | None:
    return (run.plan.shard.index, run.plan.shard.count) if run and run.plan.shard else None


def _pin_file(name: str) -> str:
    if not Path(name).exists():
        raise NoBaseline(f"there is no baseline file {name}")
    return str(Path(name).resolve())


def pin_run(db: Database, name: str, before: Run | None = None, shard: tuple[int, int] | None = None) -> str:
    """A label means its newest completed run: one that was cut short would make its missing cases look new.

    So would a shard, which serves only the same shard of a later sweep. A merge would even meet its own results in it.
    """
    earlier = runs.recent(db, label=None if name == runs.LATEST else name, before=before.key if before else None)
    for run in earlier:
        has_the_cases = not run.plan.load and _shard_of(run) in (None, shard)
        if has_the_cases and (name == runs.LATEST or run.status == "completed"):
            return run.id
    try:
        if sides.find_run(db, name).id == name:
            return name
    except EvalError as error:
        raise NoBaseline(str(error)) from error
    raise NoBaseline(f'there is no earlier completed run "{name}" to be the baseline')


def keep(db: Database, run: Run, bases: Sequence[Side]) -> None:
    copies = [
        (BaselineTarget(b.run_id, b.target, b.finished, sorted(b.gap_suites), b.repeats), b.samples) for b in bases
    ]
    baselines.put(db, run, copies)


def bases_of(db: Database, run: Run) -> list[Side]:
    """The copy that was kept with the run. An older run has none, so its baseline is read from where it was."""
    kept = [
        Side(
            run_id=each.run_id,
            target=each.target,
            run=None,
            finished=each.finished,
            gap_suites=frozenset(each.gap_suites),
            latency=lambda: None,
            samples=partial(baselines.samples, db, run, each.target),
            repeats=each.repeats,
        )
        for each in baselines.targets(db, run)
    ]
    if kept or run.plan.baseline is None:
        return kept
    bases = sides.find(db, run.plan.baseline)
    if bases[0].run_id in (run.id, run.plan.source):
        raise EvalError(f"the baseline {run.plan.baseline} has since been overwritten with this run's own results")
    return bases
