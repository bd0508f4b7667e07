"""Failures that have rows and no SQL."""

import json
import sqlite3
from contextlib import closing

import pytest

from runner.core.suite import Case
from runner.diagnosis.queries import QueryCache, QueryLimits
from runner.diagnosis.row_check import RowCheck
from runner.diagnosis.row_patterns import row_pattern
from runner.diagnosis.wrong_rows import WrongRows, explain_rows
from tests.diagnosis.test_audit import make, project

REGIONS = [("East", 120.46), ("North", 80.25), ("West", 33.1)]
MONTHS = [("2025-01", 5), ("2025-02", 7), ("2025-03", 6)]


def rows(given, names=("label", "value")):
    return [dict(zip(names, row, strict=False)) for row in given]


@pytest.mark.parametrize(
    ("expected", "actual", "cause", "words"),
    [
        (REGIONS, [(a, b * 100) for a, b in REGIONS], "columns", "too large by a factor of 100"),
        (REGIONS, [(a, round(b / 60, 3)) for a, b in REGIONS[::-1]], "columns", "too small by a factor of 60"),
        (REGIONS, [(a, b * 3) for a, b in REGIONS], "joins", "factor of 3"),
        (REGIONS, [(a, b * 1.19) for a, b in REGIONS], "columns", "constant factor of 1.19"),
        (REGIONS, [(a, -b) for a, b in REGIONS], "columns", "wrong sign"),
        (REGIONS, [(a, round(b)) for a, b in REGIONS], "columns", "Rounds value to integers: 120 for 120.46"),
        (REGIONS, [(a, round(b, 1)) for a, b in REGIONS], "columns", "to 1 decimal place"),
        ([("a", 2.75), ("b", 0.5)], [("a", 2), ("b", 0)], "columns", "integer division"),
        ([("a", 2.67)], [("a", 8 / 3)], "columns", "Does not round"),
        (REGIONS, REGIONS * 2, "distinct", "repeats some"),
        (REGIONS, REGIONS[::2], "filter", 'Is missing the group "North"'),
        ([*REGIONS, ("South", 0)], REGIONS, "joins", 'Is missing the group "South"'),
        (REGIONS[:2], REGIONS, "filter", 'adds the group "West"'),
        (REGIONS, REGIONS[::-1], "order", "reverse order"),
        (REGIONS, [(a,) for a, _ in REGIONS], "columns", 'lacks the column "value"'),
        ([("a", 5), ("b", 1)], [("a", 2), ("b", 1), ("a", 3)], "grouping", "too finely"),
        (MONTHS, [("2024-12", 9), *MONTHS[:2]], "filter", "shifted a month earlier: 2024-12 to 2025-02"),
        (MONTHS, [(a.replace("2025", "2024"), b + 1) for a, b in MONTHS], "filter", "shifted a year earlier"),
        (REGIONS, [("East", 7), ("North", 500), ("West", 33.1)], None, None),
        ([("a", 1234)], [("a", 1711)], None, None),
        ([("a", 1234)], [("a", 1000)], None, None),
        ([("a", 31)], [("a", 30)], None, None),
        ([("a", 1)], [("a", 2)], None, None),
        ([("a", 310)], [("a", 620)], "joins", "factor of 2"),
        ([("a", 342)], [("a", 340)], None, None),
        ([("a", 0.3), ("b", 0.6)], [("a", 0), ("b", 0)], "columns", "integer division"),
        ([("a", 1), ("a", 2), ("b", 3)], [("a", 1), ("b", 3)], "filter", 'Is missing the row "a, 2"'),
        ([("a", 0.3)], [("a", 0)], None, None),
        (REGIONS, [("x", None), ("y", "n/a"), ("z", [1])], None, None),
    ],
)
def test_what_the_rows_show(expected, actual, cause, words):
    case = Case(name="c", question="q", expectedRows=rows(expected))
    found = row_pattern(case, rows(expected), rows(actual))
    assert (found and found.causes) == (cause and (cause,))
    assert not found or words in found.summary


def test_a_mistake_in_the_reference_gives_the_replys_rows(tmp_path, cli):
    url = make(f"sqlite:///{tmp_path}/shop.db")
    sql = """SELECT name, SUM(total) AS revenue FROM sales JOIN people p ON p.id = person_id
             WHERE status = 'paid' AND day BETWEEN '2025-01-01' AND '2025-03-31' GROUP BY name ORDER BY revenue DESC"""
    recent = "SELECT SUM(total) FROM sales WHERE day >= date('now', 'start of month') AND day < date('now')"
    wrong = {
        "filter": (sql.replace("status = 'paid' AND", ""), "filter", "without status = 'paid'"),
        "average": (sql.replace("SUM", "AVG"), "columns", "with AVG(total) in place of SUM(total)"),
        "quarter": (sql.replace("01-01", "04-01").replace("03-31", "06-30"), "filter", "shifted a quarter later"),
        "order": (sql.replace("DESC", ""), "order", "opposite direction"),
        "cents": (sql.replace("SUM(total)", "SUM(total) * 100"), "columns", "factor of 100"),
        "column": (sql.replace("name", "city"), "columns", "with city in place of name"),
        "relative": ("SELECT 100", "filter", "shifted a month earlier"),
        "unknown": ("SELECT 'Zed', 77", "other", "No cause was found"),
    }
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        replies = [{"case": name, "rows": rows(db.execute(each[0]))} for name, each in wrong.items()]
    (tmp_path / "replies.jsonl").write_text("\n".join(map(json.dumps, replies)))
    cases = dict.fromkeys(wrong, sql) | {"relative": {"referenceSql": recent, "asOf": "2025-03-20"}}
    project(tmp_path, url, cases, agent={"type": "replay", "file": "replies.jsonl"})
    assert cli("run").returncode == 1

    failures = json.loads(cli("explain", "latest", "--format", "json").stdout)["failures"]
    assert {each["caseName"]: each["causes"] for each in failures} == {name: [each[1]] for name, each in wrong.items()}
    for each in failures:
        assert wrong[each["caseName"]][2] in each["summary"]
        assert (each["proven"], each["repairedSql"]) == (False, None)


# The reference, the query that gave the reply's rows, and a part of what is said.
REWRITES = [
    (
        "SELECT SUM(amount) FROM orders",
        "SELECT SUM(amount) FROM orders o JOIN order_items i ON i.order_id = o.id",
        "with a join to order_items, which repeats rows of orders.",
    ),
    (
        "SELECT SUM(discount) / SUM(amount) FROM orders",
        "SELECT AVG(discount / amount) FROM orders",
        "with AVG(discount / NULLIF(amount, 0)) in place of SUM(discount) / SUM(amount).",
    ),
    (
        "SELECT region, COUNT(*) FROM customers GROUP BY region, segment",
        "SELECT region, COUNT(*) FROM customers GROUP BY region",
        "that does not group by segment.",
    ),
    ("SELECT AVG(CASE WHEN status = 'paid' THEN 1.0 ELSE 0 END) FROM orders", "SELECT 0", None),
    (
        "SELECT channel, AVG(CASE WHEN status = 'paid' THEN 1.0 ELSE 0 END) FROM orders GROUP BY 1",
        "SELECT channel, 0 AS paid FROM orders GROUP BY 1",
        "as integer division does",
    ),
]


@pytest.mark.anyio
async def test_a_common_mistake_is_found_from_the_rows_but_a_zero_points_at_none(shop):
    for reference, sql, words in REWRITES:
        case = Case(name="c", question="q", referenceSql=reference)
        check = await RowCheck.of(case, QueryCache(QueryLimits()).bounded(shop[None]))
        found = await explain_rows(WrongRows(case, check.expected, (await shop[None].query(sql)).rows, check))
        assert words in found.summary if words else found is None
