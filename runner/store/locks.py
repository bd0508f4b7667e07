"""Which runs have a live process behind them.

That process holds SQLite's exclusive lock on an empty file. The system drops the lock when the process dies, however
it dies, so there is no heartbeat to time out and no process id to mistake.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from runner.core.errors import EvalError
from runner.store.database import Database


def claim(db: Database, run_id: str) -> sqlite3.Connection:
    """Be the only process to work on a run, until what is returned is closed."""
    path = _file(db, run_id)
    path.parent.mkdir(exist_ok=True)
    lock = sqlite3.connect(path, timeout=0.5, isolation_level=None, check_same_thread=False)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        lock.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise EvalError(f"run {run_id} is still running in another process; wait for it, or cancel it") from error
    return lock


def is_claimed(db: Database, run_id: str) -> bool:
    try:
        with closing(sqlite3.connect(f"{_file(db, run_id).as_uri()}?mode=ro", timeout=0, uri=True)) as lock:
            lock.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def forget(db: Database, run_id: str) -> None:
    _file(db, run_id).unlink(missing_ok=True)


def _file(db: Database, run_id: str) -> Path:
    return db.path.with_name(f".{db.path.name}.locks") / run_id
