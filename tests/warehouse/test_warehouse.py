"""The same promises on SQLite, DuckDB, PostgreSQL and MySQL."""

import socket

import anyio
import pytest

from runner.core.config import WarehouseConfig
from runner.core.errors import Fault
from runner.core.reply import Reply
from runner.scoring.scorer import Scorer
from runner.warehouse import SqlError, Table, Warehouses
from runner.warehouse.statement import Statement
from tests.support.scoring import case
from tests.support.warehouse import value

pytestmark = pytest.mark.anyio

JOINED = ", ".join(f"sales {name}" for name in "abcdefghijklmnopqrst")  # 3.5 billion rows
COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


def endless(dialect):
    return f"SELECT sum(a.total + t.total) FROM {JOINED}" if dialect == "mysql" else COUNTING  # it limits recursion


@pytest.fixture
def no_screening(monkeypatch):
    """Leave the database to refuse for itself."""
    monkeypatch.setattr(Statement, "require_read_only", lambda self: None)


async def test_rows_are_plain_json(connect):
    sql = "-- the best\nSELECT *, NULL AS gap, '5% :x; ?' AS odd FROM sales WHERE shop LIKE 'A%'; -- done"
    row = {"shop": "A", "total": 70.1, "day": "2025-03-01", "gap": None, "odd": "5% :x; ?"}
    assert await connect().query(sql) == Table(tuple(row), [row])


async def test_repeated_headings_are_kept_apart(connect):
    assert list((await connect().query("SELECT 1 AS n, 2 AS n")).rows[0].values()) == [1, 2]


async def test_the_schema(connect, dialect):
    warehouse = connect()
    schema = await warehouse.schema()
    assert (warehouse.dialect, list(schema), list(schema["sales"])) == (dialect, ["sales"], ["shop", "total", "day"])
    assert schema["sales"]["day"].upper() == "DATE"


async def test_the_row_cap_stops_reading(connect):
    warehouse = connect(maxRows=3)
    assert not (await warehouse.query("SELECT * FROM sales")).truncated
    assert (await warehouse.query("SELECT * FROM sales", max_rows=2)).truncated
    for limit in ("", "LIMIT 2000000000"):
        table = await warehouse.query(f"SELECT a.shop FROM {JOINED} {limit}", max_rows=100)
        assert (len(table.rows), table.truncated) == (3, True)
    assert len((await warehouse.schema())["sales"]) == await value(warehouse, "SELECT count(*) FROM sales") == 3


async def test_the_deadline_stops_the_query_and_frees_its_place(connect, dialect):
    warehouse = connect(timeout=1.5, concurrency=1)
    await warehouse.schema()
    with pytest.raises(SqlError, match="timeout"):
        await warehouse.query(endless(dialect))
    assert await value(warehouse, "SELECT 1") == 1


async def test_cancelling_stops_the_query(connect, dialect):
    warehouse = connect(concurrency=1)
    await warehouse.schema()
    with anyio.move_on_after(0.2):
        await warehouse.query(endless(dialect))
    assert warehouse._database.engine.pool.checkedout() == 0
    assert await value(warehouse, "SELECT 1") == 1


async def test_queries_run_side_by_side(connect):
    warehouse, found = connect(), set()

    async def ask(number):
        found.add(await value(warehouse, f"SELECT count(*) + {number} FROM sales"))

    async with anyio.create_task_group() as group:
        for number in range(30):
            group.start_soon(ask, number)
    assert found == set(range(3, 33))


WRITES = [
    "DELETE FROM sales",
    "DROP TABLE sales",
    "WITH old AS (SELECT 1) DELETE FROM sales",
    "WITH gone AS (DELETE FROM sales RETURNING *) SELECT * FROM gone",
    "SELECT * INTO copied FROM sales",
    "SELECT 1; COMMIT; DELETE FROM sales; COMMIT",
]


@pytest.mark.parametrize("screened", [True, False])
async def test_nothing_is_written(connect, request, screened):
    if not screened:
        request.getfixturevalue("no_screening")
    warehouse = connect()
    for sql in WRITES:
        with pytest.raises(SqlError):
            await warehouse.query(sql)
    assert await value(warehouse, "SELECT count(*) FROM sales") == 3
    assert list(await warehouse.schema()) == ["sales"]


@pytest.mark.parametrize("screened", [True, False])
async def test_no_local_file_is_read_or_made(connect, dialect, tmp_path, request, screened):
    if not screened and dialect != "mysql":  # whose own guard is the FILE privilege, which the tests' user has
        request.getfixturevalue("no_screening")
    file, made = tmp_path / "private.csv", tmp_path / "made"
    file.write_text("a\n1\n")
    attempts = {
        "sqlite": [f"ATTACH '{made}' AS other", f"VACUUM INTO '{made}'"],
        "duckdb": [f"SELECT * FROM '{file}'", f"FROM read_text('{file}')", f"COPY sales TO '{made}'"],
        "postgresql": ["SELECT pg_read_file('PG_VERSION')", "SELECT pg_ls_dir('.')"],
        "mysql": [f"SELECT LOAD_FILE('{file}')", f"SELECT 1 INTO OUTFILE '{made}'", f"SELECT 1 INTO DUMPFILE '{made}'"],
    }
    for sql in attempts[dialect]:
        with pytest.raises(SqlError, match=r"(?i)read-only|allowed|permission|attached"):
            await connect().query(sql)
    assert not made.exists()


async def test_duckdb_reads_the_folders_that_it_is_given(tmp_path):
    (tmp_path / "data").mkdir()
    for name in ("data/open.csv", "private.csv"):
        (tmp_path / name).write_text("a\n1\n")
    async with Warehouses({"w": WarehouseConfig(url="duckdb:///:memory:", readableFolders=["data"])}, tmp_path) as each:
        assert await value(each["w"], f"FROM '{tmp_path}/data/open.csv'") == 1
        with pytest.raises(SqlError):
            await each["w"].query(f"FROM '{tmp_path}/data/../private.csv'")


@pytest.mark.parametrize("sql", ["SELECT nope FROM sales", "SELECT 'open", "SELECT FROM WHERE", " ; "])
async def test_wrong_sql_is_the_sqls_fault(connect, sql):
    with pytest.raises(SqlError):
        await connect().query(sql)


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("sqlite:///missing.db", "there is no file"),
        ("duckdb:///missing.db", "there is no file"),
        ("sqlite:///text.db", "not a database"),
        ("shop.db", "not a SQLAlchemy URL"),
        ("nosuch://user:hunter2@host/db", "driver is not installed"),
        ("postgres://user:hunter2@127.0.0.1:{port}/db", "not available"),
        ("mysql://user:hunter2@127.0.0.1:{port}/db", "not available"),
    ],
)
async def test_a_warehouse_that_cannot_be_reached_is_not_the_sqls_fault(tmp_path, address, message):
    (tmp_path / "text.db").write_text("not a database, but long enough to have a header " * 5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config = WarehouseConfig(url=address.format(port=closed.getsockname()[1]))
        async with Warehouses({"shop": config}, tmp_path) as warehouses:
            with pytest.raises(Fault, match=message) as caught:
                await warehouses["shop"].query("SELECT * FROM sales")
    assert not isinstance(caught.value, SqlError)
    assert "hunter2" not in str(caught.value)
    assert not (tmp_path / "missing.db").exists()


async def test_ties_across_a_limit_are_found(url, tmp_path):
    asked = case(referenceSql="SELECT shop FROM sales WHERE day < CURRENT_DATE ORDER BY total DESC LIMIT 2")
    async with Warehouses({"shop": WarehouseConfig(url=url)}, tmp_path) as warehouses:
        scorer = Scorer(warehouses, tmp_path)
        reference = await scorer.reference(asked, None, None)
        for names, status in {"AB": "PASS", "AC": "PASS", "BC": "FAIL"}.items():
            reply = Reply(rows=[{"shop": name} for name in names])
            assert (await scorer.score(asked, reply, 1, reference)).status == status
