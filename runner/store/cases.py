"""A run's own copy of its cases."""

from collections.abc import Iterable, Iterator

from runner.core import jsonio
from runner.core.run import CaseRecord, Run
from runner.core.suite import Case
from runner.store.database import Database


def insert(db: Database, run_key: int, records: Iterable[CaseRecord]) -> int:
    rows = (
        (run_key, r.id, r.suite, r.name, r.failure_class, jsonio.dumps(r.tags).decode(), r.turn, r.body)
        for r in records
    )
    return db.executemany("INSERT INTO cases VALUES (?,?,?,?,?,?,?,?)", rows).rowcount


def records(db: Database, run: Run) -> Iterator[CaseRecord]:
    """In suite order."""
    query = "SELECT id, suite, name, failure_class, tags, turn, body FROM cases WHERE run = ? ORDER BY id"
    for case_id, suite, name, failure_class, tags, turn, body in db.execute(query, (run.key,)):
        yield CaseRecord(case_id, suite, name, failure_class, tuple(jsonio.loads(tags)), turn, body)


def get(db: Database, run: Run, case_id: int) -> Case:
    [body] = db.execute("SELECT body FROM cases WHERE run = ? AND id = ?", (run.key, case_id)).fetchone()
    return Case.model_validate_json(body)


def id_of(db: Database, run: Run, suite: str, name: str) -> int | None:
    row = db.execute("SELECT id FROM cases WHERE run = ? AND suite = ? AND name = ?", (run.key, suite, name)).fetchone()
    return row[0] if row else None
