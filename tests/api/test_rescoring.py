import sqlite3
from contextlib import closing

import pytest

from tests.support.project import case, echo, number, report, verdicts, write_config, write_suite
from tests.support.server import Response, Server


def statuses(cli, run="latest"):
    return {v[2]: v[4] for v in verdicts(report(cli, run))}


def test_todays_expectations_apply_to_the_stored_replies_as_a_new_run(cli, tmp_path):
    with Server(lambda request: Response("down", 500) if number(request) == 4 else echo(request)) as agent:
        write_config(tmp_path, {"a": (agent, {"retries": 0})})
        write_suite(tmp_path, [case(0, expectedAnswerContains=["typo"]), *map(case, range(1, 6))])
        cli("run", "--label", "first")
        write_suite(
            tmp_path,
            [case("new"), case(0), case(1), case(2, expectedAnswerContains=["x"]), case(3, question="other"), case(4)],
        )
        done = cli("rescore", "latest")
    assert (done.returncode, len(agent.requests)) == (1, 6)
    assert "left out 1 case" in done.stderr
    assert statuses(cli) == {
        "case-0": "PASS",
        "case-1": "PASS",
        "case-2": "FAIL",
        "case-3": "SKIPPED",
        "case-4": "DEGRADED",
    }
    assert statuses(cli, "first")["case-0"] == "FAIL"


@pytest.fixture
def shop(tmp_path):
    def set_total(total):
        with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
            db.executescript(f"DROP TABLE IF EXISTS sales; CREATE TABLE sales AS SELECT {total} AS total")

    set_total(5)
    with Server(lambda request: echo(request, rows=[{"total": 5}])) as agent:
        write_config(tmp_path, {"a": agent}, warehouses={"shop": {"url": "sqlite:///shop.db"}})
        yield set_total


def test_data_that_has_moved_on_is_not_held_against_a_stored_reply(cli, tmp_path, shop):
    write_suite(tmp_path, [case(0, referenceSql="SELECT total FROM sales")])
    assert cli("run").returncode == 0
    shop(6)
    assert cli("rescore", "latest").returncode == 0


def test_degraded_rescores_just_those_and_the_cases_that_were_edited(cli, tmp_path, shop):
    (tmp_path / "checks.py").write_text("def ok(case, reply): return True")
    write_suite(tmp_path, [case(0, referenceSql="SELECT typo FROM sales"), case(1), case(2, check="checks:ok")])
    assert cli("run").returncode == 2
    (tmp_path / "checks.py").write_text("def ok(case, reply): return False")
    edited = [case(0, referenceSql="SELECT total FROM sales"), case(1, expectedAnswerContains=["x"])]
    write_suite(tmp_path, [*edited, case(2, check="checks:ok", notes="a note changes no verdict")])
    assert cli("rescore", "latest", "--degraded").returncode == 1
    assert statuses(cli) == {"case-0": "PASS", "case-1": "FAIL", "case-2": "PASS"}


def test_a_reply_given_while_the_data_moved_stays_without_a_verdict(cli, tmp_path, shop):
    def answer_between_two_loads(request):
        shop(7)
        return {"rows": [{"total": 6}]}

    with Server(answer_between_two_loads) as agent:
        write_config(tmp_path, {"a": agent}, warehouses={"shop": {"url": "sqlite:///shop.db"}})
        write_suite(tmp_path, [{"name": "c", "question": "?", "referenceSql": "SELECT total FROM sales"}])
        assert cli("run").returncode == 2
    assert cli("rescore", "latest").returncode == 2
    assert statuses(cli) == {"c": "DEGRADED"}


def test_a_failure_against_todays_rows_says_so(cli, tmp_path, shop):
    write_suite(tmp_path, [case(0, referenceSql="SELECT typo FROM sales")])
    cli("run")
    shop(6)
    write_suite(tmp_path, [case(0, referenceSql="SELECT total FROM sales")])
    assert "data may have changed" in cli("rescore", "latest").stdout


def test_a_case_that_was_shown_to_be_flaky_stays_excused_and_a_new_failure_does_not(cli, tmp_path):
    with Server(lambda request: {"answer": "no"} if request.number == 1 else echo(request)) as agent:
        write_config(tmp_path, {"a": (agent, {"limits": {"concurrency": 1}})})
        write_suite(tmp_path, 2)
        assert cli("run", "--confirm", 3).returncode == 0
    assert cli("rescore", "latest").returncode == 0
    write_suite(tmp_path, [case(0), case(1, expectedAnswerContains=["x"])])
    assert cli("rescore", "latest").returncode == 1
    assert report(cli)["totals"] == {"total": 2, "passed": 0, "failed": 2, "degraded": 0, "skipped": 0}


@pytest.mark.parametrize("name", ["renamed", "case-1"])
def test_renaming_a_failing_case_does_not_pass_a_rescore(cli, tmp_path, name):
    failing = case(1, expectedAnswerContains=["x"])
    with Server(echo) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, [case(0), failing])
        assert cli("run").returncode == 1
    write_suite(tmp_path, [case(0), failing | {"name": name}])
    assert cli("rescore", "latest").returncode == (2 if name == "renamed" else 1)
    assert statuses(cli)[name] == ("SKIPPED" if name == "renamed" else "FAIL")
