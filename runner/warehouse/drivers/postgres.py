"""PostgreSQL. Its limits last for one transaction, and so hold behind a connection pooler too."""

import math
from typing import Any

from sqlalchemy import URL, Connection, Engine

from runner.warehouse.drivers.base import Driver

# A superuser can read the server's files even in a read-only transaction, so it switches to a role that cannot.
# That role is subject to row security: with the setting off, a policy is an error and never a silent filter.
_DROP_SUPERUSER = """
    SELECT set_config('search_path', (SELECT coalesce(string_agg(quote_ident(name), ','), '')
                                      FROM unnest(current_schemas(false)) AS name), true),
           set_config('row_security', 'off', true),
           set_config('role', 'pg_read_all_data', true)
    WHERE current_setting('is_superuser') = 'on' AND to_regrole('pg_read_all_data') IS NOT NULL
"""


class PostgresDriver(Driver):
    # The information schema leaves out materialized views.
    COLUMNS = """
        SELECT CASE WHEN table_schema = current_schema() THEN '' ELSE table_schema || '.' END || table_name,
               column_name, data_type
        FROM (
            SELECT table_schema::text, table_name::text, column_name::text, data_type::text, ordinal_position::int
            FROM information_schema.columns
            UNION ALL
            SELECT nspname::text, relname::text, attname::text, format_type(atttypid, NULL), attnum
            FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
            WHERE relkind = 'm' AND attnum > 0 AND NOT attisdropped AND has_column_privilege(c.oid, attnum, 'SELECT')
        ) AS listed
        WHERE table_schema NOT IN ('information_schema', 'pg_catalog')
        ORDER BY 1, ordinal_position
    """
    DEFINITIONS = """
        SELECT viewname, definition FROM pg_views WHERE schemaname NOT IN ('information_schema', 'pg_catalog')
        UNION ALL
        SELECT proname, CASE prosrc WHEN '' THEN pg_get_functiondef(p.oid) ELSE prosrc END
        FROM pg_proc AS p JOIN pg_namespace AS n ON n.oid = pronamespace JOIN pg_language AS l ON l.oid = prolang
        WHERE nspname NOT IN ('information_schema', 'pg_catalog') AND lanname IN ('sql', 'plpgsql')
    """

    def create(self, url: URL) -> Engine:
        url = url if "+" in url.drivername else url.set(drivername="postgresql+psycopg")
        return self.pooled(url, pool_pre_ping=True, connect_args={"connect_timeout": math.ceil(self.config.timeout)})

    def restrict(self, connection: Connection, max_rows: int | None) -> None:
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        connection.exec_driver_sql(f"SET LOCAL statement_timeout = {self.server_timeout * 1000}")
        # Sooner than the deadline, so that waiting for a lock is told apart from a slow query.
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = {math.ceil(self.config.timeout * 500)}")
        connection.exec_driver_sql(_DROP_SUPERUSER)

    def is_outage(self, error: Exception) -> bool:
        """A parameter with no value, such as `$1`, is reported as a fault of the protocol."""
        details = getattr(getattr(error, "orig", None), "diag", None)
        return getattr(details, "source_function", None) != "exec_bind_message" and super().is_outage(error)

    def cancel(self, connection: Any, info: dict[str, Any]) -> None:
        if self.engine.driver == "psycopg":
            connection.cancel_safe()  # its plain `cancel` blocks every thread until the server answers
        else:
            super().cancel(connection, info)
