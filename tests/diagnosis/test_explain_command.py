"""`explain` and `run --explain`, as a user runs them."""

import json
import re
import signal
import sqlite3
from contextlib import closing

import pytest

from runner.store import explanations, runs
from tests.support.project import finish, started, until, write_config, write_suite
from tests.support.shop import build_shop
from tests.support.spider import write_spider_project

PAID = "SELECT SUM(amount) FROM orders WHERE status = 'paid'"
ALL = "SELECT SUM(amount) FROM orders"
AGENT = "REPLIES = {replies!r}\n\ndef ask(request):\n    return REPLIES[request['case']]\n"


@pytest.fixture
def project(tmp_path):
    """Takes each case's fields and its reply, by the case's name."""

    def write(cases, **top):
        (tmp_path / "agent.py").write_text(AGENT.format(replies={name: reply for name, (_, reply) in cases.items()}))
        target = {"type": "python", "function": "agent:ask", "runSql": True}
        url = build_shop(f"sqlite:///{tmp_path}/shop.db")
        write_config(tmp_path, {"agent": target}, warehouses={"shop": {"url": url}}, **top)
        write_suite(tmp_path, [{"name": name, "question": name, **fields} for name, (fields, _) in cases.items()])

    return write


def wrong(sql=ALL, reference=PAID):
    return {"referenceSql": reference}, {"sql": sql}


def explain(cli, *flags):
    done = cli("explain", "latest", "--format", "json", *flags)
    assert done.returncode == 0, done.stderr
    return {each["caseName"]: each for each in json.loads(done.stdout)["failures"]}


def stored(db):
    return list(explanations.of(db, runs.find(db, "latest")))


def test_failures_are_grouped_by_cause_and_stored(cli, project, db):
    project(
        {
            "a": wrong(),
            "b": wrong(f"{ALL} WHERE id > 0"),
            "right": wrong(PAID),
            "error": wrong("SELECT FROM WHERE"),
            "silent": ({"referenceSql": PAID}, {"answer": "About 40."}),
            "intent": ({"expectedIntent": "REFUSED"}, {"answer": "Sure."}),
            "text": ({"expectedAnswerContains": ["rose"]}, {"answer": "It fell."}),
            "tools": ({"expectedTools": ["search"]}, {"answer": "Yes.", "steps": [{"tool": "guess"}]}),
            "chart": ({"expectedChart": "map"}, {"answer": "Here.", "chart": "bar"}),
        }
    )
    assert cli("run").returncode == 1
    assert stored(db) == []  # nothing runs unless it is asked for

    result = json.loads(cli("explain", "latest", "--format", "json").stdout)
    assert result["failures"][0] == {
        **{"suiteName": "s", "caseName": "a", "target": "agent", "repeat": 1, "causes": ["filter"], "proven": True},
        "repairedSql": "SELECT\n  SUM(amount)\nFROM orders\nWHERE\n  orders.status = 'paid'",
        "summary": "Lacks the filter status = 'paid'.",
    }
    others = {"error": "sql-error", "silent": "no-sql", "intent": "intent", "text": "text", "tools": "tools"}
    assert {each["caseName"]: (each["causes"], each["repairedSql"]) for each in result["failures"][2:]} == {
        name: ([cause], None) for name, cause in (others | {"chart": "other"}).items()
    }
    assert result["groups"][0] == {"causes": ["filter"], "failures": 2}
    assert len(stored(db)) == sum(group["failures"] for group in result["groups"]) == 8

    text = cli("explain", "latest", "--case", "a", "--case", "b").stdout
    assert "filter: 2 failures\n  2 of these lack a filter on orders.status\n" in text
    assert "+   orders.status = 'paid'" in text and "sql-error" not in text
    assert 'has no target "nobody"' in cli("explain", "latest", "-t", "nobody").stderr


@pytest.mark.parametrize(
    ("top", "flags", "count"),
    [({}, ["--explain"], 1), ({"explain": True}, [], 1), ({"explain": True}, ["--no-explain"], 0)],
)
def test_a_run_can_explain_itself(cli, project, db, top, flags, count):
    project({"a": wrong()}, **top)
    assert cli("run", *flags).returncode == 1
    assert [each.explanation.proven for each in stored(db)] == [True] * count


def test_queries_are_bounded_and_identical_ones_run_once(cli, project, db):
    project({"a": wrong(), "b": wrong(f"{PAID} AND id > 99")})

    def queries(*flags):
        log = cli("explain", "latest", *flags).stderr
        assert "at most" in log.splitlines()[0]
        return int(re.search(r"queries=(\d+)", log)[1])

    cli("run")
    once = queries()
    cli("run", "--repeats", 3)
    assert queries("--max-queries", 2) == 2
    assert all("--max-queries)" in each.explanation.summary and not each.explanation.proven for each in stored(db))
    assert "--max-queries-each" in explain(cli, "--max-queries-each", 2)["a"]["summary"]
    assert queries() == once
    queries("--max-queries", 0)
    assert [each.explanation.proven for each in stored(db)] == [True] * 6  # a search cut short replaces no proof


def test_it_says_when_the_data_has_changed_or_is_gone(cli, project, tmp_path):
    project({"a": wrong()})
    cli("run")
    (tmp_path / "shop.db").rename(tmp_path / "away.db")
    assert explain(cli)["a"]["summary"].startswith('Not explained, because warehouse "shop"')
    (tmp_path / "away.db").rename(tmp_path / "shop.db")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop, shop:
        shop.execute("UPDATE orders SET status = 'paid'")
    found = explain(cli)["a"]
    assert not found["proven"] and found["summary"].startswith("The failure no longer reproduces")


def test_ctrl_c_keeps_what_was_found(cli, project, db, tmp_path):
    project({"a": wrong(), "slow": wrong(reference="SELECT COUNT(*) FROM later")})
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as shop:
        shop.execute("CREATE VIEW later AS SELECT 1")
        cli("run")
        shop.execute("DROP VIEW later")
        shop.execute("CREATE VIEW later AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n")
    with started(tmp_path, "explain", "latest") as process:
        until(lambda: stored(db))
        process.send_signal(signal.SIGINT)
        assert finish(process) == 130
    assert [(each.case, each.explanation.proven) for each in stored(db)] == [("a", True)]


def test_the_demos_planted_bugs_are_named(cli, db):
    cli("init")
    assert cli("run", "-t", "demo-buggy").returncode == 1
    found = {(each.suite, each.case): each.explanation for each in stored(db)}
    dates = [each for (suite, _), each in found.items() if suite == "dates"]
    units = [each for (suite, _), each in found.items() if suite == "time-units"]
    assert len(dates) >= 5 and len(units) >= 4
    assert {(each.proven, each.causes, each.shared) for each in dates} == {
        (True, ("filter",), ("filter orders.day differently",))
    }
    assert {(each.proven, each.causes, each.shared) for each in units} == {
        (True, ("columns",), ("scale orders.delivery_minutes wrongly",))
    }
    assert found["time-units", "minutes-to-hours"].summary.startswith("Divides by 3600 in the column delivery_time")


def test_most_real_failures_on_spider_have_a_proven_repair(cli, tmp_path, shared):
    write_spider_project(tmp_path, shared)
    cli("run", "spider.yaml")
    failures = json.loads(cli("explain", "latest", "--format", "json").stdout)["failures"]
    proven = [each for each in failures if each["proven"] and len(each["causes"]) <= 2]
    assert len(failures) > 100 and len(proven) / len(failures) >= 0.85
