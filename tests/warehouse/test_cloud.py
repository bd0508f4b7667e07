"""Snowflake, BigQuery and Databricks, with SQLite in the place of each server and errors shaped as their drivers'."""

import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock

import pytest
from sqlalchemy import exc

from runner.core.config import WarehouseConfig
from runner.warehouse.drivers.cloud import BigQueryDriver, DatabricksDriver, SnowflakeDriver
from runner.warehouse.table import plain


def opened(kind):
    """An engine connects only when it is used."""
    return kind(WarehouseConfig(url="sqlite://", timeout=30), Path())


def error(wrapper, name, *args, **fields):
    return wrapper("SELECT 1", None, type(name, (Exception,), fields)(*args))


def api_error(reason):
    return error(exc.DatabaseError, "DatabaseError", SimpleNamespace(errors=[{"reason": reason}]))


@pytest.mark.parametrize(
    ("kind", "raised", "outage"),
    [
        (SnowflakeDriver, error(exc.ProgrammingError, "ProgrammingError", sqlstate="42000"), False),
        (SnowflakeDriver, error(exc.ProgrammingError, "ProgrammingError", sqlstate="57P03"), True),
        (SnowflakeDriver, error(exc.ProgrammingError, "ReauthenticationRequest"), True),
        (SnowflakeDriver, error(exc.DBAPIError, "ServiceUnavailableError"), True),
        (BigQueryDriver, api_error("invalidQuery"), False),
        (BigQueryDriver, api_error("notFound"), False),
        (BigQueryDriver, api_error("quotaExceeded"), True),
        (BigQueryDriver, ConnectionError(), True),
        (DatabricksDriver, error(exc.DatabaseError, "ServerOperationError"), False),
        (DatabricksDriver, error(exc.OperationalError, "RequestError"), True),
    ],
)
def test_outages_are_told_apart_from_bad_sql(kind, raised, outage):
    assert opened(kind).is_outage(raised) is outage


def test_bigquery_cancels_the_job_that_it_started_with_a_timeout(monkeypatch):
    monkeypatch.setitem(sys.modules, "google.cloud.bigquery", SimpleNamespace(QueryJobConfig=dict))
    driver, cursor, connection, info = opened(BigQueryDriver), Mock(), Mock(), {}
    [execute] = driver.engine.dialect.dispatch.do_execute_no_params
    execute(cursor, "SELECT '%'", Mock(root_connection=Mock(info=info)))
    driver.cancel(connection, info)
    [job] = connection._client.cancel_job.call_args.args
    cursor.execute.assert_called_once_with("SELECT '%%'", job_id=job, job_config={"job_timeout_ms": 31_000})


def test_snowflake_cancels_the_sessions_queries_from_another_session():
    driver = opened(SnowflakeDriver)
    driver.engine = MagicMock()
    driver.cancel(SimpleNamespace(session_id=42), {})
    other = driver.engine.connect().__enter__()
    other.exec_driver_sql.assert_called_once_with("SELECT SYSTEM$CANCEL_ALL_QUERIES(42)")


def test_databricks_cancels_the_cursor_in_use():
    driver, cursor, connection = opened(DatabricksDriver), Mock(), Mock(info={})
    [note] = driver.engine.dispatch.before_cursor_execute
    note(connection, cursor, "SELECT 1", (), None, False)
    driver.cancel(None, connection.info)
    cursor.cancel.assert_called_once_with()


def test_their_types():
    assert SnowflakeDriver.DECODERS[5]('{\n  "a": [1]\n}') == {"a": [1]}
    fields = {"years": 0, "months": 1, "days": 2, "hours": 4, "minutes": 5, "seconds": 6, "microseconds": 0}
    assert plain(type("relativedelta", (), fields)()) == "32 days 04:05:06"
