import csv
import io
import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.project import asked, case, echo, number, report, write_config, write_suite
from tests.support.server import Response, Server

SHOP = {"shop": {"url": "sqlite:///shop.db"}}
TOTAL = "SELECT total FROM sales"


def outcomes(cli, run="latest"):
    return [each for suite in report(cli, run)["suites"] for each in suite["outcomes"]]


def reused(cli, run="latest"):
    return {each["caseName"]: each["status"] for each in outcomes(cli, run) if each["reused"]}


def execute(folder, script):
    with closing(sqlite3.connect(folder / "shop.db")) as db:
        db.executescript(script)


@pytest.fixture
def agent(tmp_path):
    execute(tmp_path, "CREATE TABLE sales AS SELECT 5 AS total")
    with Server(lambda request: echo(request, cost=0.5)) as server:
        write_config(tmp_path, {"a": server})
        yield server


def test_only_changed_requests_are_asked_and_the_rest_is_scored_afresh(cli, tmp_path, agent):
    write_suite(tmp_path, [*map(case, range(6)), case(6, vars={"n": 1})])
    cli("run")
    agent.requests.clear()
    edited = [
        case(0, notes="filed anew"),
        case(1, expectedAnswerContains=["other"]),
        case(2, question="item 2. Please."),
        case(3, asOf="2025-01-01"),
        case(4, history=[{"role": "user", "content": "hello"}]),
        case(5, cellsetDigest="x"),
        case(6, vars={"n": True}),
        case(7),
    ]
    write_suite(tmp_path, edited)
    assert "less 2 attempts that may be reused" in cli("run", "--reuse", "latest", "--dry-run").stdout
    done = cli("run", "--reuse", "latest", "--out", "out")
    assert set(asked(agent)) == {f"case-{n}" for n in range(2, 8)}
    assert (done.returncode, reused(cli)) == (1, {"case-0": "PASS", "case-1": "FAIL"})
    [target] = report(cli)["targets"]
    assert (target["reused"], target["latencySamples"], target["cost"]) == (2, 6, 3.0)

    for text in (done.stdout, *(cli("report", "latest", "--format", name).stdout for name in ("markdown", "html"))):
        assert "2 of 8 replies were reused" in text
    assert done.stdout.count(") [reused]") == 2
    assert (tmp_path / "out/junit.xml").read_text().count('<property name="reused" value="true"/>') == 2
    assert "reused" in cli("show", "latest", "case-0").stdout.splitlines()[1]
    assert json.loads(cli("show", "latest", "case-0", "--format", "json").stdout)["reused"] is True
    exported = csv.DictReader(io.StringIO(cli("export", "latest", "--format", "csv").stdout))
    assert [row["reused"] for row in exported] == ["true"] * 2 + ["false"] * 6
    cli("rescore", "latest")
    assert set(reused(cli)) == {"case-0", "case-1"}


def test_a_changed_setting_asks_that_target_again(cli, tmp_path, agent):
    write_suite(tmp_path, 1)
    write_config(tmp_path, {"a": agent, "a.b": agent})
    cli("run")
    write_config(tmp_path, {"a": (agent, {"timeout": 9}), "a.b": (agent, {"params": {"mode": "new"}}), "c": agent})
    done = cli("run", "--reuse", "latest")
    assert [each["reused"] for each in outcomes(cli)] == [True, False, False]
    assert "a change to targets.a.b.params" in done.stderr


def test_a_reply_never_stands_in_for_another_repeat_or_a_confirming_attempt(cli, tmp_path, agent):
    write_suite(tmp_path, [case(0, expectedAnswerContains=["never"])])
    cli("run", "--confirm", 2)
    cli("run", "--reuse", "latest", "--repeats", 3)
    assert ([each["reused"] for each in outcomes(cli)], len(agent.requests)) == ([True, False, False], 5)
    cli("run", "--reuse", "latest", "--confirm", 2)
    assert len(agent.requests) == 7


def test_a_fault_of_the_target_is_asked_again_and_one_of_the_reference_is_not(cli, tmp_path):
    execute(tmp_path, "CREATE TABLE sales AS SELECT 5 AS total")
    with Server(lambda r: Response("down", 500) if r.number < 3 and number(r) else echo(r, rows=[{"n": 5}])) as agent:
        write_config(tmp_path, {"a": (agent, {"retries": 0})}, warehouses=SHOP)
        write_suite(tmp_path, [case(0, referenceSql="SELECT typo FROM sales"), case(1)])
        assert cli("run").returncode == 2
        agent.handler = lambda request: echo(request)
        write_suite(tmp_path, [case(0, referenceSql=TOTAL), case(1)])
        assert cli("run", "--reuse", "latest").returncode == 0
    assert asked(agent) == {"case-0": 1, "case-1": 2}


@pytest.mark.parametrize(("reply", "requests"), [({"sql": TOTAL}, 1), ({"rows": [{"total": 5}]}, 2)])
def test_newer_data_is_never_held_against_a_stored_reply(cli, tmp_path, agent, reply, requests):
    agent.handler = lambda request: echo(request, **reply)
    write_config(tmp_path, {"a": (agent, {"runSql": True})}, warehouses=SHOP)
    write_suite(tmp_path, [case(0, referenceSql=TOTAL)])
    assert cli("run").returncode == 0
    execute(tmp_path, "UPDATE sales SET total = 6")
    agent.handler = lambda request: echo(request, rows=[{"total": 6}])
    assert (cli("run", "--reuse", "latest").returncode, len(agent.requests)) == (0, requests)


def test_sql_runs_again_and_a_new_schema_is_a_new_request(cli, tmp_path, agent):
    agent.handler = lambda request: {"sql": TOTAL}
    write_config(tmp_path, {"a": (agent, {"runSql": True, "body": {"schema": "{{schema}}"}})}, warehouses=SHOP)
    write_suite(tmp_path, [{"name": "c", "question": "q", "expectedRows": [{"total": 6}]}])
    cli("run")
    cli("rescore", "latest")
    execute(tmp_path, "UPDATE sales SET total = 6")
    cli("run", "--reuse", "latest")
    assert reused(cli) == {"c": "PASS"}
    execute(tmp_path, "CREATE TABLE returns (total)")
    cli("run", "--reuse", "latest")
    assert (reused(cli), len(agent.requests)) == ({}, 2)


def test_a_conversation_is_reused_whole_or_asked_from_its_start(cli, tmp_path, agent):
    def conversation(name, first="one", second="two"):
        turns = [{"question": "one", "expectedAnswerContains": [first]}, second]
        return {"name": name, "turns": turns}

    write_suite(tmp_path, [conversation("same"), conversation("edited"), conversation("cut", first="typo")])
    cli("run")
    agent.requests.clear()
    write_suite(tmp_path, [conversation("same"), conversation("edited", second="three"), conversation("cut")])
    assert cli("run", "--reuse", "latest").returncode == 0
    assert (reused(cli), asked(agent)) == ({"same": "PASS"}, {"edited": 2, "cut": 2})


def test_a_gate_that_only_reused_replies_could_answer_is_not_passed(cli, tmp_path, agent):
    write_suite(tmp_path, 1)
    cli("run")
    done = cli("run", "--reuse", "latest", "--max-latency-p95", "9s", "--max-cost-per-case", "0.1")
    assert (done.returncode, done.stdout.count("every reply was reused")) == (2, 2)


def test_shards_a_resume_and_a_cluster_reuse_too(cli, tmp_path, agent, db):
    write_suite(tmp_path, 4)
    cli("run", "--label", "first")
    for index in (1, 2):
        cli("run", "--reuse", "first", "--shard", f"{index}/2")
    cli("merge", "results/evals.db", "--db", "merged.db")
    assert report(cli, "latest", "--db", "merged.db")["targets"][0]["reused"] == 4
    assert cli("run", "--reuse", "first", "--workers", 1).returncode == 0

    def resume_without(case_id):
        db.execute("DELETE FROM results WHERE run = (SELECT max(key) FROM runs) AND case_id = ?", (case_id,))
        return cli("resume", "latest")

    assert (resume_without(0).returncode, len(reused(cli)), len(agent.requests)) == (0, 4, 4)
    db.execute("UPDATE runs SET id = 'gone' WHERE key = 1")
    assert "has been deleted" in resume_without(1).stderr
    assert (len(reused(cli)), len(agent.requests)) == (3, 5)


def test_an_unknown_run_is_refused_before_anything_is_sent(cli, tmp_path, agent, db):
    write_suite(tmp_path, 1)
    done = cli("run", "--reuse", "nope")
    assert (done.returncode, agent.requests, 'no run "nope"' in done.stderr) == (2, [], True)
