"""What can be done with any SQLAlchemy dialect. A database that can do more has a subclass."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from sqlalchemy import URL, Connection, CursorResult, Engine, QueuePool, create_engine, inspect, make_url
from sqlalchemy.exc import DBAPIError
from sqlalchemy.types import NullType

from runner.core.config import WarehouseConfig
from runner.warehouse.table import Table

# Lost connections, deadlocks, lack of resources, locks, cancellation by the server, and the server's own errors.
_SQLSTATE_OUTAGES = ("08", "40", "53", "55P03", "57", "58", "XX")


class Driver:
    COLUMNS: ClassVar[str | None] = None  # a query for each table's name, column and type
    DEFINITIONS: ClassVar[str | None] = None  # a query for the name and the SQL of each view and stored function
    DECODERS: ClassVar[Mapping[object, Callable[[Any], Any]]] = {}  # by the type code of a result's column

    def __init__(self, config: WarehouseConfig, folder: Path) -> None:
        self.config = config
        self.folder = folder
        # In seconds, and later than our own deadline: it is there in case our cancel is lost or this process dies.
        self.server_timeout = math.ceil(config.timeout + 1)
        self.engine = self.create(make_url(config.url))

    def create(self, url: URL) -> Engine:
        return self.pooled(url, pool_pre_ping=True)

    def pooled(self, url: URL | str, **options: Any) -> Engine:
        return create_engine(url, poolclass=QueuePool, pool_size=self.config.concurrency, **options)

    def restrict(self, connection: Connection, max_rows: int | None) -> None:
        """Set the limits of one transaction."""

    def read(self, connection: Connection, sql: str, max_rows: int) -> Table:
        options = {"stream_results": True, "no_parameters": True}
        with connection.exec_driver_sql(sql, execution_options=options) as result:
            headings = result.keys()
            decoders = [self.DECODERS.get(column[1]) for column in result.cursor.description] if self.DECODERS else []
            records: Sequence[Iterable[Any]] = result.fetchmany(max_rows + 1)
            if len(records) > max_rows:
                self.stop_reading(result)
        if any(decoders):
            records = [[f(cell) if f else cell for f, cell in zip(decoders, row, strict=True)] for row in records]
        return Table.of(headings, records, max_rows)

    def stop_reading(self, result: CursorResult[Any]) -> None:
        """End a query that has more rows than are wanted, where closing its cursor is not enough."""

    def cancel(self, connection: Any, info: dict[str, Any]) -> None:
        """Stop a query from another thread, given the driver's own connection and what was noted about it."""
        if stop := getattr(connection, "interrupt", None) or getattr(connection, "cancel", None):
            stop()

    def is_outage(self, error: Exception) -> bool:
        """Whether a query failed through no fault of its SQL."""
        if not isinstance(error, DBAPIError):
            return False
        return error.connection_invalidated or str(getattr(error.orig, "sqlstate", "")).startswith(_SQLSTATE_OUTAGES)

    def columns(self, connection: Connection) -> Iterator[tuple[str, str, str]]:
        if self.COLUMNS:
            yield from map(tuple, connection.exec_driver_sql(self.COLUMNS))
            return
        inspector = inspect(connection)
        for table in sorted(inspector.get_table_names() + inspector.get_view_names()):
            for column in inspector.get_columns(table):
                yield table, column["name"], "" if isinstance(column["type"], NullType) else str(column["type"])
