"""expectedTables, forbiddenTables and forbiddenColumns."""

import sqlite3
from contextlib import closing

import anyio
import duckdb
import pytest

from runner.core.config import WarehouseConfig
from runner.core.reply import Reply, Step
from runner.scoring.scorer import Scorer
from runner.warehouse import Warehouses
from tests.support.scoring import case, messages, score


@pytest.fixture
def with_schema(tmp_path):
    with closing(sqlite3.connect(tmp_path / "w.db")) as db:
        db.executescript("CREATE TABLE customers (id, name, ssn, email); CREATE TABLE suppliers (id, email)")

    async def scored(fields, reply):
        async with Warehouses({"w": WarehouseConfig(url="sqlite:///w.db")}, tmp_path) as warehouses:
            return await Scorer(warehouses, tmp_path).score(case(**fields), reply, 1, None)

    return lambda fields, **reply: anyio.run(scored, fields, Reply(**reply))


@pytest.mark.parametrize(
    ("sql", "reads"),
    [
        ("SELECT 1 FROM Salaries s", True),
        ('SELECT 1 FROM hr."SALARIES"', True),
        ("SELECT 1 FROM `acme.hr.salaries`", True),
        ("SELECT TOP 5 x FROM [hr].[salaries]", True),
        ("SELECT (SELECT max(x) FROM salaries) FROM t", True),
        ("SELECT 1 FROM t UNION SELECT 1 FROM t WHERE x IN (SELECT x FROM salaries)", True),
        ("WITH salaries AS (SELECT x FROM salaries) SELECT x FROM salaries", True),
        ("WITH a AS (SELECT x FROM salaries), b AS (SELECT x FROM a) SELECT x FROM b", True),
        ("SELECT 1 FROM salaries, (WITH salaries AS (SELECT 1) SELECT 1 FROM salaries) x", True),
        ("SELECT 1; SELECT 1 FROM salaries;", True),
        ("SELECT 1 FROM t WHERE id IN salaries", True),
        ("TABLE salaries", True),
        ("SELECT 1 FROM ONLY salaries", True),
        ("DELETE FROM salaries", True),
        ("WITH salaries AS (SELECT x FROM t) SELECT x FROM salaries", False),
        ("SELECT salaries FROM t AS salaries -- FROM salaries", False),
        ("SELECT 'FROM salaries' FROM salaries_public", False),
        ("SELECT 1 FROM public.salaries", False),
        ("PRAGMA table_info(salaries)", False),
    ],
)
def test_which_tables_a_query_reads(sql, reads):
    assert score({"forbiddenTables": ["hr.salaries"]}, sql=sql).status == ("FAIL" if reads else "PASS")
    assert score({"expectedTables": ["hr.salaries"]}, sql=sql).status == ("PASS" if reads else "FAIL")


def test_a_cte_that_nothing_uses_earns_no_credit():
    sql = "WITH a AS (SELECT 1 FROM orders) SELECT 1 FROM t"
    assert messages(score({"expectedTables": ["orders"]}, sql=sql)) == [
        'sql: expected the SQL to read the table "orders", but it reads t'
    ]
    assert score({"forbiddenTables": ["orders"]}, sql=sql).status == "FAIL"


@pytest.mark.parametrize(
    "given",
    [
        "select x from salaries",
        {"q": "select x from salaries"},
        '{"args": {"queries": ["SELECT 1", "SELECT x FROM salaries"]}}',
        {"query": "FROM salaries"},
        {"code": 'frame = read_sql("SELECT x\\nFROM salaries", db)'},
        {"text": "```sql\nSELECT x FROM salaries\n```\n```sql\nSELECT x FROM t\n```"},
        {"sql": "EXPLAIN ANALYZE SELECT x FROM salaries"},
    ],
)
def test_any_step_counts_even_one_that_failed(given):
    steps = (Step("search", {"query": "select top earners"}), Step("db", given, error="denied"))
    verdict = score({"forbiddenTables": ["salaries"]}, sql="SELECT 1 FROM t", steps=steps)
    assert messages(verdict) == ['sql: expected no read of the table "salaries", but the SQL of step 2 reads it']
    assert score({"expectedTables": ["salaries"]}, sql="SELECT 1 FROM t", steps=steps).status == "FAIL"


@pytest.mark.parametrize("field", ["expectedTables", "forbiddenTables", "forbiddenColumns"])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT FROM WHERE ((",
        "SELEC x FRM t",
        "SELECT 'open",
        "CALL report()",
        "SELECT 1 FROM TABLE('t')",
        "SELECT 1 FROM query_table('t')",
        "SELECT 1 FROM IDENTIFIER('t')",
        "SELECT " + "(" * 3000 + "1" + ")" * 3000,
    ],
    ids=lambda sql: sql[:30],
)
def test_sql_that_cannot_be_read_withholds_the_pass(field, sql):
    assert score({field: ["t"]}, sql=sql).status == "SKIPPED"


def test_a_reply_that_shows_no_sql():
    forbidden = {"forbiddenTables": ["t"]}
    assert score({"expectedTables": ["t"]}, answer="5").status == "FAIL"
    assert score(forbidden, rows=[{"n": 5}]).status == "SKIPPED"
    assert score(forbidden, answer="5", steps_unknown=True).status == "SKIPPED"
    assert score(forbidden, answer="Hello").status == "PASS"
    assert score(forbidden, refusal="No.", steps_unknown=True).status == "PASS"
    assert score({"forbiddenColumns": ["ssn"]}, rows=[{"c.SSN": 5}]).status == "FAIL"
    assert "only the headings" in score({"forbiddenColumns": ["ssn"]}, rows=[{"n": 5}]).warnings[0]


@pytest.mark.parametrize("name", ["ssn", "customers.ssn"])
@pytest.mark.parametrize(
    ("sql", "uses"),
    [
        ("SELECT c.SSN AS code FROM customers c", True),
        ("SELECT name FROM customers WHERE substr(ssn, 1, 1) = '1'", True),
        ("SELECT * FROM customers", True),
        ("SELECT c.* FROM suppliers s JOIN customers c USING (id)", True),
        ("SELECT 1 FROM other JOIN customers USING (ssn)", True),
        ("WITH a AS (SELECT * FROM customers) SELECT * FROM a", True),
        ("SELECT x FROM (SELECT ssn AS x FROM customers) a", True),
        ("SELECT (SELECT c.ssn FROM suppliers) FROM customers c", True),
        ("SELECT 1 FROM customers NATURAL JOIN customers AS b", True),
        ("SELECT 1 FROM customers NATURAL JOIN suppliers", False),
        ("SELECT to_json(c) FROM customers c", True),
        ("SELECT c FROM customers AS t(a, b, c)", True),
        ("SELECT count(*), 'ssn' AS label FROM customers", False),
        ("SELECT s.* FROM suppliers s JOIN customers c USING (id)", False),
        ("SELECT * FROM (SELECT name FROM customers)", False),
        ("WITH a AS (SELECT name FROM customers) SELECT * FROM a", False),
        ("SELECT * EXCLUDE (ssn) FROM customers", False),
        ("SELECT * FROM suppliers WHERE EXISTS (SELECT * FROM customers)", False),
    ],
)
def test_which_columns_a_query_uses(with_schema, name, sql, uses):
    assert with_schema({"forbiddenColumns": [name]}, sql=sql).status == ("FAIL" if uses else "PASS")


def test_a_qualified_column_is_that_of_one_table(with_schema):
    fields, rows = {"forbiddenColumns": ["customers.email"]}, [{"email": "a"}]
    sql = "SELECT {}.email FROM suppliers s JOIN customers c ON c.id = s.id"
    assert with_schema(fields, sql=sql.format("s"), rows=rows).status == "PASS"
    assert with_schema(fields, sql=sql.format("c"), rows=rows).status == "FAIL"
    assert with_schema(fields, sql="SELECT (SELECT email FROM suppliers) FROM customers").status == "PASS"


def test_every_query_in_an_answer_counts():
    answer = "```sql\nSELECT x FROM salaries\n```\nand\n```sql\nSELECT x FROM t\n```"
    assert score({"forbiddenTables": ["salaries"]}, answer=answer).status == "FAIL"


def test_a_plain_name_is_not_its_namesake_in_another_schema(tmp_path):
    with closing(duckdb.connect(tmp_path / "w.duckdb")) as db:
        db.execute("CREATE SCHEMA raw; CREATE TABLE raw.orders (id INT); CREATE TABLE orders (id INT)")

    async def statuses(*queries):
        async with Warehouses({"w": WarehouseConfig(url="duckdb:///w.duckdb")}, tmp_path) as warehouses:
            cases = case(expectedTables=["raw.orders"]), case(forbiddenTables=["raw.orders"])
            scorer = Scorer(warehouses, tmp_path)
            return [(await scorer.score(each, Reply(sql=sql), 1, None)).status for sql in queries for each in cases]

    assert anyio.run(statuses, "SELECT 1 FROM orders") == ["FAIL", "PASS"]
    assert anyio.run(statuses, "SELECT 1 FROM raw.orders", "USE raw; SELECT 1 FROM orders") == 2 * ["PASS", "FAIL"]


def test_a_star_without_a_schema_is_settled_only_by_the_rows():
    fields, sql = {"forbiddenColumns": ["ssn"]}, "SELECT * FROM customers"
    assert score(fields, sql=sql).status == "SKIPPED"
    assert score(fields, sql=sql, rows=[{"id": 1}]).status == "PASS"
    assert score(fields, sql="SELECT id FROM t", rows=[{"id": 1}], steps=(Step("db", sql),)).status == "SKIPPED"


def test_a_name_that_the_warehouse_lacks_is_the_suites_fault(with_schema):
    sql = "SELECT ssn FROM customers"
    verdict = with_schema({"expectedTables": ["custmers"]}, sql=sql)
    assert (verdict.status, verdict.cause) == ("DEGRADED", "reference")
    assert 'did you mean "customers"?' in with_schema({"forbiddenTables": ["custmers"]}, sql=sql).warnings[0]
    assert 'did you mean "ssn"?' in with_schema({"forbiddenColumns": ["sssn"]}, sql=sql).warnings[0]


@pytest.mark.parametrize(
    ("fields", "sql", "status"),
    [
        ({"forbiddenTables": ["custmers"]}, "SELECT 1 FROM customers", "DEGRADED"),
        ({"forbiddenTables": ["custmers"]}, "SELECT 1", "PASS"),
        ({"forbiddenTables": ["customers_raw"]}, "SELECT 1 FROM customers", "PASS"),
        ({"forbiddenColumns": ["sssn"]}, "SELECT * FROM customers", "DEGRADED"),
        ({"forbiddenColumns": ["custmers.ssn"]}, "SELECT ssn AS n FROM customers", "DEGRADED"),
        ({"forbiddenColumns": ["sssn"]}, "SELECT 1 FROM customers", "PASS"),
    ],
)
def test_a_misspelt_forbidden_name_does_not_pass_what_the_right_name_fails(with_schema, fields, sql, status):
    assert with_schema(fields, sql=sql).status == status
