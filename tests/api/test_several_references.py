"""A list of references, from the suite file to the reports and a rescore."""

import re
import sqlite3
from contextlib import closing

import pytest

import runner
from tests.support.project import echo, report, verdicts, write_config, write_suite
from tests.support.server import Server

TOTAL, DOUBLE, BROKEN = (f"SELECT {value} AS total FROM sales" for value in ("total", "total * 2", "typo"))
PAIR = "SELECT 'a' AS shop, 'b' AS city"


@pytest.fixture
def set_total(tmp_path):
    def set_total(total):
        with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
            db.executescript(f"DROP TABLE IF EXISTS sales; CREATE TABLE sales AS SELECT {total} AS total")

    set_total(5)
    with Server(lambda request: echo(request, rows=[{"total": 5}])) as agent:
        write_config(tmp_path, {"a": agent}, warehouses={"shop": {"url": "sqlite:///shop.db"}})
        yield set_total


def suite(folder, **references):
    write_suite(folder, [{"name": name, "question": "1", "referenceSql": sql} for name, sql in references.items()])


def statuses(cli):
    return {each[2]: each[4] for each in verdicts(report(cli))}


def test_a_rescore_gives_the_same_verdicts_after_the_data_has_moved(cli, tmp_path, set_total):
    suite(tmp_path, right=[DOUBLE, TOTAL], wrong=[PAIR, DOUBLE], unknown=[DOUBLE, BROKEN])
    cli("run")
    first = statuses(cli)
    assert first == {"right": "PASS", "wrong": "FAIL", "unknown": "DEGRADED"}
    set_total(2.5)  # which DOUBLE would now match
    suite(tmp_path, right=[TOTAL, DOUBLE], wrong=[PAIR, DOUBLE], unknown=[DOUBLE, BROKEN])
    cli("rescore", "latest")
    assert statuses(cli) == first


def test_a_rescore_runs_only_the_reference_that_was_added(cli, tmp_path, set_total):
    suite(tmp_path, stays=TOTAL, gains=DOUBLE)
    cli("run")
    set_total(6)
    suite(tmp_path, stays=[PAIR, TOTAL], gains=[DOUBLE, "SELECT 5 AS total"])
    cli("rescore", "latest")
    assert statuses(cli) == {"stays": "PASS", "gains": "PASS"}


def test_the_closest_reference_is_stored_and_shown(cli, tmp_path, set_total):
    suite(tmp_path, wrong=[PAIR, DOUBLE])
    cli("run")
    run = runner.read("latest", db=tmp_path / "results/evals.db")
    trace = run.trace(next(run.outcomes()))
    assert (trace.reference_index, trace.reference_rows) == (1, [{"total": 10}])
    for command in (("show", "latest", "wrong"), ("bundle", "latest"), ("report", "latest", "--format", "html")):
        shown = cli(*command).stdout
        assert "Reference SQL 1 of 2" in shown
        assert "Reference SQL 2 of 2, which gave the expected rows" in shown
        assert DOUBLE in re.sub("<[^>]*>", "", shown)  # a page marks up SQL


def test_validate_runs_each_reference(cli, tmp_path, set_total):
    suite(tmp_path, one=[TOTAL, BROKEN])
    done = cli("validate", "--references")
    assert done.returncode == 2
    assert "this case's reference 2 failed" in done.stdout + done.stderr


def test_the_agents_sql_is_blamed_only_if_every_reference_runs(cli, tmp_path, set_total):
    with Server(lambda request: {"sql": "SELECT nothing FROM sales"}) as agent:
        write_config(tmp_path, {"a": (agent, {"runSql": True})}, warehouses={"shop": {"url": "sqlite:///shop.db"}})
        suite(tmp_path, wrong=[PAIR, DOUBLE], unknown=[DOUBLE, BROKEN])
        cli("run")
    assert statuses(cli) == {"wrong": "FAIL", "unknown": "DEGRADED"}


def test_a_rescore_runs_the_agents_sql_and_all_references_on_the_same_data(cli, tmp_path, set_total):
    with Server(lambda request: {"sql": TOTAL}) as agent:
        write_config(tmp_path, {"a": (agent, {"runSql": True})}, warehouses={"shop": {"url": "sqlite:///shop.db"}})
        suite(tmp_path, stays=TOTAL, gains=DOUBLE)
        cli("run")
    set_total(6)
    suite(tmp_path, stays=[PAIR, TOTAL], gains=[DOUBLE, TOTAL])
    cli("rescore", "latest")
    assert statuses(cli) == {"stays": "PASS", "gains": "PASS"}
