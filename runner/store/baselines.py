"""A run's own copy of its baseline: as much of each attempt as the gates read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from runner.core import jsonio
from runner.core.run import Run
from runner.store.aggregates import AttemptSample
from runner.store.database import Database


class BaselineTarget(NamedTuple):
    run_id: str
    target: str
    finished: bool
    gap_suites: Sequence[str]
    repeats: int = 1


def put(db: Database, run: Run, copies: Sequence[tuple[BaselineTarget, Callable[[], Iterable[AttemptSample]]]]) -> None:
    with db.transaction():
        for table in ("baselines", "baseline_attempts"):
            db.execute(f"DELETE FROM {table} WHERE run = ?", (run.key,))
        db.execute("INSERT INTO baselines VALUES (?, ?)", (run.key, jsonio.dumps([list(each) for each, _ in copies])))
        for each, read in copies:
            rows = ((s.suite, s.case, s.case_id, s.status, s.case_digest, bool(s.confirming), s.reason) for s in read())
            db.executemany(
                "INSERT INTO baseline_attempts VALUES (?,?,?,?,?,?,?,?,?,?)",
                ((run.key, each.target, position, *row) for position, row in enumerate(rows)),
            )


def targets(db: Database, run: Run) -> list[BaselineTarget]:
    row = db.execute("SELECT targets FROM baselines WHERE run = ?", (run.key,)).fetchone()
    return [BaselineTarget(*each) for each in jsonio.loads(row[0])] if row else []


def samples(db: Database, run: Run, target: str) -> Iterator[AttemptSample]:
    query = """SELECT suite, case_name, case_id, status, reason, case_digest, confirming FROM baseline_attempts
        WHERE run = ? AND target = ? ORDER BY position"""
    for suite, case, case_id, status, reason, digest, confirming in db.execute(query, (run.key, target)):
        yield AttemptSample(
            suite, case, case_id, status, reason=reason, confirming=bool(confirming), case_digest=digest
        )
