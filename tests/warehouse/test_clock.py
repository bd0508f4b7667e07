"""`asOf` changes the time that a query sees, and nothing else."""

from datetime import UTC, datetime

import duckdb
import pytest
from sqlalchemy import NullPool, create_engine, make_url

from runner.warehouse import ClockRead, SqlError
from runner.warehouse.clock import clock_reads, pin
from runner.warehouse.statement import Statement
from tests.support.warehouse import on, value

pytestmark = pytest.mark.anyio

AS_OF = datetime(2025, 3, 10, 9, 30)
PRESENTS = {
    "sqlite": {
        "date('now', '-7 days')": "2025-03-03",
        "DATE('NOW', 'start of month')": "2025-03-01",
        "date()": "2025-03-10",
        "strftime('%Y')": "2025",
        "strftime('%Y' || '-%m')": "2025-03",
        "strftime('%m', coalesce(NULL, 'now'))": "03",
        "date(:as_of)": "2025-03-10",
        "CURRENT_TIME": "09:30:00",
    },
    "duckdb": {
        "today() - 7": "2025-03-03",
        "CAST(now() - INTERVAL 1 HOUR AS TIMESTAMP)": "2025-03-10T08:30:00",
        "current_date()": "2025-03-10",
        "year(age(DATE '2000-01-01'))": 25,
        "year(age(today() - 400))": 1,
        "max(year(age(born))) + year(age(min(born))) FROM (SELECT DATE '2020-01-01' AS born)": 10,
        ":as_of::date": "2025-03-10",
    },
    "postgresql": {
        "current_date - 7": "2025-03-03",
        "date_trunc('month', now())::timestamp": "2025-03-01T00:00:00",
        "clock_timestamp()::time": "09:30:00",
        "statement_timestamp()::time": "09:30:00",
        "timeofday()::timestamp": "2025-03-10T09:30:00",
        "'yesterday'::date": "2025-03-09",
        "TIMESTAMP 'now'": "2025-03-10T09:30:00",
        "extract(year FROM age(DATE '2000-01-01'))": 25,
        ":as_of::date": "2025-03-10",
    },
    "mysql": {
        "curdate() - INTERVAL 7 DAY": "2025-03-03",
        "sysdate()": "2025-03-10T09:30:00",
        "from_unixtime(unix_timestamp())": "2025-03-10T09:30:00",
        "curtime()": "09:30:00",
        "date(:as_of)": "2025-03-10",
    },
}


async def test_as_of_pins_the_databases_own_spellings_of_now(connect, dialect):
    warehouse = connect()
    wanted = PRESENTS[dialect] | {"CURRENT_DATE": "2025-03-10", "'now'": "now", "'current_date'": "current_date"}
    assert {sql: await value(warehouse, f"SELECT {sql}", AS_OF) for sql in wanted} == wanted
    assert await value(warehouse, "SELECT count(*) FROM sales WHERE day < :as_of", AS_OF) == 2
    assert await value(warehouse, "SELECT now FROM (SELECT 1 AS now) AS t", AS_OF) == 1
    assert await value(warehouse, "WITH age(years) AS (SELECT 7) SELECT years FROM age", AS_OF) == 7


async def test_as_of_with_an_offset_is_that_instant(connect, dialect):
    as_of = datetime.fromisoformat("2025-03-10T00:30:00+02:00")
    sql = "SELECT UTC_TIMESTAMP" if dialect == "mysql" else "SELECT CURRENT_TIMESTAMP"
    found = datetime.fromisoformat(await value(connect(), sql, as_of))
    assert found.replace(tzinfo=found.tzinfo or UTC) == as_of


async def test_without_as_of_the_parameter_is_the_present(connect):
    assert await value(connect(), "SELECT count(*) FROM sales WHERE day < :as_of") == 3


@on("postgresql")
async def test_now_keeps_its_zone(connect, url):
    warehouse = connect(url=make_url(url).update_query_dict({"options": "-c TimeZone=UTC"}).render_as_string(False))
    sql = "SELECT (now() AT TIME ZONE 'America/New_York')::date"
    assert await value(warehouse, sql, datetime(2025, 3, 31)) == "2025-03-30"


@on("sqlite")
async def test_pinning_does_not_supply_a_function_that_the_database_lacks(connect):
    with pytest.raises(SqlError, match="no such function"):
        await connect().query("SELECT now()", AS_OF)


STANDARD = ["current_date", "current_time", "current_timestamp"]
LOCAL = ["localtime", "localtimestamp", "now()"]
ZONED = ["now() AT TIME ZONE 'America/New_York'", "date_trunc('month', now())", "transaction_timestamp()"]
AGES = ["age(DATE '2000-02-29')", "age(TIMESTAMP '2000-01-01 05:00:00')", "age(TIMESTAMPTZ '2000-01-01 05:00:00+03')"]
EXPRESSIONS = {
    "sqlite": [*STANDARD, "date()", "time()", "datetime()", "julianday()", "strftime('%f')", "julianday('now')"],
    "duckdb": [
        *(*STANDARD, *LOCAL, *ZONED, *AGES, "today()", "main.now()", "get_current_timestamp()", "get_current_time()"),
        *("current_localtime()", "current_localtimestamp()"),
        *["ago(INTERVAL 1 MONTH)"] * bool(duckdb.sql("FROM duckdb_functions() WHERE function_name = 'ago'").fetchall()),
    ],
    "postgresql": [
        *(*STANDARD, *LOCAL, *ZONED, *AGES, "pg_catalog.now()", '"now"()', "current_timestamp(0)", "localtime(2)"),
        *("current_time(1)", "'today'::timestamptz", "' Tomorrow '::timestamp", "CAST('now' AS timetz)", "'now'::time"),
        *("TIMESTAMP(3) WITH TIME ZONE 'now'", "date('yesterday')", "DATE 'now'", "$$today$$::date"),
    ],
    "mysql": [
        *(*STANDARD, *LOCAL, "now(3)", "now(6)", "now() + 0", "curdate()", "curdate() + 0", "curtime()", "curtime(2)"),
        *("utc_date()", "utc_date", "utc_time()", "utc_timestamp()", "utc_timestamp(6)", "unix_timestamp()"),
    ],
}
# How to set the session's zone, read the instant, and show an expression's type.
SESSIONS = {
    "sqlite": ("SELECT '{}'", "strftime('%Y-%m-%d %H:%M:%f', 'now')", "typeof({})"),
    "duckdb": ("SET TimeZone = '{}'", "CAST(now() AT TIME ZONE 'UTC' AS TEXT)", "typeof({})"),
    "postgresql": ("SET TimeZone = '{}'", "CAST(now() AT TIME ZONE 'UTC' AS TEXT)", "pg_typeof({})::text"),
    "mysql": ("SET time_zone = '{}'", "CAST(utc_timestamp(6) AS CHAR)", "CAST({} AS CHAR)"),
}


@pytest.mark.parametrize("hours", [13, -11])  # at any time of day, one of these has another date than UTC
@pytest.mark.parametrize("with_offset", [True, False])
def test_at_the_same_instant_a_pinned_query_equals_the_unpinned_one(url, dialect, hours, with_offset):
    set_zone, instant, type_of = SESSIONS[dialect]
    zone = datetime.fromisoformat(f"2000-01-01T00:00{hours:+03}:00").tzinfo
    with create_engine(url, poolclass=NullPool).connect() as connection:

        def run(sql):
            return connection.exec_driver_sql(sql, execution_options={"no_parameters": True})

        run(set_zone.format(f"{hours:+03}:00" if dialect == "mysql" else f"Etc/GMT{-hours:+}"))
        for expression in EXPRESSIONS[dialect]:
            sql = f"SELECT {instant} AS a, {expression} AS b, {type_of.format(expression)} AS c"
            real = run(sql).one()
            now = datetime.fromisoformat(real[0]).replace(tzinfo=UTC)
            as_of = now if with_offset else now.astimezone(UTC if dialect == "sqlite" else zone).replace(tzinfo=None)
            assert repr(run(pin(Statement.read(sql, dialect), as_of)).one()) == repr(real), expression
            assert [read.pinned for read in clock_reads(f"SELECT {expression}", dialect, {})] == [True], expression


async def test_a_clock_inside_a_view_is_found(connect, url):
    with create_engine(url, poolclass=NullPool).begin() as connection:
        connection.exec_driver_sql("CREATE VIEW past AS SELECT * FROM sales WHERE day < CURRENT_DATE")
        connection.exec_driver_sql("CREATE VIEW past_shops AS SELECT shop FROM past")
        connection.exec_driver_sql("CREATE VIEW shops AS SELECT shop FROM sales")
    warehouse = connect()
    own, inner = await warehouse.clock_reads("SELECT CURRENT_DATE, shop FROM Past_Shops")
    assert own == ClockRead("CURRENT_DATE", pinned=True)
    assert inner.text.endswith(" inside past_shops") and not inner.pinned
    assert await warehouse.clock_reads("SELECT 'past' FROM shops") == ()


@on("duckdb", "postgresql", "mysql")
async def test_a_clock_inside_a_stored_function_is_found(connect, url, dialect):
    create = {
        "duckdb": "CREATE MACRO cutoff() AS current_date - 7",
        "postgresql": "CREATE FUNCTION cutoff() RETURNS date LANGUAGE sql AS 'SELECT current_date - 7'",
        "mysql": "CREATE FUNCTION cutoff() RETURNS date NO SQL RETURN curdate() - INTERVAL 7 DAY",
    }
    with create_engine(url, poolclass=NullPool).begin() as connection:
        connection.exec_driver_sql(create[dialect])
    [read] = await connect().clock_reads("SELECT * FROM sales WHERE day > cutoff()")
    assert read.text.endswith(" inside cutoff") and not read.pinned


@pytest.mark.parametrize(
    ("dialect", "sql", "text"),
    [
        ("postgresql", "SELECT * FROM t WHERE day >= 'today'", "'today'"),
        ("postgresql", "SELECT * FROM t WHERE day BETWEEN '2025-01-01' AND 'Yesterday'", "'Yesterday'"),
        ("postgresql", "SELECT 'today 10:00'::timestamp", "'today 10:00'"),
        ("postgresql", "SELECT 'now'::text::date", "'now'"),
        ("postgresql", "SELECT util.now()", "util.now()"),
        ("duckdb", "SELECT born.age() FROM t", "born.age()"),
        ("sqlite", "WITH p(t) AS (SELECT 'now') SELECT date(t) FROM p", "'now'"),
        ("mssql", "SELECT GETUTCDATE()", "GETUTCDATE()"),
        ("clickhouse", "SELECT now('UTC')", "now('UTC')"),
    ],
)
def test_what_cannot_be_pinned_is_listed_and_left_as_written(dialect, sql, text):
    assert clock_reads(sql, dialect, {}) == (ClockRead(text, pinned=False),)
    assert pin(Statement.read(sql, dialect), AS_OF) == sql


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("snowflake", "SELECT v:as_of, v:a[0]:as_of::date, value:as_of, v:current_date FROM t"),
        ("duckdb", "SELECT {'day': as_of, 'b':as_of}, days[1:as_of], age, age(a, b) FROM t"),
        ("postgresql", "SELECT CASE WHEN a THEN 'today' ELSE 'yesterday' END, 'now' AS label, t.current_date FROM t"),
        ("mysql", "SELECT unix_timestamp(day), unix_timestamp(0), sysdate, today, @now FROM t"),
        ("sqlite", "SELECT date(CASE WHEN mode = 'now' THEN a END), strftime('%Y', day) FROM t"),
    ],
)
def test_what_only_looks_like_a_clock_is_left_alone(dialect, sql):
    assert clock_reads(sql, dialect, {}) == ()
    assert pin(Statement.read(sql, dialect), AS_OF) == pin(Statement.read(sql, dialect), None) == sql


@pytest.mark.parametrize(
    ("dialect", "sql", "pinned"),
    [
        ("bigquery", "CURRENT_TIMESTAMP()", "CAST(@ AS TIMESTAMP)"),
        ("bigquery", "CURRENT_DATETIME", "datetime(CAST(@ AS TIMESTAMP))"),
        ("bigquery", "CURRENT_DATE('Asia/Tokyo')", "date(CAST(@ AS TIMESTAMP), 'Asia/Tokyo')"),
        ("snowflake", "current_timestamp(3)", "CAST(@ AS TIMESTAMP_LTZ)"),
        ("snowflake", "sysdate()", "CAST(CONVERT_TIMEZONE('UTC', CAST(@ AS TIMESTAMP_LTZ)) AS TIMESTAMP_NTZ)"),
        ("databricks", "now()", "CAST(@ AS TIMESTAMP)"),
        ("duckdb", "ago(INTERVAL 1 DAY)", "(CAST(@ AS TIMESTAMPTZ) - CAST(INTERVAL 1 DAY AS INTERVAL))"),
        ("mssql", "getdate()", "CAST(CAST(@ AS DATETIMEOFFSET) AS DATETIME)"),
        ("trino", "now()", "CAST(@ AS TIMESTAMP WITH TIME ZONE)"),
    ],
)
def test_the_pinned_form(dialect, sql, pinned):
    wanted = pinned.replace("@", "'2025-03-10 09:30:00'")
    assert pin(Statement.read(f"SELECT {sql}", dialect), AS_OF) == f"SELECT {wanted}"
