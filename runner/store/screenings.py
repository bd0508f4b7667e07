"""Rounds of the model selection tracker. A round outlives its runs."""

from typing import NamedTuple

from runner.core.clock import now_ms
from runner.store.database import Database

_SELECT = "SELECT id, run_id, recorded_at, tracker, result FROM screenings"


class StoredScreening(NamedTuple):
    id: int
    run_id: str  # the last of its runs
    recorded_at: int
    tracker: str  # the file's text
    result: str  # JSON


def record(db: Database, run_id: str, tracker: str, result: str) -> int:
    """Return the round's id. To look at the same results again is no new round."""
    with db.transaction():
        same = "SELECT id FROM screenings WHERE run_id = ? AND tracker = ? AND result = ?"
        insert = "INSERT INTO screenings (run_id, tracker, result, recorded_at) VALUES (?,?,?,?) RETURNING id"
        values = run_id, tracker, result
        rows = db.execute(same, values).fetchall() or db.execute(insert, (*values, now_ms())).fetchall()
    return int(rows[0][0])


def find(db: Database, id: int) -> StoredScreening | None:
    row = db.execute(f"{_SELECT} WHERE id = ?", (id,)).fetchone()
    return StoredScreening(*row) if row else None


def recent(db: Database, limit: int = -1) -> list[StoredScreening]:
    """Newest first."""
    return [StoredScreening(*row) for row in db.execute(f"{_SELECT} ORDER BY id DESC LIMIT ?", (limit,))]
