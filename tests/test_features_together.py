"""The verdict stays right where features meet."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.judges import analyst, grade, judge_settings, unmet, write_judged_config
from tests.support.project import case, echo, write_config, write_suite
from tests.support.providers import provider, seen
from tests.support.server import Server

SHOP = {"shop": {"url": "sqlite:///shop.db"}}
TOTAL = "SELECT total FROM sales"


@pytest.fixture
def agent(tmp_path):
    with Server(echo) as server:
        write_config(tmp_path, {"a": server})
        yield server


def execute(folder, script):
    with closing(sqlite3.connect(folder / "shop.db")) as db:
        db.executescript(script)


def test_reuse_keeps_recorded_rows_where_the_target_does_not_run_sql(cli, tmp_path):
    execute(tmp_path, "CREATE TABLE sales AS SELECT 5 AS total")
    write_suite(tmp_path, [{"name": "c", "question": "Total?", "referenceSql": TOTAL}])
    with Server(lambda request: {"sql": TOTAL}) as agent:
        targets = {"a": (agent, {"runSql": True}), "log": {"type": "replay", "file": "log.jsonl"}}
        write_config(tmp_path, targets, warehouses=SHOP)
        cli("run", "-t", "a")
    cli("export", "latest", "--out", "log.jsonl")
    assert cli("run", "-t", "log").returncode == 0
    done = cli("run", "-t", "log", "--reuse", "latest")
    assert (done.returncode, "reused" in done.stdout) == (0, True)


@pytest.mark.parametrize(("table", "expected"), [("", 2), ("CREATE TABLE other (n)", 1)])
def test_a_warehouse_with_no_tables_is_not_the_agents_fault(cli, tmp_path, table, expected):
    execute(tmp_path, table)
    write_suite(tmp_path, [{"name": "c", "question": "Total?", "expectedRows": [{"total": 5}]}])
    with Server(lambda request: {"sql": TOTAL}) as agent:
        write_config(tmp_path, {"a": (agent, {"runSql": True})}, warehouses=SHOP)
        done = cli("run")
    assert (done.returncode, "has no tables" in done.stdout) == (expected, expected == 2)


def test_a_judge_cannot_fail_a_reply_whose_rows_the_warehouse_did_not_give(cli, tmp_path):
    write_suite(tmp_path, [{"name": "c", "question": "Total?", "expectation": "Shows the total"}])
    with Server(lambda request: {"sql": TOTAL}) as agent, Server(provider(grade(0, unmet()))) as judge:
        judges = {"default": judge_settings(judge)}
        write_config(tmp_path, {"a": (agent, {"runSql": True})}, warehouses=SHOP, judges=judges)
        assert (cli("run").returncode, judge.requests) == (2, [])
        execute(tmp_path, "CREATE TABLE sales AS SELECT 5 AS total")
        assert cli("rescore", "latest", "--degraded").returncode == 1


def test_a_rescore_of_edited_cases_judges_the_turns_that_a_failure_had_left_unjudged(cli, tmp_path):
    def judging(request):
        return grade(0, unmet()) if "Draws a map" in seen(request).text else grade()

    def write(first):
        turns = [{"question": "Sales?", "expectation": first}, {"question": "More?", "expectation": "Draws a map"}]
        write_suite(tmp_path, [{"name": "talk", "expectedTools": ["run_sql"], "turns": turns}])

    with Server(analyst) as agent, Server(provider(judging)) as judge:
        write_judged_config(tmp_path, agent, judge)
        write("Draws a map")
        assert cli("run").returncode == 1
        write("Sums revenue by region")
        done = cli("rescore", "latest", "--degraded")
    assert (done.returncode, "turns[1].rubric" in done.stdout) == (1, True)


@pytest.mark.parametrize(("edit", "expected"), [({"notes": "Known."}, 0), ({"question": "Other?"}, 1)])
def test_notes_in_a_turn_do_not_make_a_known_failure_an_edited_one(cli, tmp_path, agent, edit, expected):
    failing = {"question": "And now?", "expectedAnswerContains": "never"}
    write_suite(tmp_path, [{"name": "talk", "turns": ["Hello", failing]}])
    cli("run", "--out", "base")
    write_suite(tmp_path, [{"name": "talk", "turns": ["Hello", failing | edit]}])
    assert cli("run", "--baseline", "base/report.json").returncode == expected


def test_compare_on_files_agrees_with_a_run_that_keeps_its_regression_cases_from_a_target(cli, tmp_path, agent):
    write_config(tmp_path, {"a": agent, "b": agent})
    write_suite(tmp_path, 1)
    write_suite(tmp_path, 1, name="gaps", kind="quality-gap")
    cli("run", "--out", "base")
    write_suite(tmp_path, [case(0, targets=["a"])])
    rule = ("--baseline-rule", "worse")
    assert cli("run", "--baseline", "latest", *rule, "--out", "new").returncode == 0
    assert cli("compare", "base/report.json", "new/report.json", *rule).returncode == 0


def test_an_empty_name_of_a_run_is_refused_and_not_ignored(cli, tmp_path, agent):
    """That is what an unset variable gives in a CI script."""
    write_suite(tmp_path, 1)
    assert cli("run", "--shard", "1/1").returncode == 0
    for command in ("report latest --baseline", "merge results/evals.db --baseline", "run --failed-in"):
        done = cli(*command.split(), "")
        assert (done.returncode, 'there is no run ""' in done.stderr) == (2, True)


@pytest.mark.parametrize(("flags", "warns"), [((), True), (("--case", "case-0"), False)])
def test_a_rescore_says_that_it_did_not_check_a_new_case(cli, tmp_path, agent, flags, warns):
    write_suite(tmp_path, 2)
    cli("run", *flags)
    write_suite(tmp_path, [*map(case, range(3)), case(3, skip="later")])
    assert ("not checked: 1 case added" in cli("rescore", "latest").stderr) == warns


@pytest.mark.parametrize(("requests", "expected"), [(1, 2), (2, 1)])
def test_a_short_load_run_does_not_pass_a_suite_that_it_never_sent(cli, tmp_path, agent, requests, expected):
    write_suite(tmp_path, 50)
    write_suite(tmp_path, [case(0, expectedAnswerContains="never")], name="small")
    done = cli("load", "--rate", 10, "--duration", f"{requests}00ms", "--arrivals", "constant")
    assert (len(agent.requests), done.returncode) == (requests, expected)


@pytest.mark.parametrize(("placeholder", "warnings"), [("session", 1), ("history", 0)])
def test_a_history_that_the_request_leaves_out_gets_a_warning(cli, tmp_path, placeholder, warnings):
    body = {"q": "{{question}}", "more": f"{{{{{placeholder}}}}}"}
    write_config(tmp_path, {"a": {"type": "http", "url": "http://localhost/ask", "body": body}})
    write_suite(tmp_path, [case(0, history=[{"role": "user", "content": "Hello"}])])
    found = json.loads(cli("validate", "--format", "json").stdout)["warnings"]
    assert ["never sees" in each["message"] for each in found] == [True] * warnings
