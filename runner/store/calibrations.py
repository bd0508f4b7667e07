"""Which judges have been calibrated. A judge is known by its API, address and model, whatever its name."""

import hashlib
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from runner.core import jsonio
from runner.store.database import Database

Settings = Mapping[str, Any]  # a judge's, as a run stores them


def passes_too_many(passed: int, total: int) -> bool:
    return 5 * passed > total


def record_controls(db: Database, judge: Settings, passed: int, total: int) -> None:
    _write(db, "INSERT OR REPLACE INTO calibrations VALUES (?,?,?)", _key(judge), passed, total)


def record_labels(db: Database, judge: Settings) -> None:
    _write(db, "INSERT OR IGNORE INTO calibrations VALUES (?,0,0)", _key(judge))


def controls_of(db: Database, judge: Settings) -> tuple[int, int] | None:
    """How many controls it last passed, and of how many. None if it has never been calibrated."""
    row = db.execute("SELECT controls_passed, controls FROM calibrations WHERE judge = ?", (_key(judge),)).fetchone()
    return (row[0], row[1]) if row else None


def _write(db: Database, statement: str, *values: object) -> None:
    with suppress(sqlite3.OperationalError):  # in a read-only folder, only the reminder to calibrate stays
        db.execute(statement, values)


def _key(judge: Settings) -> str:
    return hashlib.sha256(jsonio.dumps([judge.get(name) for name in ("api", "baseUrl", "model")])).hexdigest()
