"""`pytest --evals`, in a process of its own and through the installed entry point."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from runner.store import runs
from tests.support.project import asked, case, echo, number, write_config, write_suite
from tests.support.server import Response, Server

SQL = "SELECT 1 AS n"


@pytest.fixture
def agent(tmp_path):
    """It fails case 1 and breaks on case 2, as the targets `a` and `b`."""
    replies = {1: {"answer": "no", "sql": SQL}, 2: Response("bad request", 400)}
    with Server(lambda request: replies.get(number(request)) or echo(request)) as server:
        write_config(tmp_path, {"a": server, "b": server}, defaultTargets=["a"])
        yield server


@pytest.fixture
def run(tmp_path):
    def run(*arguments):
        others = ["-p", "no:cov", "-p", "no:hypothesispytest", "-p", "no:anyio"]  # they only slow the start
        command = [sys.executable, "-m", "pytest", *others, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)

    return run


def test_each_kind_of_result_is_reported_and_failures_can_be_run_again(agent, run, tmp_path, db):
    write_suite(tmp_path, [case(0), case(1), case(2), case(3, skip="no data yet")])
    write_suite(tmp_path, [case(0), case(1), case(2)], name="gaps", kind="quality-gap")
    (tmp_path / "test_plain.py").write_text("def test_plain(): pass")
    done = run("--evals", "suites", "--junitxml", "junit.xml")
    assert done.returncode == 1
    assert "1 failed, 2 passed, 1 skipped, 1 xfailed, 1 xpassed, 2 errors" in done.stdout
    tests = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    found = {f"{test.get('classname')}::{test.get('name')}": test for test in tests}
    failure = found["s::case-1[a]"].find("failure").text
    assert all(part in failure for part in ("answer: ", "Question  item 1.", SQL, "s/case-1 -t a"))
    assert "DEGRADED (target)" in found["s::case-2[a]"].find("error").text
    assert "no data yet" in found["s::case-3[a]"].find("skipped").get("message")
    assert found["gaps::case-1[a]"].find("skipped").get("type") == "pytest.xfail"
    assert db.execute("SELECT count(*) FROM runs").fetchone() == (1,)

    agent.requests.clear()
    agent.handler = echo
    assert run("--evals", "suites", "--lf").returncode == 0
    assert asked(agent) == {"case-1": 1, "case-2": 2}


def test_only_the_selected_pairs_are_asked_in_one_run_even_under_xdist(agent, run, tmp_path, db):
    targets = {"one": agent, "two": agent, "idle": {"type": "http", "url": "${UNSET_URL}"}}
    write_config(tmp_path, targets, "other.yaml")
    write_suite(tmp_path, [case(0), case(4)])
    done = run("--evals=suites", "--evals-config=other.yaml", "-n2", "-k", "case-0[one] or (case-4 and not idle)")
    assert (done.returncode, asked(agent)) == (0, {"case-0": 1, "case-4": 2})
    assert "xdist is off" in done.stdout
    assert db.execute("SELECT count(*) FROM runs").fetchone() == (1,)
    stored = runs.find(db, "latest")
    assert (stored.attempt_count, stored.plan.targets, stored.plan.subsets) == (3, ("one", "two"), ("s",))


def test_collecting_asks_nothing_and_a_printed_name_selects_its_case(agent, run, tmp_path):
    write_suite(tmp_path, [case(0), case(4, targets=["b"])])
    flags = ("--evals", "suites", "--evals-target", "a", "--evals-target", "b")
    names = run(*flags, "--collect-only", "-q").stdout.splitlines()[:4]
    assert names == ["s::case-0[a]", "s::case-0[b]", "s::case-4[b]", ""]
    assert not agent.requests and not (tmp_path / "results").exists()
    assert run(*flags, "--rootdir=..", f"../{names[2]}").returncode == 0  # as it is printed below pytest's root
    assert asked(agent) == {"case-4": 1}


@pytest.mark.parametrize(
    ("cases", "fields", "status", "text"),
    [
        ([case(0, skip="later")], {}, 1, "no attempt got a verdict"),
        ([case(0), case(4, expectation="It is polite.")], {}, 1, "for lack of a judge"),
        ([case(0)], {"gates": {"maxCostPerCase": 1}}, 1, "the cost is unknown"),
        ([case(0, targets=["b"])], {}, 2, "no case is planned for a"),
        ([{"name": "broken"}], {}, 2, "s.yaml:4: MISSING_FIELD"),
    ],
)
def test_it_does_not_pass_what_was_not_checked(agent, run, tmp_path, cases, fields, status, text):
    write_suite(tmp_path, cases, **fields)
    (tmp_path / "test_plain.py").write_text("def test_plain(): pass")
    done = run("--evals", "suites")
    assert done.returncode == status
    assert text in done.stdout


def test_a_run_that_cannot_start_is_an_error_of_each_case(run, tmp_path):
    write_config(tmp_path, {"a": {"type": "http", "url": "${UNSET_URL}"}})
    write_suite(tmp_path, 2)
    done = run("--evals", "suites")
    assert done.returncode == 1
    assert "2 errors" in done.stdout and "UNSET_URL" in done.stdout and "Traceback" not in done.stdout


def test_without_the_flag_it_imports_nothing_and_a_project_keeps_its_own_runner(run, tmp_path):
    (tmp_path / "runner.py").write_text("MINE = True")
    (tmp_path / "test_plain.py").write_text(
        "import json, pathlib, sys, runner\n"
        "def test_plain():\n"
        "    assert runner.MINE\n"
        "    pathlib.Path('modules.json').write_text(json.dumps(list(sys.modules)))"
    )
    assert run().returncode == 0
    modules = set(json.loads((tmp_path / "modules.json").read_text()))
    assert "pytest_evalrunner" in modules
    assert not modules & {"pydantic", "httpx", "structlog", "yaml"}
