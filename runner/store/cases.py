"""A run's own copy of its cases."""

from collections.abc import Iterable, Iterator
from typing import Any

from runner.core import jsonio
from runner.core.offload import LARGE_BYTES
from runner.core.run import CaseRecord, Run
from runner.core.secrets import MASK, restore
from runner.core.suite import Case
from runner.store.database import Database

# The condition that a row of `cases` is planned for `:target`.
PLANNED = "(cases.targets IS NULL OR :target IN (SELECT value FROM json_each(cases.targets)))"
_COLUMNS = "id, suite, name, failure_class, tags, turn, body, targets"


def insert(db: Database, run_key: int, records: Iterable[CaseRecord]) -> int:
    rows = (
        (run_key, r.id, r.suite, r.name, r.failure_class, _json(r.tags), r.turn, r.body, _json(r.targets or None))
        for r in records
    )
    return db.executemany(f"INSERT INTO cases (run, {_COLUMNS}) VALUES (?,?,?,?,?,?,?,?,?)", rows).rowcount


def decode(body: bytes, known: Any) -> Case:
    """The case as it was written, with each masked secret that is in `known` put back."""
    if len(body) <= LARGE_BYTES and MASK.encode() not in body:
        return Case.model_validate_json(body)
    return Case.model_validate(restore(jsonio.consume(bytearray(body)), known))


def _json(names: tuple[str, ...] | None) -> str | None:
    return None if names is None else jsonio.dumps(names).decode()


def records(db: Database, run: Run) -> Iterator[CaseRecord]:
    """In suite order."""
    query = f"SELECT {_COLUMNS} FROM cases WHERE run = ? ORDER BY id"
    for case_id, suite, name, failure_class, tags, turn, body, targets in db.execute(query, (run.key,)):
        only = tuple(jsonio.loads(targets)) if targets else ()
        yield CaseRecord(case_id, suite, name, failure_class, tuple(jsonio.loads(tags)), turn, body, targets=only)


def get(db: Database, run: Run, case_id: int) -> Case:
    [body] = db.execute("SELECT body FROM cases WHERE run = ? AND id = ?", (run.key, case_id)).fetchone()
    return Case.model_validate_json(body)


def id_of(db: Database, run: Run, suite: str, name: str) -> int | None:
    row = db.execute("SELECT id FROM cases WHERE run = ? AND suite = ? AND name = ?", (run.key, suite, name)).fetchone()
    return row[0] if row else None
