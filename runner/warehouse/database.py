"""The blocking side of a warehouse. Everything here runs in a thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DBAPIError, SQLAlchemyError
from sqlalchemy.types import NullType

from runner.core.config import WarehouseConfig
from runner.core.errors import Fault
from runner.core.text import clip
from runner.warehouse import engines
from runner.warehouse.clock import pin
from runner.warehouse.statement import Statement
from runner.warehouse.table import Schema, SqlError, Table

_COLUMNS = """
    SELECT CASE WHEN table_schema = current_schema() THEN '' ELSE table_schema || '.' END || table_name,
           column_name, data_type
    FROM information_schema.columns
    WHERE table_schema NOT IN ('information_schema', 'pg_catalog')
    ORDER BY 1, ordinal_position
"""


class WarehouseEngine:
    def __init__(self, name: str, config: WarehouseConfig, folder: Path) -> None:
        self.name = name
        self.config = config
        try:
            self.engine = engines.create(config, folder)
        except (SQLAlchemyError, ImportError, OSError, ValueError) as error:
            raise Fault(f'warehouse "{name}" cannot be opened: {engines.explain(error)}', "connection") from None

    def session(self) -> "QuerySession":
        return QuerySession(self)

    def close(self) -> None:
        self.engine.dispose()


class QuerySession:
    """One use of one connection, which another thread may interrupt."""

    def __init__(self, database: WarehouseEngine) -> None:
        self.connected = False
        self._database = database
        self._dialect = database.engine.dialect.name
        self._driver: object | None = None
        self._interrupted = False
        self._finished = threading.Event()

    def query(self, sql: str, as_of: datetime | None, max_rows: int) -> Table:
        statement = Statement.read(sql, self._dialect)
        statement.require_read_only()
        with self._connection() as connection:
            options = {"stream_results": True, "no_parameters": True}
            with connection.exec_driver_sql(pin(statement, as_of), execution_options=options) as result:
                return Table.of(result.keys(), result.fetchmany(max_rows + 1), max_rows)

    def schema(self) -> Schema:
        with self._connection() as connection:
            schema: Schema = {}
            for table, column, kind in self._columns(connection):
                schema.setdefault(table, {})[column] = kind
            return schema

    def interrupt(self) -> None:
        """Stop the query. An interruption that arrives just before it starts is lost, so repeat it."""
        self._interrupted = True
        for _ in range(50):
            stop = getattr(self._driver, "interrupt", None) or getattr(self._driver, "cancel", None)
            if stop is None:
                return
            with suppress(Exception):  # each driver has errors of its own for a connection that has just closed
                stop()
            if self._finished.wait(0.1):
                return

    def _columns(self, connection: Connection) -> Iterator[tuple[str, str, str]]:
        if self._dialect in ("postgresql", "duckdb"):  # one query, over all schemas; SQLAlchemy cannot inspect DuckDB
            yield from map(tuple, connection.exec_driver_sql(_COLUMNS))
            return
        inspector = inspect(connection)
        for table in sorted(inspector.get_table_names() + inspector.get_view_names()):
            for column in inspector.get_columns(table):
                yield table, column["name"], "" if isinstance(column["type"], NullType) else str(column["type"])

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        """A connection that is never committed, and whose errors say who is to blame."""
        try:
            with self._database.engine.connect() as connection:
                engines.restrict(connection, self._database.config)
                self.connected = True
                self._driver = connection.connection.dbapi_connection
                try:
                    if self._interrupted:
                        raise SqlError("the query was interrupted", "timeout")
                    yield connection
                finally:
                    self._driver = None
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
        if self.connected and not engines.is_outage(error):
            return SqlError(message, "request")
        return Fault(f'warehouse "{self._database.name}" is not available: {message}', "connection")
