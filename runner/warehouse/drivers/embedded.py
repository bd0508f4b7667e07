"""SQLite and DuckDB, which are opened so that they refuse writes and other local files."""

import sqlite3
import threading
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, event

from runner.warehouse.drivers.base import Driver

_SQLITE_OUTAGES = ("SQLITE_BUSY", "SQLITE_IOERR", "SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_CANTOPEN")

_locking = threading.Lock()


class SQLiteDriver(Driver):
    DEFINITIONS = "SELECT name, sql FROM sqlite_master WHERE type = 'view'"

    def create(self, url: URL) -> Engine:
        path = _file(url, self.folder)
        return self.pooled("sqlite://", creator=lambda: self._connect(path))

    def is_outage(self, error: Exception) -> bool:
        code = getattr(getattr(error, "orig", None), "sqlite_errorname", "")
        return super().is_outage(error) or code.startswith(_SQLITE_OUTAGES)

    def _connect(self, path: Path | None) -> sqlite3.Connection:
        uri = f"{path.as_uri()}?mode=ro" if path else ":memory:"
        connection = sqlite3.connect(uri, uri=True, timeout=self.config.timeout / 2, check_same_thread=False)
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        connection.execute("PRAGMA query_only = ON")
        return connection


class DuckDBDriver(Driver):
    COLUMNS = """
        SELECT CASE WHEN table_schema = current_schema() THEN '' ELSE table_schema || '.' END || table_name,
               column_name, data_type
        FROM information_schema.columns
        WHERE table_schema NOT IN ('information_schema', 'pg_catalog')
        ORDER BY 1, ordinal_position
    """
    DEFINITIONS = """
        SELECT view_name, sql FROM duckdb_views() WHERE NOT internal
        UNION ALL SELECT function_name, macro_definition FROM duckdb_functions() WHERE NOT internal
    """

    def create(self, url: URL) -> Engine:
        path = _file(url, self.folder)
        engine = self.pooled(url.set(database=str(path or ":memory:")), connect_args={"read_only": bool(path)})
        event.listen(engine, "connect", self._lock)
        return engine

    def _lock(self, connection: Any, _: object) -> None:
        """These settings belong to the open database, so only its first connection can make them."""
        folders = [str((self.folder / name).resolve()) for name in self.config.readable_folders]
        with _locking:
            connection.execute("SELECT current_setting('lock_configuration')")
            if not connection.fetchall()[0][0]:
                connection.execute("SET allowed_directories = ?::VARCHAR[]", [folders])
                connection.execute("SET enable_external_access = false")
                connection.execute("SET lock_configuration = true")


def _file(url: URL, folder: Path) -> Path | None:
    """The database's file, from the config's folder; None for one in memory."""
    if url.database in (None, "", ":memory:"):
        return None
    path = (folder / Path(str(url.database).removeprefix("file:")).expanduser()).resolve()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    return path
