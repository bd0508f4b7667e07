"""Reading SQL, with no database."""

from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from runner.warehouse import SqlError
from runner.warehouse.clock import pin
from runner.warehouse.ordering import ordering, widen
from runner.warehouse.statement import Statement
from runner.warehouse.table import plain


@pytest.mark.parametrize(
    ("sql", "ordered", "columns"),
    [
        ("SELECT a, b FROM t", False, ()),
        ("SELECT a, rank() OVER (ORDER BY a) AS b FROM t", False, ()),
        ("WITH s AS (SELECT * FROM t ORDER BY a) SELECT a, b FROM s -- order by b", False, ()),
        ("SELECT a, b FROM t ORDER BY B DESC, 1", True, ("b", "a")),
        ("SELECT t.a, SUM(x) AS b FROM t GROUP BY 1 ORDER BY sum(x), t.a", True, ("b", "a")),
        ("SELECT * FROM t ORDER BY b", True, ("b",)),
        ("SELECT x AS a, a AS b FROM t ORDER BY a", True, ("a",)),
        ("SELECT a, b FROM t UNION ALL SELECT c, d FROM u ORDER BY b", True, ("b",)),
        ("(SELECT a, b FROM t ORDER BY b);", True, ("b",)),
        ("SELECT `a`, [b] FROM t WHERE d < :as_of ORDER BY `a`", True, ("a",)),
        ("SELECT a, b FROM t ORDER BY b, hidden", True, ()),
        ("SELECT a, b FROM t NO PARSER KNOWS THIS ORDER BY b", True, ()),
        ("SELECT a, b FROM (t ORDER BY b) NO PARSER KNOWS THIS", False, ()),
    ],
)
def test_the_order_that_a_query_asks_for(sql, ordered, columns):
    assert (ordering(sql).ordered, ordering(sql).columns(["a", "b"])) == (ordered, columns)


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("mssql", "SELECT 1 DROP TABLE t"),
        ("mysql", "SELECT * FROM t INTO OUTFILE 'x'"),
        ("mssql", "SELECT 1 TRUNCATE TABLE t"),
        ("postgresql", "SELECT * FROM crosstab ('SELECT 1') AS t(a int)"),
        ("postgresql", "SELECT * FROM \"crosstab\"/**/('SELECT 1') AS t(a int)"),
        ("mysql", "SELECT LOAD_FILE('x')"),
        ("mysql", "SELECT 1 /*!50000INTO OUTFILE 'x'*/"),
        ("mysql", "SELECT 'a\\'', load_file('x')"),
        ("mssql", "SELECT 1 DELETE FROM t"),
        ("mssql", "SELECT 1 COMMIT"),
        ("redshift", "SELECT * INTO copied FROM t"),
        ("databricks", "FROM t INSERT INTO u SELECT 1"),
        ("snowflake", "SELECT 1 ->> DROP TABLE t"),
        ("snowflake", "WITH p AS PROCEDURE() RETURNS INT LANGUAGE SQL AS $$x$$ CALL p()"),
        ("unheard-of", "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone"),
        ("snowflake", "WITH s AS (SELECT 1) DELETE FROM t"),
        ("postgresql", "SELECT set_config('role', 'none', true)"),
        ("postgresql", "SELECT query_to_xml('SELECT 1', true, true, '')"),
        ("postgresql", 'SELECT U&"set\\005fconfig"(1)'),
    ],
)
def test_what_the_database_would_allow_is_refused(dialect, sql):
    with pytest.raises(SqlError):
        Statement.read(sql, dialect).require_read_only()


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgresql", "-- a crosstab of shops\nSELECT shop FROM t WHERE kind = 'crosstab'"),
        ("mysql", "SELECT TRUNCATE(amount, 2) FROM t"),
        ("postgresql", "SELECT name FROM t WHERE name IN ('dblink', 'set_config')"),
        ("mysql", "SELECT outfile FROM t WHERE kind = 'load_file'"),
        ("snowflake", "SELECT o.call, copy, v:update, INSERT(name, 1, 2, 'x'), 1 AS merge FROM o"),
        ("bigquery", "SELECT call, copy, o.commit FROM o"),
        ("databricks", "SELECT copy, execute FROM o"),
        ("mssql", "SELECT o.call, copy FROM o"),
        ("snowflake", "SELECT o.call FROM o NO PARSER KNOWS THIS"),
    ],
)
def test_an_ordinary_query_is_not_refused_for_a_word(dialect, sql):
    Statement.read(sql, dialect).require_read_only()


@pytest.mark.parametrize("dialect", ["mysql", "unheard-of"])
def test_words_in_quotes_are_not_writes(dialect):
    statement = Statement.read("SELECT 'delete; drop' FROM t;", dialect)
    statement.require_read_only()
    assert statement.text == "SELECT 'delete; drop' FROM t"


@pytest.mark.parametrize(
    ("value", "wanted"),
    [
        (Decimal("19.10"), 19.1),
        (Decimal("12345678901234567890.00"), 12345678901234567890),
        (Decimal("12345678901234567.89"), "12345678901234567.89"),
        (float("nan"), None),
        (b"\x00\xff", "00ff"),
        (timedelta(days=1, hours=4), "1 day 04:00:00"),
        (timedelta(days=3), "3 days"),
        (timedelta(0), "00:00:00"),
        (timedelta(minutes=-30), "-00:30:00"),
        (-timedelta(days=1, seconds=1.5), "-1 days -00:00:01.500000"),
        ({"a": [Decimal(1)]}, {"a": [1]}),
    ],
)
def test_no_digit_is_lost_on_the_way_to_json(value, wanted):
    assert (plain(value), type(plain(value))) == (wanted, type(wanted))


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgresql", "mysql"])
def test_a_query_with_nothing_to_pin_is_not_even_split_into_tokens(dialect):
    statement = Statement("SELECT shop, sum(total) FROM sales GROUP BY 1;", dialect)
    statement.require_read_only()
    assert pin(statement, datetime(2025, 3, 31)) == statement.source[:-1]
    assert "tokens" not in vars(statement)


def test_a_field_named_as_of_survives_widening():
    widened = widen("SELECT v:as_of AS a FROM t WHERE d < :as_of ORDER BY a LIMIT 1", "snowflake", 5)
    assert widened.sql == "SELECT GET_PATH(v, 'as_of') AS a FROM t WHERE d < :as_of ORDER BY a LIMIT 5"
