"""The blocking side of a warehouse. Everything here runs in a thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError

from runner.core.config import WarehouseConfig
from runner.core.errors import Fault
from runner.core.text import clip
from runner.warehouse.clock import pin
from runner.warehouse.constraints import QUERIES, Constraints, read_constraints
from runner.warehouse.drivers import open_driver
from runner.warehouse.statement import Statement
from runner.warehouse.table import Schema, SqlError, Table


class WarehouseEngine:
    def __init__(self, name: str, config: WarehouseConfig, folder: Path) -> None:
        self.name = name
        try:
            self.driver = open_driver(config, folder)
        except Exception as error:  # a dialect may look for credentials here, and raise an error of its own
            raise Fault(f'warehouse "{name}" cannot be opened: {_explain(error)}', "connection") from None
        self.engine = self.driver.engine

    def session(self) -> "QuerySession":
        return QuerySession(self)

    def close(self) -> None:
        self.engine.dispose()


class QuerySession:
    """One use of one connection, which another thread may interrupt."""

    def __init__(self, database: WarehouseEngine) -> None:
        self.connected = False
        self._name = database.name
        self._driver = database.driver
        self._cancel: Callable[[], None] | None = None
        self._interrupted = False
        self._finished = threading.Event()

    def query(self, sql: str, as_of: datetime | None, max_rows: int) -> Table:
        statement = Statement.read(sql, self._driver.engine.dialect.name)
        statement.require_read_only()
        pinned = pin(statement, as_of)
        with self._connection(max_rows) as connection:
            return self._driver.read(connection, pinned, max_rows)

    def schema(self) -> Schema:
        with self._connection() as connection:
            schema: Schema = {}
            for table, column, kind in self._driver.columns(connection):
                schema.setdefault(table, {})[column] = kind
            return schema

    def definitions(self) -> dict[str, list[str]]:
        """The SQL of the views and stored functions, by their names in lower case."""
        found: dict[str, list[str]] = {}
        if self._driver.DEFINITIONS:
            with self._connection() as connection:
                for name, sql in connection.exec_driver_sql(self._driver.DEFINITIONS):
                    found.setdefault(name.lower(), []).append(sql or "")
        return found

    def constraints(self) -> Constraints:
        """None are known for a cloud warehouse, which does not enforce them."""
        if not (sql := QUERIES.get(self._driver.engine.dialect.name)):
            return {}
        with self._connection() as connection:
            return read_constraints(connection.exec_driver_sql(sql, execution_options={"no_parameters": True}))

    def interrupt(self) -> None:
        """Stop the query. An interruption that arrives just before it starts is lost, so repeat it."""
        self._interrupted = True
        for seconds in (0.05, 0.1, 0.2, 0.5, 1, 1, 2):
            if (cancel := self._cancel) is None:
                return
            with suppress(Exception):  # each driver has errors of its own for a connection that has just closed
                cancel()
            if self._finished.wait(seconds):
                return

    @contextmanager
    def _connection(self, max_rows: int | None = None) -> Iterator[Connection]:
        """A connection that is never committed, and whose errors say who is to blame."""
        try:
            with self._driver.engine.connect() as connection:
                self._driver.restrict(connection, max_rows)
                self.connected = True
                self._cancel = partial(self._driver.cancel, connection.connection.dbapi_connection, connection.info)
                try:
                    if self._interrupted:
                        raise SqlError("the query was interrupted", "timeout")
                    yield connection
                finally:
                    self._cancel = None
                    if self._interrupted:  # a late interruption must not reach the next query
                        connection.invalidate()
        except Fault:
            raise
        except Exception as error:  # drivers raise what they like while they convert a value
            raise self._classify(error) from None
        finally:
            self._finished.set()

    def _classify(self, error: Exception) -> Fault:
        cause = error.orig if isinstance(error, DBAPIError) else error
        message = clip(str(cause).strip(), 1000)
        if self.connected and not self._driver.is_outage(error):
            return SqlError(message, "request")
        return Fault(f'warehouse "{self._name}" is not available: {message}', "connection")


def _explain(error: Exception) -> str:
    if isinstance(error, ImportError | NoSuchModuleError):
        extras = "the extras evalrunner[postgres], [mysql] and [duckdb] bring theirs"
        return f"its driver is not installed ({error}); {extras}"
    if isinstance(error, ArgumentError | ValueError):  # their messages may quote the password
        return "its url is not a SQLAlchemy URL, such as sqlite:///shop.db or postgresql://user:password@host/shop"
    return str(error)
