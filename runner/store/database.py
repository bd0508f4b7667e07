"""Opening the database, and bringing its schema up to date."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from runner.core.errors import EvalError
from runner.store.migrations import MIGRATIONS

APPLICATION_ID = 0x4556414C  # "EVAL"
BUSY_TIMEOUT = 120  # seconds to wait for another process's write


class Database(sqlite3.Connection):
    """A connection in autocommit mode. One thread may use it at a time."""

    path: Path

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN IMMEDIATE")
        with self:
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Let several reads see one state of a run that is still writing."""
        self.execute("BEGIN")
        with self:
            yield


def connect(path: Path, *, create: bool = False) -> Database:
    if create:
        path.parent.mkdir(parents=True, exist_ok=True)
    elif not path.is_file():
        raise EvalError(f"there is no database at {path}; run `evalrunner run` first, or give --db")
    try:
        if path.is_file() and not all(os.access(each, os.W_OK) for each in (path, path.resolve().parent)):
            return _read_only(path)
        db = _open(str(path), path)
        if _version(db) < len(MIGRATIONS):
            _migrate(db)
        db.execute("PRAGMA synchronous = NORMAL")
    except sqlite3.Error as error:
        raise EvalError(f"cannot open the database {path}: {error}") from error
    return db


def _open(name: str, path: Path, *, uri: bool = False) -> Database:
    db = sqlite3.connect(
        name, timeout=BUSY_TIMEOUT, isolation_level=None, check_same_thread=False, factory=Database, uri=uri
    )
    db.path = path.resolve()
    return db


def _read_only(path: Path) -> Database:
    """SQLite wants to create a log beside a database that has none, unless it is told that nothing will change."""
    has_log = Path(f"{path.resolve()}-wal").exists()
    db = _open(f"{path.resolve().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}", path, uri=True)
    if _version(db) < len(MIGRATIONS):
        with closing(db) as older:
            db = _open("", path)  # a temporary copy, which can be brought up to date
            older.backup(db)
        _migrate(db)
    db.execute("PRAGMA query_only = ON")
    return db


def _version(db: Database) -> int:
    """Refuse, before anything is written, a database that is not ours to change."""
    query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    application, version, tables = db.execute(query).fetchone()
    if version > len(MIGRATIONS) and application == APPLICATION_ID:
        refusal = "was written by a newer version of evalrunner; upgrade to open it"
    elif (tables or version) and application != APPLICATION_ID:
        refusal = "is not an evalrunner database; give another --db"
    else:
        return int(version)
    db.close()
    raise EvalError(f"{db.path} {refusal}")


def _migrate(db: Database) -> None:
    _use_wal(db)
    with db.transaction():
        for script in MIGRATIONS[_version(db) :]:  # read again: another process may have been first
            for statement in script.split(";\n"):
                db.execute(statement)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _use_wal(db: Database) -> None:
    """SQLite's busy timeout does not cover this switch, and two first runs may make it at once."""
    deadline = time.monotonic() + BUSY_TIMEOUT
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
