import json
import signal
from contextlib import nullcontext

import pytest
from sqlalchemy import NullPool, create_engine

from runner.core.suite import Case
from runner.diagnosis.audit.reference import ReferenceAudit
from runner.diagnosis.queries import QueryCache, QueryLimits
from tests.support.project import started, write_config, write_suite
from tests.warehouse.conftest import SERVERS, server_database

SETUP = """
CREATE TABLE people (id INT PRIMARY KEY, name TEXT NOT NULL UNIQUE, city TEXT, age INT CHECK (age >= 0));
CREATE TABLE sales (id INT PRIMARY KEY, person_id INT NOT NULL REFERENCES people (id), day DATE, status TEXT,
    total INT);
INSERT INTO people VALUES (1, 'Ann', 'Oslo', 30), (2, 'Bo', 'Lyon', 41), (3, 'Cy', 'Graz', 41), (4, 'Di', 'Bern', 25);
INSERT INTO sales VALUES (1, 1, '2024-12-30', 'paid', 1), (2, 1, '2025-01-01', 'paid', 10),
    (3, 2, '2025-02-10', 'paid', 100), (4, 2, '2025-03-05', 'void', 1000), (5, 3, '2025-04-01', 'paid', 10000),
    (6, 4, '2025-05-01', 'paid', 10001), (7, 2, '2025-03-09', 'paid', 3)
"""
SHARP = """WITH paid AS (SELECT * FROM sales WHERE status = 'paid' AND day >= '2025-01-01' AND day < '2025-04-01')
    SELECT p.name, SUM(total) AS revenue, RANK() OVER (ORDER BY COUNT(*) DESC) AS place
    FROM paid JOIN people p ON p.id = paid.person_id GROUP BY p.name ORDER BY revenue DESC"""
ADULTS = "SELECT name FROM people WHERE age > 20"


def make(url):
    with create_engine(url, poolclass=NullPool).begin() as connection:
        for statement in SETUP.split(";"):
            connection.exec_driver_sql(statement)
    return url


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def any_url(request, tmp_path):
    with server_database(request.param) if request.param in SERVERS else nullcontext() as server:
        yield make(server or f"{request.param}:///{tmp_path}/shop.db")


@pytest.fixture
def url(tmp_path):
    return make(f"sqlite:///{tmp_path}/shop.db")


def project(folder, url, cases, **targets):
    write_config(
        folder, targets or {"agent": {"type": "http", "url": "${NEVER_SET}"}}, warehouses={"shop": {"url": url}}
    )
    given = ({"referenceSql": each} if not isinstance(each, dict) else each for each in cases.values())
    named = zip(cases, given, strict=True)
    write_suite(
        folder, [{"name": name} | ({} if "turns" in each else {"question": name}) | each for name, each in named]
    )


def audit(cli, *flags, status=0):
    done = cli("audit", "--format", "json", *flags)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def test_each_weakness_is_found_and_nothing_else(tmp_path, cli, any_url):
    cases = {
        "sharp": SHARP,
        "keys": "SELECT DISTINCT s.id, p.name FROM sales s LEFT JOIN people p ON p.id = s.person_id WHERE age > -1",
        "filter": ADULTS,
        "distinct": "SELECT COUNT(DISTINCT city) FROM people",
        "joins": "SELECT p.name, s.total FROM people p LEFT JOIN sales s ON s.person_id = p.id",
        "aggregate": "SELECT SUM(total) FROM sales WHERE status = 'void'",
        "order": "SELECT name, age FROM people WHERE age = 41 OR city = 'Graz' ORDER BY age",
        "empty": "SELECT name FROM people WHERE age > 90",
        "null": "SELECT SUM(total) FROM sales WHERE status = 'PAID'",
        "broken": "SELECT nme FROM people",
        "tied": "SELECT name FROM people ORDER BY age DESC LIMIT 1",
        "tied-alike": "SELECT age FROM people ORDER BY age DESC LIMIT 1",
        "tied-inside": """WITH a AS (SELECT * FROM people), b AS (SELECT * FROM a ORDER BY age DESC LIMIT 1)
                          SELECT id FROM b""",
        "clock": "SELECT COUNT(*), CURRENT_DATE FROM sales",
        "pinned": {"referenceSql": "SELECT COUNT(*) FROM sales WHERE day <= CURRENT_DATE", "asOf": "2025-03-06"},
        "again": {"question": " Sharp? ", "referenceSql": SHARP},
        "skipped": {"referenceSql": "SELECT nme FROM people", "skip": "not yet"},
    }  # fmt: skip
    project(tmp_path, any_url, cases)
    found = audit(cli)
    assert (found["cases"], found["unfinished"]) == (len(cases) - 1, [])
    assert [(each["caseName"], each["code"], each["cause"]) for each in found["findings"]] == [
        ("filter", "BLIND", "filter"),
        ("distinct", "BLIND", "distinct"),
        ("joins", "BLIND", "joins"),
        ("aggregate", "BLIND", "columns"),
        ("order", "BLIND", "filter"),
        ("order", "BLIND", "order"),
        ("empty", "EMPTY", None),
        ("null", "EMPTY", None),
        ("broken", "BROKEN", None),
        ("tied", "TIED_LIMIT", None),
        ("tied-inside", "TIED_LIMIT", None),
        ("clock", "MOVING_CLOCK", None),
        ("again", "DUPLICATE", None),
    ]
    first = found["findings"][0]
    assert first["message"] == (
        "A query without age > 20 passes too, since no row of people has age <= 20."
        " To catch it, the data needs a row where age <= 20."
    )
    assert '"filter"' in (tmp_path / first["file"]).read_text().splitlines()[first["line"]]

    # An agent that gives those wrong queries does pass.
    blind = {each["caseName"]: each["sql"] for each in found["findings"] if each["sql"]}
    (tmp_path / "wrong.json").write_text(json.dumps([{"case": name, "sql": sql} for name, sql in blind.items()]))
    replay = {"type": "replay", "file": "wrong.json", "columns": {"case": "case", "sql": "sql"}, "runSql": True}
    project(tmp_path, any_url, {name: cases[name] for name in blind}, wrong=replay)
    assert cli("run").returncode == 0


def test_turns_references_and_the_cases_own_rules(tmp_path, cli, url):
    average = "SELECT AVG(total) FROM sales WHERE total >= 10000 AND id <> 6"
    cases = {
        "talk": {"turns": [{"question": "a", "referenceSql": SHARP}, {"question": "b", "referenceSql": ADULTS}]},
        "either": ["SELECT DISTINCT p.city AS town FROM people p", "SELECT city FROM people"],
        "second": [SHARP, "SELECT nme FROM people"],
        "loose": {"referenceSql": average, "tolerance": {"relative": 0.01}},
    }
    project(tmp_path, url, cases)
    messages = [(each["caseName"], each["message"]) for each in audit(cli)["findings"]]
    assert messages[0][0] == "talk"
    assert messages[0][1].startswith("In turns[1]: A query without age > 20")
    assert messages[1] == ("second", "In reference 2: The reference fails: no such column: nme.")
    assert "without id <> 6 passes too, since its figures are within the case's tolerance" in messages[2][1]


def test_strict_selection_and_limits(tmp_path, cli, url):
    project(tmp_path, url, {"sharp": SHARP, "blind": ADULTS})
    done = cli("audit", "--strict")
    assert done.returncode == 1
    assert "    SELECT name FROM people\n" in done.stdout
    assert done.stdout.endswith("Found 1 weak case: 1 BLIND.\n")
    assert "at most 100 read-only queries for each reference and 10,000 in all" in done.stderr
    assert audit(cli, "--strict", "--case", "sharp") == {"cases": 1, "findings": [], "unfinished": []}
    assert 'did you mean "sharp"' in cli("audit", "--case", "shrp").stderr

    cut_short = audit(cli, "--strict", "--case", "sharp", "--max-queries-each", "3", status=2)
    assert "--max-queries-each" in cut_short["unfinished"][0]["reason"]
    assert "queries=4" in cli("audit", "--max-queries", "4").stderr


def test_a_warehouse_that_is_down_is_no_finding(tmp_path, cli):
    project(tmp_path, "sqlite:///absent.db", {"blind": ADULTS})
    found = audit(cli, status=2)
    assert found["findings"] == []
    assert "absent.db" in found["unfinished"][0]["reason"]


def test_ctrl_c_keeps_what_was_found(tmp_path, url):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT COUNT(*) FROM n"
    project(tmp_path, url, {"slow": endless, "again": {"question": "slow", "referenceSql": endless}})
    with started(tmp_path, "audit", "--format", "json") as process:
        assert "auditing 2 cases" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        found = json.loads(process.communicate(timeout=60)[0])
    assert process.returncode == 130
    assert [each["code"] for each in found["findings"]] == ["DUPLICATE"]
    assert [each["caseName"] for each in found["unfinished"]] == ["slow", "again"]


def test_the_starter_suites_have_no_weak_case(cli):
    cli("init")
    assert audit(cli, "--strict")["findings"] == []


@pytest.mark.anyio
async def test_a_finding_does_not_ask_only_for_rows_that_the_data_has(shop):
    case = Case(name="c", question="q", referenceSql="SELECT SUM(discount) FROM orders WHERE discount > 0")
    audit = ReferenceAudit(case, (), QueryCache(QueryLimits()).bounded(shop[None]))
    (found,) = [each async for each in audit.weaknesses()]
    assert found.message.endswith("needs a row where discount <= 0. It must alter the result too.")


TOTAL = "SELECT SUM(amount) FROM orders WHERE "
FIRST = (
    "SELECT id FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY channel ORDER BY {}) AS n FROM orders) t WHERE n = 1"
)


@pytest.mark.anyio
async def test_gaps_in_dates_and_nulls_and_tied_row_numbers(shop, shop_url):
    async def messages(sql):
        case = Case(name="c", question="q", referenceSql=sql)
        audit = ReferenceAudit(case, (), QueryCache(QueryLimits()).bounded(shop[None]))
        return " ".join([each.message async for each in audit.weaknesses()])

    is_sqlite = shop_url.startswith("sqlite")
    year = "STRFTIME('%Y', ordered_on) = '{}'" if is_sqlite else "EXTRACT(YEAR FROM ordered_on) = {}"
    october = "STRFTIME('%m', ordered_on) = '10'" if is_sqlite else "EXTRACT(MONTH FROM ordered_on) = 10"
    assert "without the last day of its period (2024-12-31)" in await messages(TOTAL + year.format(2024))
    assert await messages(TOTAL + year.format(2025)) == ""  # the data ends before that year does
    assert f"without {year.format(2024)} passes" in await messages(f"{TOTAL}{year.format(2024)} AND {october}")
    assert "needs a row where discount IS NULL" in await messages("SELECT AVG(COALESCE(discount, 0)) FROM orders")
    assert await messages("SELECT SUM(COALESCE(discount, 0)) FROM orders") == ""
    assert "ROW_NUMBER picks by chance among rows that tie on status" in await messages(FIRST.format("status"))
    assert await messages(FIRST.format("status, id")) == ""
