"""Reading SQL, with no database."""

from decimal import Decimal

import pytest

from runner.warehouse import SqlError
from runner.warehouse.ordering import ordering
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
        ({"a": [Decimal(1)]}, {"a": [1]}),
    ],
)
def test_no_digit_is_lost_on_the_way_to_json(value, wanted):
    assert (plain(value), type(plain(value))) == (wanted, type(wanted))
