"""MySQL and MariaDB."""

import math
from contextlib import closing, suppress
from importlib.util import find_spec
from types import MappingProxyType
from typing import Any

from sqlalchemy import URL, Connection, CursorResult, Engine, event
from sqlalchemy.exc import DBAPIError

from runner.warehouse.drivers.base import Driver

# Error numbers. Most of them share the SQLSTATE HY000 with mistakes in the SQL.
_OUTAGES = {
    *(3, 1021, 1030, 1037, 1041, 1114, 1135),  # out of disk, memory or threads
    *(126, 144, 145, 1034, 1194, 1195),  # a damaged table
    *(1040, 1203, 1226),  # too many connections or queries
    *(1205, 1213, 1412, 3572),  # locks, deadlocks, and a table that changed meanwhile
    *(1053, 1317, 1927, 1969, 3024, 3169, 4031),  # stopped by the server or by an administrator
    *(1047, *range(1152, 1162), 2002, 2003, 2006, 2013, 2055),  # the connection
}
_SYSTEM_SCHEMAS = "('information_schema', 'mysql', 'performance_schema', 'sys')"


class MySQLDriver(Driver):
    DECODERS = MappingProxyType({16: lambda cell: int.from_bytes(cell) if isinstance(cell, bytes) else cell})  # BIT
    COLUMNS = """
        SELECT table_name, column_name, CAST(column_type AS CHAR) FROM information_schema.columns
        WHERE table_schema = DATABASE() ORDER BY table_name, ordinal_position
    """
    DEFINITIONS = f"""
        SELECT table_name, CAST(view_definition AS CHAR) FROM information_schema.views
        WHERE table_schema NOT IN {_SYSTEM_SCHEMAS}
        UNION ALL SELECT routine_name, CAST(routine_definition AS CHAR) FROM information_schema.routines
        WHERE routine_schema NOT IN {_SYSTEM_SCHEMAS}
    """

    def create(self, url: URL) -> Engine:
        if "+" not in url.drivername and not find_spec("MySQLdb"):  # which is SQLAlchemy's default
            url = url.set(drivername=f"{url.drivername}+pymysql")
        engine = self.pooled(url, pool_pre_ping=True, connect_args={"connect_timeout": math.ceil(self.config.timeout)})
        event.listen(engine, "connect", self._start_session)
        return engine

    def restrict(self, connection: Connection, max_rows: int | None) -> None:
        connection.exec_driver_sql(f"SET SESSION sql_select_limit = {'DEFAULT' if max_rows is None else max_rows + 1}")
        connection.exec_driver_sql("START TRANSACTION READ ONLY")

    def stop_reading(self, result: CursorResult[Any]) -> None:
        """A query's own LIMIT overrides `sql_select_limit`, and closing a cursor reads all that the server sends."""
        if result.fetchone() is None:
            return
        self.cancel(None, result.connection.info)
        with suppress(Exception):  # the server's report that the query was interrupted
            result.cursor.close()
        result.close()
        result.connection.invalidate()

    def cancel(self, connection: Any, info: dict[str, Any]) -> None:
        with self.engine.connect() as other:
            other.exec_driver_sql(f"KILL QUERY {info['id']:d}")

    def is_outage(self, error: Exception) -> bool:
        if not isinstance(error, DBAPIError):
            return False
        return error.connection_invalidated or next(iter(getattr(error.orig, "args", ())), None) in _OUTAGES

    def _start_session(self, connection: Any, record: Any) -> None:
        with closing(connection.cursor()) as cursor:
            cursor.execute("SELECT CONNECTION_ID(), VERSION()")
            [(record.info["id"], version)] = cursor.fetchall()
            # A statement such as DROP ends a transaction before it runs, so the whole session is read-only too.
            cursor.execute("SET SESSION TRANSACTION READ ONLY")
            seconds = self.server_timeout
            limit = f"max_statement_time = {seconds}" if "MariaDB" in version else f"max_execution_time = {seconds}000"
            # Sooner than the deadline, so that waiting for a lock is told apart from a slow query.
            wait = max(int(self.config.timeout / 2), 1)
            cursor.execute(f"SET SESSION {limit}, lock_wait_timeout = {wait}, innodb_lock_wait_timeout = {wait}")
