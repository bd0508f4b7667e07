"""What only a database server can show: cancelling, locks, lost connections, and its own types."""

import subprocess
import sys
import uuid

import anyio
import pytest

from runner.core.errors import Fault
from runner.warehouse import SqlError
from tests.support.warehouse import on, value

pytestmark = pytest.mark.anyio

servers = on("postgresql", "mysql")
SLEEP = {"postgresql": "SELECT pg_sleep(200) AS {}", "mysql": "SELECT sleep(200) AS {}"}
RUNNING = {
    "postgresql": "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()",
    "mysql": "SELECT id FROM information_schema.processlist WHERE state = 'User sleep' AND db = DATABASE()",
}


def sleeping(dialect):
    return SLEEP[dialect].format(f"q{uuid.uuid4().hex}")


async def running(admin, dialect):
    """The server's number for the session that sleeps, once there is one."""
    with anyio.fail_after(30):
        while not (found := admin.exec_driver_sql(RUNNING[dialect]).scalar()):
            await anyio.sleep(0.02)
    return found


@servers
async def test_a_query_is_cancelled_on_the_server(connect, admin, dialect):
    async with anyio.create_task_group() as group:
        group.start_soon(connect(timeout=200).query, sleeping(dialect))
        await running(admin, dialect)
        group.cancel_scope.cancel()
    assert admin.exec_driver_sql(RUNNING[dialect]).all() == []


@servers
async def test_a_sleep_that_is_cut_short_is_a_timeout_and_no_result(connect, admin, dialect):
    warehouse = connect(timeout=1)
    await warehouse.ping()
    with pytest.raises(SqlError, match="timeout of 1 s"):
        await warehouse.query(sleeping(dialect))
    assert admin.exec_driver_sql(RUNNING[dialect]).all() == []


@servers
async def test_a_lost_connection_is_an_outage(connect, admin, dialect):
    async def end_session():
        end = {"postgresql": "SELECT pg_terminate_backend({})", "mysql": "KILL {}"}[dialect]
        admin.exec_driver_sql(end.format(await running(admin, dialect)))

    warehouse = connect()
    async with anyio.create_task_group() as group:
        group.start_soon(end_session)
        with pytest.raises(Fault, match="is not available"):
            await warehouse.query(sleeping(dialect))
    assert await value(warehouse, "SELECT 1") == 1


@servers
async def test_a_locked_table_is_an_outage(connect, admin, dialect):
    admin.exec_driver_sql({"postgresql": "BEGIN; LOCK TABLE sales", "mysql": "LOCK TABLES sales WRITE"}[dialect])
    with pytest.raises(Fault, match="is not available"):
        await connect(timeout=3).query("SELECT * FROM sales")


@servers
async def test_a_stored_function_cannot_write(connect, admin, dialect):
    body = {
        "postgresql": "LANGUAGE sql AS 'DELETE FROM sales; SELECT 1'",
        "mysql": "DETERMINISTIC BEGIN DELETE FROM sales; RETURN 1; END",
    }
    admin.exec_driver_sql(f"CREATE FUNCTION wipe() RETURNS int {body[dialect]}")
    with pytest.raises(SqlError, match=r"(?i)read.only"):
        await connect().query("SELECT wipe()")


@on("mysql")
async def test_names_that_look_like_writes_are_run_as_written(connect):
    sql = "SELECT o.call, copy, INSERT('abc', 2, 1, 'x') AS s, 'into outfile' AS t FROM (SELECT 1 `call`, 2 copy) o"
    assert (await connect().query(sql)).rows == [{"call": 1, "copy": 2, "s": "axc", "t": "into outfile"}]


@on("mysql")
async def test_mysqls_times_and_bits(connect, admin):
    admin.exec_driver_sql("CREATE TABLE shifts (starts TIME, lasts TIME, behind TIME, paid BIT(1))")
    admin.exec_driver_sql("INSERT INTO shifts VALUES ('09:30', '28:00', '-00:30', 1)")
    row = {"starts": "09:30:00", "lasts": "1 day 04:00:00", "behind": "-00:30:00", "paid": 1}
    assert (await connect().query("SELECT * FROM shifts")).rows == [row]


@on("postgresql", "duckdb")
async def test_an_interval_is_written_as_postgresql_writes_it(connect):
    sql = "SELECT avg(b - a) FROM (SELECT TIMESTAMP '2025-03-01' AS a, TIMESTAMP '2025-03-02 04:00:00' AS b) AS t"
    assert await value(connect(), sql) == "1 day 04:00:00"


@on("postgresql")
async def test_a_materialized_view_is_in_the_schema(connect, admin):
    admin.exec_driver_sql("CREATE MATERIALIZED VIEW totals AS SELECT shop, sum(total) AS total FROM sales GROUP BY 1")
    assert (await connect().schema())["totals"] == {"shop": "text", "total": "numeric"}


def test_a_driver_that_cannot_be_stopped_does_not_hold_the_process_open():
    program = """
import threading, anyio, pathlib
from runner.core.config import WarehouseConfig
from runner.warehouse import Warehouses, warehouse
from runner.warehouse.drivers import Driver

Driver.read = lambda *_: threading.Event().wait()
warehouse.STOP_SECONDS = 0.1

async def main():
    async with Warehouses({"w": WarehouseConfig(url="sqlite://", timeout=0.5)}, pathlib.Path()) as warehouses:
        try:
            await warehouses["w"].ping()
        except Exception as error:
            print(error)

anyio.run(main)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.returncode, "0.5 s" in done.stdout) == (0, True), done.stderr
