"""Finding results by the names that people type."""

from itertools import islice
from typing import NamedTuple

from runner.core.errors import EvalError
from runner.core.outcome import Outcome
from runner.core.run import Run
from runner.core.text import suggest
from runner.store import cases, rows
from runner.store.database import Database

_SUGGEST_AMONG = 5000  # names


class ResultName(NamedTuple):
    """None stands for any."""

    case: str  # NAME or SUITE/NAME
    target: str | None = None
    repeat: int | None = None


def outcomes(db: Database, run: Run, name: ResultName) -> list[Outcome]:
    """The results of one case, by target and repeat. Raise `EvalError` if there are none."""
    case_id = find_case(db, run, name.case)
    if name.target and name.target not in run.plan.targets:
        raise EvalError(f'run {run.id} has no target "{name.target}"; it has {", ".join(run.plan.targets)}')
    query = f"""SELECT {rows.OUTCOME_COLUMNS} FROM outcomes WHERE run = ? AND target = ? AND case_id = ?
        AND repeat = coalesce(?, repeat) ORDER BY repeat"""
    found = [
        rows.decode_outcome(row)
        for target in ([name.target] if name.target else run.plan.targets)
        for row in db.execute(query, (run.key, target, case_id, name.repeat))
    ]
    if not found:
        repeat = f" repeat {name.repeat} of" if name.repeat else ""
        raise EvalError(f'run {run.id} has no finished result for{repeat} "{name.case}"')
    return found


def outcome(db: Database, run: Run, name: ResultName) -> Outcome:
    """Raise `EvalError` unless exactly one result has this name."""
    first, *others = outcomes(db, run, name)
    if any(other.target != first.target for other in others):
        raise EvalError(f'"{name.case}" ran on more than one target; name one of {", ".join(run.plan.targets)}')
    if others:
        raise EvalError(f'"{name.case}" ran {len(others) + 1} times; name the repeat')
    return first


def find_case(db: Database, run: Run, name: str) -> int:
    """The id of the case called NAME or SUITE/NAME. Raise `EvalError` unless there is exactly one."""
    suites = [suite.name for suite in run.plan.suites]
    qualified = [(suite, name[len(suite) + 1 :]) for suite in suites if name.startswith(f"{suite}/")]
    for readings in (qualified, [(suite, name) for suite in suites]):
        ids = {suite: found for suite, case in readings if (found := cases.id_of(db, run, suite, case)) is not None}
        if len(ids) > 1:
            raise EvalError(f'more than one suite has a case "{name}"; write {" or ".join(f"{s}/{name}" for s in ids)}')
        if ids:
            return ids.popitem()[1]
    records = islice(cases.records(db, run), _SUGGEST_AMONG)
    known = (f"{case.suite}/{case.name}" if "/" in name else case.name for case in records)
    raise EvalError(f'run {run.id} has no case "{name}"{suggest(name, known)}')
