"""Repairs of the agent's SQL, on SQLite, DuckDB and PostgreSQL."""

from pathlib import Path

import pytest
import yaml
from sqlalchemy import NullPool, create_engine

from tests.support.shop import build_shop, explained, open_shop

pytestmark = pytest.mark.anyio

REPAIRS = yaml.safe_load(Path(__file__).with_name("repairs.yaml").read_text())
PAID = "SELECT COUNT(*) FROM orders WHERE status = 'paid'"


async def test_each_kind_of_mistake_is_proven_and_named(shop):
    found = {name: await explained(shop, each["reference"], each["sql"]) for name, each in REPAIRS.items()}
    assert {name: (each.proven, " ".join(each.causes), each.summary) for name, each in found.items()} == {
        name: (True, each["causes"], each["summary"]) for name, each in REPAIRS.items()
    }


async def test_the_repair_keeps_the_agents_own_spelling(shop):
    reference = "SELECT o.channel, SUM(o.amount) FROM orders o WHERE o.status = 'paid' GROUP BY o.channel ORDER BY 2"
    sql = "WITH x AS (SELECT * FROM orders WHERE id NOT IN (0))"
    sql += " SELECT channel, SUM(amount) t FROM x GROUP BY 1 ORDER BY t"
    explanation = await explained(shop, reference, sql)
    assert " ".join(explanation.repaired_sql.split()) == (
        "WITH x AS ( SELECT * FROM orders WHERE id NOT IN (0) )"
        " SELECT channel, SUM(amount) AS t FROM x WHERE x.status = 'paid' GROUP BY 1 ORDER BY t"
    )
    assert explanation.shared == ("lack a filter on orders.status",)


@pytest.mark.parametrize(
    ("reference", "sql"),
    [
        (PAID, "SELECT 1"),
        (PAID, "SELECT name FROM products"),
        (PAID, "SELECT channel FROM orders WHERE amount > 4"),
        ("SELECT id FROM orders WHERE status = 'paid'", "SELECT id FROM products"),
        ("SELECT name FROM customers", "SELECT category FROM products"),
        ("SELECT id FROM (SELECT id FROM orders GROUP BY id HAVING SUM(amount) > 900) s", "SELECT id FROM products"),
    ],
)
async def test_a_rewrite_is_never_proven(shop, reference, sql):
    explanation = await explained(shop, reference, sql)
    assert (explanation.proven, explanation.repaired_sql) == (False, None)


@pytest.mark.parametrize(
    ("sql", "causes", "ending"),
    [
        ("SELECT SUM(total) FROM orders WHERE status = 'paid'", ("sql-error",), "where the reference sums amount."),
        ("SELECT SUM(amount) FROM sales WHERE status = 'paid'", ("sql-error",), "where the reference reads orders."),
        ("SELECT SUM(total) FROM orders WHERE status = 'open'", ("filter", "sql-error"), "the reference sums amount."),
    ],
)
async def test_sql_that_does_not_run_is_repaired_too(shop, sql, causes, ending):
    explanation = await explained(shop, "SELECT SUM(amount) FROM orders WHERE status = 'paid'", sql)
    assert (explanation.proven, explanation.causes) == (True, causes)
    assert explanation.summary.startswith("The SQL does not run: ") and explanation.summary.endswith(ending)


@pytest.mark.parametrize("sql", ["DELETE FROM orders", "SELECT COUNT(* FROM orders", f"{PAID}; DROP TABLE orders"])
async def test_what_is_not_one_query_is_not_repaired(shop, sql):
    explanation = await explained(shop, PAID, sql)
    assert (explanation.proven, explanation.causes) == (False, ("sql-error",))


async def test_candidates_run_on_the_cases_clock(shop):
    reference = f"{PAID} AND ordered_on < :as_of"
    explanation = await explained(shop, reference, PAID, asOf="2024-07-01T00:00:00")
    assert explanation.summary == "Lacks the filter ordered_on < :as_of."


async def test_the_closest_of_several_references_is_used(shop):
    by_channel = "SELECT channel, COUNT(*), MAX(amount) FROM orders GROUP BY 1"
    explanation = await explained(shop, [PAID, by_channel], by_channel.replace("MAX", "MIN"))
    assert explanation.summary == "Takes the minimum of amount, where the reference takes its maximum."


async def test_the_cases_own_rules_decide_what_passes(shop):
    reference, sql = "SELECT channel FROM orders WHERE id < 9", "SELECT channel, id FROM orders WHERE id < 9"
    assert await explained(shop, reference, sql) is None
    explanation = await explained(shop, reference, sql, extraColumns="fail")
    assert explanation.summary == "Adds the column id, which the reference does not have."


async def test_a_case_with_only_rows_is_repaired_from_common_mistakes(shop):
    period = "SELECT SUM(amount) AS total FROM orders WHERE ordered_on BETWEEN '2024-{}' AND '2024-{}'"
    rows = (await shop[None].query(period.format("02-01", "02-29"))).rows
    explanation = await explained(shop, None, period.format("03-01", "03-31"), expectedRows=rows)
    assert (explanation.proven, explanation.causes) == (True, ("filter",))
    assert explanation.summary.endswith("and passes with ordered_on BETWEEN '2024-02-01' AND '2024-02-29'.")


async def test_a_proof_against_no_rows_says_that_it_is_weak(shop):
    explanation = await explained(shop, "SELECT id FROM orders WHERE amount < 0", "SELECT id FROM orders")
    assert explanation.summary.endswith("No rows are expected, so any change that leaves none would pass.")


async def test_a_table_from_another_schema_is_named_with_it(tmp_path):
    url = build_shop(f"duckdb:///{tmp_path}/shop.db")
    with create_engine(url, poolclass=NullPool).begin() as connection:
        connection.exec_driver_sql("CREATE SCHEMA old; CREATE TABLE old.orders AS FROM orders WHERE id < 50")
    async with open_shop(url) as shop:
        reference = "SELECT SUM(main.orders.amount) FROM main.orders"
        stale = await explained(shop, reference, "SELECT SUM(o.amount) FROM old.orders o")
        averaged = await explained(shop, reference, "SELECT AVG(o.amount) FROM orders o")
    assert stale.summary == "Reads old.orders, where the reference reads main.orders."
    assert averaged.summary == "Averages amount, where the reference sums it."


async def test_dates_are_quoted_as_people_write_them_and_found_the_wrong_way_round(tmp_path):
    days = "SELECT AVG(shipped_on - ordered_on) FROM orders"
    async with open_shop(build_shop(f"duckdb:///{tmp_path}/shop.db")) as shop:
        backwards = await explained(shop, days, "SELECT AVG(DATE_DIFF('day', shipped_on, ordered_on)) FROM orders")
        unfiltered = await explained(shop, f"{days} WHERE ordered_on >= DATE '2025-01-01'", days)
    assert backwards.summary == "Has the two dates of DATE_DIFF('DAY', shipped_on, ordered_on) the wrong way round."
    assert unfiltered.summary == "Lacks the filter ordered_on >= DATE '2025-01-01'."


async def test_a_division_of_whole_numbers_is_named(shop, shop_url):
    divided = "//" if shop_url.startswith("duckdb") else "/"
    sql = f"SELECT SUM(quantity) {divided} COUNT(*) FROM order_items"
    explanation = await explained(shop, "SELECT AVG(quantity) FROM order_items", sql)
    said = f"Divides whole numbers in SUM(quantity) {divided} COUNT(*), which drops the fraction."
    assert explanation.summary == said


async def test_a_period_of_timestamps_loses_its_last_day(tmp_path):
    url = build_shop(f"sqlite:///{tmp_path}/shop.db")
    with create_engine(url, poolclass=NullPool).begin() as connection:
        connection.exec_driver_sql("UPDATE orders SET ordered_on = '2024-03-31 09:30:00' WHERE id < 4")
    period = "ordered_on BETWEEN '2024-03-01' AND '2024-03-31'"
    async with open_shop(url) as shop:
        explanation = await explained(shop, f"{PAID} AND ordered_on LIKE '2024-03%'", f"{PAID} AND {period}")
    assert explanation.summary.startswith(f"Filters on {period}, which stops at the start of its last day")
    assert "ordered_on < '2024-04-01'" in explanation.repaired_sql


@pytest.mark.parametrize(
    "sql",
    [
        'SELECT channel FROM orders GROUP BY 1 HAVING SUM("Amount") > 0',
        "SELECT channel, SUM(amount) AS total FROM orders GROUP BY 1 HAVING total > 0",
    ],
)
async def test_a_name_that_only_postgresql_rejects_is_corrected(shop, shop_url, sql):
    explanation = await explained(shop, "SELECT DISTINCT channel FROM orders", sql)
    if shop_url.startswith("postgresql"):
        assert (explanation.proven, explanation.causes) == (True, ("sql-error",))
    else:
        assert explanation is None
