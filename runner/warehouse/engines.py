"""How each database is opened so that the database itself refuses writes and local files."""

import math
import sqlite3
import threading
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, QueuePool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError

from runner.core.config import WarehouseConfig

# A superuser can read the server's files even in a read-only transaction, so it switches to a role that cannot.
# That role is subject to row security: with the setting off, a policy is an error and never a silent filter.
_DROP_SUPERUSER = """
    SELECT set_config('search_path', (SELECT coalesce(string_agg(quote_ident(name), ','), '')
                                      FROM unnest(current_schemas(false)) AS name), true),
           set_config('row_security', 'off', true),
           set_config('role', 'pg_read_all_data', true)
    WHERE current_setting('is_superuser') = 'on' AND to_regrole('pg_read_all_data') IS NOT NULL
"""
_SQLITE_OUTAGES = ("SQLITE_BUSY", "SQLITE_IOERR", "SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_CANTOPEN")
# Lost connections, deadlocks, lack of resources, locks, cancellation by the server, and the server's own errors.
_SQLSTATE_OUTAGES = ("08", "40", "53", "55P03", "57", "58", "XX")

_locking = threading.Lock()


def create(config: WarehouseConfig, folder: Path) -> Engine:
    url = make_url(config.url)
    pool: dict[str, Any] = {"poolclass": QueuePool, "pool_size": config.concurrency}
    match url.get_backend_name():
        case "sqlite":
            path = _file(url, folder)
            return create_engine("sqlite://", creator=lambda: _sqlite(path, config.timeout), **pool)
        case "duckdb":
            return _duckdb(url, folder, config, pool)
        case "postgres" | "postgresql":
            url = url if "+" in url.drivername else url.set(drivername="postgresql+psycopg")
            pool["connect_args"] = {"connect_timeout": math.ceil(config.timeout)}
    return create_engine(url, pool_pre_ping=True, **pool)


def restrict(connection: Connection, config: WarehouseConfig) -> None:
    """Set the limits that last for one transaction, and so hold behind a connection pooler too."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        # A second after our own deadline: it is there in case this process dies.
        connection.exec_driver_sql(f"SET LOCAL statement_timeout = {math.ceil(config.timeout + 1) * 1000}")
        # Sooner than the deadline, so that waiting for a lock is told apart from a slow query.
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = {math.ceil(config.timeout * 500)}")
        connection.exec_driver_sql(_DROP_SUPERUSER)


def is_outage(error: Exception) -> bool:
    """Whether a query failed through no fault of its SQL."""
    if not isinstance(error, DBAPIError):
        return False
    code = getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None) or ""
    return error.connection_invalidated or str(code).startswith(_SQLITE_OUTAGES + _SQLSTATE_OUTAGES)


def explain(error: Exception) -> str:
    if isinstance(error, ImportError | NoSuchModuleError):
        return f"its driver is not installed ({error}); the extras evalrunner[postgres] and [duckdb] bring theirs"
    if isinstance(error, ArgumentError | ValueError):  # their messages may quote the password
        return "its url is not a SQLAlchemy URL, such as sqlite:///shop.db or postgresql://user:password@host/shop"
    return str(error)


def _file(url: URL, folder: Path) -> Path | None:
    """The database's file, from the config's folder; None for one in memory."""
    if url.database in (None, "", ":memory:"):
        return None
    path = (folder / Path(str(url.database).removeprefix("file:")).expanduser()).resolve()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    return path


def _sqlite(path: Path | None, timeout: float) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?mode=ro" if path else ":memory:"
    connection = sqlite3.connect(uri, uri=True, timeout=timeout / 2, check_same_thread=False)
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.execute("PRAGMA query_only = ON")
    return connection


def _duckdb(url: URL, folder: Path, config: WarehouseConfig, pool: dict[str, Any]) -> Engine:
    path = _file(url, folder)
    folders = [str((folder / name).resolve()) for name in config.readable_folders]
    engine = create_engine(url.set(database=str(path or ":memory:")), connect_args={"read_only": bool(path)}, **pool)
    event.listen(engine, "connect", lambda connection, _: _lock_duckdb(connection, folders))
    return engine


def _lock_duckdb(connection: Any, folders: list[str]) -> None:
    """These settings belong to the open database, so only its first connection can make them."""
    with _locking:
        connection.execute("SELECT current_setting('lock_configuration')")
        if not connection.fetchall()[0][0]:
            connection.execute("SET allowed_directories = ?::VARCHAR[]", [folders])
            connection.execute("SET enable_external_access = false")
            connection.execute("SET lock_configuration = true")
