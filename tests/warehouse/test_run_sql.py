"""`runSql`: the agent answers with a query, and we run it."""

import json
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import NullPool, create_engine

import runner
from runner.core.reply import Reply, Step
from runner.core.sqltext import sql_of
from tests.support.project import write_config, write_suite
from tests.support.providers import provider, reply, seen
from tests.support.server import Server

RIGHT = "SELECT shop FROM sales WHERE total > 60"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"


@pytest.mark.parametrize(
    ("given", "sql"),
    [
        (Reply(sql=" SELECT 1 ", answer="```sql\nSELECT 2\n```"), "SELECT 1"),
        (Reply(sql="```sql\nSELECT 1\n```"), "SELECT 1"),
        (Reply(answer="First:\n```sql\nSELECT 1\n```\nBetter:\n```SQL\nSELECT 2\n```\n```\n2\n```"), "SELECT 2"),
        (Reply(answer="Try ```sqlite SELECT 1``` now."), "SELECT 1"),
        (Reply(answer="```\nselect 1\n```\n```python\nprint(1)\n```"), "select 1"),
        (Reply(answer="```SELECT 1```"), "SELECT 1"),
        (Reply(answer="```sql\nSELECT 1"), "SELECT 1"),
        (
            Reply(answer="-- all\nwith t (a) as (select 1) select a from t;"),
            "-- all\nwith t (a) as (select 1) select a from t;",
        ),
        (Reply(answer="`SELECT 1`"), "SELECT 1"),
        (Reply(answer="SELECT 1;\n```\nThis gives one."), "SELECT 1;"),
        (Reply(sql="SELECT 1;\n```"), "SELECT 1;"),
        (Reply(answer="Select a region from the list."), None),
        (Reply(answer='```sql title="a.sql"\nSELECT 1\n```'), "SELECT 1"),
        (Reply(answer="```t-sql\nSELECT 1\n```\n```sql\n n\n---\n 1\n```\n```sql\n-- one\n```"), "SELECT 1"),
        (Reply(answer="```sql\nSELECT 1\n```\n```sql\nSELEC 2\n```"), "SELEC 2"),
        (Reply(sql="Here:\n```{sql}\nSELECT 1\n```"), "SELECT 1"),
        (Reply(steps=(Step("q", {"query": "FROM t"}), Step("find", {"query": "select top shops"}))), "FROM t"),
        (Reply(answer="With pleasure, as always"), None),
        (Reply(steps=(Step("q", {"sql": "SELECT 1"}), Step("q", {"sql": "SELECT x"}, error="no x"))), "SELECT 1"),
        (Reply(steps=(Step("q", '{"query": "SELECT 1"}'), Step("search", {"query": "sales by shop"}))), "SELECT 1"),
    ],
)
def test_the_sql_of_a_reply_is_found(given, sql):
    assert sql_of(given) == sql


def run(folder, url, replies, *, warehouse=(), **fields):
    """Ask one case for each reply, and give the outcomes by the reply's name."""
    with Server(lambda request: replies[request.json["case"]]) as server:
        write_config(folder, {"a": (server, {"runSql": True})}, warehouses={"w": {"url": url, **dict(warehouse)}})
        fields = fields or {"referenceSql": RIGHT}
        write_suite(folder, [{"name": name, "question": "Which?", **fields} for name in replies])
        options = {"config": folder / "evals.yaml", "db": folder / "results/evals.db", "out": folder / "out"}
        return {each.case: each for each in runner.run(runner.Options(paths=folder / "suites", **options)).outcomes()}


def said(outcome):
    return outcome.status, outcome.cause, *(each.path for each in outcome.mismatches[:1])


def test_bad_sql_is_the_agents_failure(tmp_path, url):
    replies = {
        "right": {"sql": RIGHT},
        "fenced": {"answer": f"Here you are.\n```sql\n{RIGHT};\n```"},
        "own-rows": {"sql": "SELECT nothing", "rows": [{"shop": "A"}]},
        "wrong": {"sql": "SELECT shop FROM sales WHERE day > '2025-03-15'"},
        "none": {"answer": "I do not know."},
        "null": {"sql": None},
        "rejected": {"sql": "SELECT shoop FROM sales"},
        "unbound": {"sql": "SELECT shop FROM sales WHERE total > $1"},
        "write": {"sql": "DELETE FROM sales"},
        "many": {"sql": "SELECT a.shop FROM sales a, sales b"},
        "slow": {"sql": ENDLESS},
    }
    outcomes = run(tmp_path, url, replies, warehouse={"timeout": 1.5, "maxRows": 5})
    assert {name: said(each) for name, each in outcomes.items()} == {
        **dict.fromkeys(["right", "fenced", "own-rows"], ("PASS", None)),
        "wrong": ("FAIL", None, "rows[0].shop"),
        **dict.fromkeys(["none", "null", "rejected", "unbound", "write", "many", "slow"], ("FAIL", None, "sql")),
    }
    assert "shoop" in outcomes["rejected"].mismatches[0].message
    assert outcomes["fenced"].sql == f"{RIGHT};"
    assert outcomes["slow"].duration_ms < 1500  # the warehouse took twice that


def test_the_agents_sql_reads_the_pinned_clock(tmp_path, url):
    replies = {"past": {"sql": "SELECT shop FROM sales WHERE day < CURRENT_DATE"}}
    assert run(tmp_path, url, replies, asOf="2025-03-05", expectedRows=[{"shop": "A"}])["past"].status == "PASS"


def test_a_case_that_expects_no_rows_needs_no_sql(tmp_path):
    assert run(tmp_path, "sqlite://", {"no": {"refusal": "No."}}, expectedIntent="REFUSED")["no"].status == "PASS"


@pytest.mark.parametrize("fields", [{"referenceSql": RIGHT}, {"expectedRows": [{"shop": "A"}]}])
def test_a_missing_warehouse_is_never_the_agents_failure(tmp_path, fields):
    outcomes = run(tmp_path, "sqlite:///gone.db", {"right": {"sql": RIGHT}}, **fields)
    assert said(outcomes["right"]) == ("DEGRADED", "reference", "sql")


def test_a_table_that_the_reference_lacks_too_is_never_the_agents_failure(tmp_path):
    assert said(run(tmp_path, "sqlite://", {"right": {"sql": RIGHT}})["right"])[:2] == ("DEGRADED", "reference")


@pytest.mark.parametrize("dialect", ["sqlite", "postgresql"], indirect=True)
def test_a_locked_table_is_never_the_agents_failure(tmp_path, url, dialect):
    with create_engine(url, poolclass=NullPool).begin() as holder:
        holder.exec_driver_sql("BEGIN EXCLUSIVE" if dialect == "sqlite" else "LOCK TABLE sales")
        outcomes = run(tmp_path, url, {"a": {"sql": RIGHT}}, warehouse={"timeout": 1}, referenceSql="SELECT 'A'")
    assert said(outcomes["a"])[:2] == ("DEGRADED", "reference")


@pytest.fixture
def shop(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as db:
        db.execute('CREATE TABLE sales (shop TEXT, total REAL, "Sold On" TEXT)')
        db.execute("INSERT INTO sales VALUES ('A', 70, NULL), ('B', 55, NULL)")
        yield db


def statuses(done):
    return [each["status"] for suite in json.loads(done.stdout)["suites"] for each in suite["outcomes"]]


def test_rescore_and_replay_agree_after_the_data_has_moved(tmp_path, cli, shop):
    replies = {"right": {"sql": RIGHT}, "wrong": {"sql": "SELECT shop FROM sales"}, "bad": {"sql": "SELECT x"}}
    run(tmp_path, "sqlite:///shop.db", replies)
    assert cli("export", "latest", "--out", "then.jsonl").returncode == 0
    shop.execute("INSERT INTO sales VALUES ('C', 90, NULL)")
    assert statuses(cli("rescore", "latest", "--format", "json")) == ["PASS", "FAIL", "FAIL"]
    replay = {"type": "replay", "file": "then.jsonl", "runSql": True}
    write_config(tmp_path, {"a": replay}, warehouses={"w": {"url": "sqlite:///shop.db"}})
    assert statuses(cli("run", "--format", "json")) == ["PASS", "FAIL", "FAIL"]


def test_sql_that_could_not_be_run_is_no_failure_on_replay_and_runs_at_a_rescore(tmp_path, cli, shop):
    expected = {"expectedRows": [{"n": 1}, {"n": 2}]}
    replies = {"c": {"sql": "SELECT 1 AS n UNION ALL SELECT 2"}}
    assert run(tmp_path, "sqlite:///shop.db", replies, warehouse={"maxRows": 1}, **expected)["c"].status == "DEGRADED"
    assert cli("export", "latest", "--out", "then.jsonl").returncode == 0
    replay = {"type": "replay", "file": "then.jsonl"}
    targets = {"plain": replay, "running": replay | {"runSql": True}}
    write_config(tmp_path, targets, warehouses={"w": {"url": "sqlite:///shop.db"}})
    assert statuses(cli("rescore", "latest", "--format", "json")) == ["PASS"]
    assert cli("run", "--label", "replayed").returncode == 2
    outcomes = runner.read("replayed", db=tmp_path / "results/evals.db").outcomes()
    assert {each.target: each.status for each in outcomes} == {"plain": "DEGRADED", "running": "PASS"}


@pytest.mark.parametrize("command", [["run", "--workers", "1"], ["load", "--rate", "10", "--duration", "0.5"]])
def test_a_cluster_and_a_load_run_run_the_sql(tmp_path, cli, shop, command):
    write_suite(tmp_path, [{"name": "c", "question": "Which?", "expectedRows": [{"shop": "A"}]}])
    with Server(lambda request: {"sql": RIGHT}) as server:
        write_config(tmp_path, {"a": (server, {"runSql": True})}, warehouses={"w": {"url": "sqlite:///shop.db"}})
        cli(*command, "--label", "it")
    assert {each.status for each in runner.read("it", db=tmp_path / "results/evals.db").outcomes()} == {"PASS"}


@pytest.mark.parametrize("prompt", [None, "Write {{dialect}}, not {{prose}}.\n{{schema}}"])
def test_a_model_is_told_the_schema_and_its_query_is_run(tmp_path, cli, shop, prompt):
    write_suite(tmp_path, [{"name": "c", "question": "Which?", "referenceSql": RIGHT}])
    with Server(provider(reply(f"```sql\n{RIGHT}\n```"))) as server:
        model = {"type": "model", "api": "openai-chat", "baseUrl": server.url, "model": "m", "runSql": True}
        write_config(tmp_path, {"m": model | {"systemPrompt": prompt}}, warehouses={"w": {"url": "sqlite:///shop.db"}})
        assert cli("run").returncode == 0
    system = seen(server.requests[0]).system
    assert 'CREATE TABLE sales (shop TEXT, total REAL, "Sold On" TEXT);' in system and "SQLite" in system
    assert ("{{prose}}" in system) == bool(prompt)


@pytest.mark.parametrize(("url", "warned"), [("snowflake://me@account/shop", True), ("sqlite://", False)])
def test_validate_asks_for_a_read_only_user_where_only_a_check_guards(tmp_path, cli, url, warned):
    write_suite(tmp_path, [{"name": "c", "question": "Which?", "referenceSql": RIGHT}])
    write_config(
        tmp_path, {"a": {"type": "http", "url": "http://localhost", "runSql": True}}, warehouses={"w": {"url": url}}
    )
    done = cli("validate")
    assert done.returncode == 0 and ("read-only user" in done.stdout + done.stderr) == warned
