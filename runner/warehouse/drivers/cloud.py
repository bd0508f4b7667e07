"""Snowflake, BigQuery and Databricks. These follow each driver's source, and have not met a server."""

import math
import uuid
from contextlib import closing
from importlib import import_module
from typing import Any

from sqlalchemy import URL, Engine, event
from sqlalchemy.exc import DataError, NotSupportedError, ProgrammingError

from runner.core import jsonio
from runner.warehouse.drivers.base import Driver

# The reasons for which a query is to blame. The rest are about quotas, billing or the service itself.
_BIGQUERY_MISTAKES = {"invalid", "invalidQuery", "notFound", "accessDenied", "resourcesExceeded", "responseTooLarge"}
_BIGQUERY_MISTAKES |= {"bytesBilledLimitExceeded", "billingTierLimitExceeded"}


def _from_json(cell: Any) -> Any:
    try:
        return jsonio.loads(cell) if isinstance(cell, str) else cell
    except ValueError:  # an array may hold `undefined`
        return cell


class SnowflakeDriver(Driver):
    DECODERS = dict.fromkeys((5, 9, 10), _from_json)  # VARIANT, OBJECT and ARRAY arrive as JSON text

    def create(self, url: URL) -> Engine:
        engine = self.pooled(url, pool_pre_ping=True, connect_args={"login_timeout": math.ceil(self.config.timeout)})
        event.listen(engine, "connect", self._start_session)
        return engine

    def cancel(self, connection: Any, info: dict[str, Any]) -> None:
        """The driver's `abort_query` needs the query's id, which it gives only once the query has ended."""
        with self.engine.connect() as other:
            other.exec_driver_sql(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({connection.session_id:d})")

    def is_outage(self, error: Exception) -> bool:
        is_mistake = isinstance(error, ProgrammingError | DataError | NotSupportedError)
        return not is_mistake or super().is_outage(error) or _raised(error, "ReauthenticationRequest")

    def _start_session(self, connection: Any, _: object) -> None:
        with closing(connection.cursor()) as cursor:
            cursor.execute(f"ALTER SESSION SET STATEMENT_TIMEOUT_IN_SECONDS = {self.server_timeout}")


class BigQueryDriver(Driver):
    def create(self, url: URL) -> Engine:
        engine = self.pooled(url)  # it keeps no connection, and a ping would be a job
        event.listen(engine, "do_execute_no_params", self._execute)
        return engine

    def cancel(self, connection: Any, info: dict[str, Any]) -> None:
        connection._client.cancel_job(info["job"])

    def is_outage(self, error: Exception) -> bool:
        """The driver wraps the API's error, which lists its reasons."""
        cause = next(iter(getattr(getattr(error, "orig", None), "args", ())), None)
        return not any(each.get("reason") in _BIGQUERY_MISTAKES for each in getattr(cause, "errors", ()))

    def _execute(self, cursor: Any, sql: str, context: Any) -> bool:
        """Name the job, so that it can be cancelled while it runs."""
        job = context.root_connection.info["job"] = f"evalrunner_{uuid.uuid4().hex}"
        settings = import_module("google.cloud.bigquery").QueryJobConfig(job_timeout_ms=self.server_timeout * 1000)
        cursor.execute(sql.replace("%", "%%"), job_id=job, job_config=settings)  # it always reads %% as %
        return True


class DatabricksDriver(Driver):
    def create(self, url: URL) -> Engine:
        session = {"STATEMENT_TIMEOUT": str(self.server_timeout)}
        engine = self.pooled(url, pool_pre_ping=True, connect_args={"session_configuration": session})
        event.listen(engine, "before_cursor_execute", lambda used, cursor, *_: used.info.update(cursor=cursor))
        return engine

    def cancel(self, connection: Any, info: dict[str, Any]) -> None:
        info["cursor"].cancel()

    def is_outage(self, error: Exception) -> bool:
        return not _raised(error, "ServerOperationError")


def _raised(error: Exception, name: str) -> bool:
    """Whether the driver's error is of the class of this name."""
    return type(getattr(error, "orig", None)).__name__ == name
