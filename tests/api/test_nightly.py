import json
import os

from tests.support.project import asked, echo, number, report, write_config, write_suite
from tests.support.server import Server

ONE_AT_A_TIME = {"limits": {"concurrency": 1}}  # so that a spent budget leaves work undone


def wrong_on(*numbers):
    return lambda request: {"answer": "no idea"} if number(request) in numbers else echo(request)


def test_each_night_is_held_to_the_one_before(cli, tmp_path):
    with Server(wrong_on(1)) as agent:
        write_config(tmp_path, {"a": agent, "b": agent}, defaultTargets=["a"])
        write_suite(tmp_path, 5)
        first = cli("nightly", "--out", "first")
        assert (first.returncode, report(cli)["totals"]["total"]) == (1, 10)
        assert "no earlier night" in first.stderr
        assert "case-1" in (tmp_path / "first/failures.md").read_text()
        assert cli("nightly").returncode == 0

        agent.handler = wrong_on(1, 3)
        cli("run")  # no part of the series
        assert cli("nightly", "--out", "third").returncode == 1
    comparison = (tmp_path / "third/comparison.md").read_text()
    assert "case-3" in comparison and "case-1" not in comparison
    assert json.loads((tmp_path / "third/report.json").read_text())["totals"]["failed"] == 4


def test_an_agent_that_fades_night_by_night_fails_each_night(cli, tmp_path):
    def right_on(repeats):
        return lambda request: echo(request) if asked(agent)[request.json["case"]] % 3 < repeats else {"answer": "no"}

    with Server(echo) as agent:
        write_config(tmp_path, {"a": (agent, ONE_AT_A_TIME)})
        write_suite(tmp_path, 20)
        nights = []
        for repeats in (3, 2, 0):
            agent.handler = right_on(repeats)
            night = cli("nightly", "--repeats", 3, "--format", "json")
            nights.append((json.loads(night.stdout)["totals"]["passed"], night.returncode))
    assert nights == [(60, 0), (40, 1), (0, 1)]


def test_the_first_night_keeps_the_gates_of_the_config(cli, tmp_path):
    with Server(wrong_on(1)) as agent:
        write_config(tmp_path, {"a": agent}, gates={"minPassRate": 0.9})
        write_suite(tmp_path, 5)
        assert cli("nightly").returncode == 1


def test_a_target_that_was_never_set_up_is_left_out_and_one_that_lost_its_secret_is_an_error(cli, tmp_path):
    with Server(echo) as agent:
        write_config(tmp_path, {"a": agent, "b": {"type": "http", "url": "${B_URL}"}})
        write_suite(tmp_path, 2)
        without = cli("nightly")
        assert (without.returncode, report(cli)["totals"]["total"]) == (0, 2)
        assert "left out" in without.stderr and "B_URL" in without.stderr
        assert cli("nightly", env=os.environ | {"B_URL": agent.url}).returncode == 0
        assert report(cli)["totals"]["total"] == 4
        lost = cli("nightly")
    assert lost.returncode == 2 and "B_URL" in lost.stderr


def test_a_resumed_night_writes_the_comparison_and_the_bundle(cli, tmp_path):
    with Server(echo) as agent:
        write_config(tmp_path, {"a": (agent, ONE_AT_A_TIME)})
        write_suite(tmp_path, 20)
        cli("nightly")
        agent.handler = wrong_on(3)
        assert cli("nightly", "--max-time", "1ms").returncode == 2
        assert cli("resume", "latest", "--max-time", "1h", "--out", "resumed").returncode == 1
    assert "case-3" in (tmp_path / "resumed/comparison.md").read_text()
    assert "case-3" in (tmp_path / "resumed/failures.md").read_text()

    cli("rescore", "latest", "--out", "rescored")
    assert {path.name for path in (tmp_path / "rescored").iterdir()} == {
        "report.json",
        "report.html",
        "junit.xml",
        "summary.md",
    }


def test_a_night_whose_baseline_was_deleted_is_still_held_to_it(cli, tmp_path):
    with Server(echo) as agent:
        write_config(tmp_path, {"a": (agent, ONE_AT_A_TIME)})
        write_suite(tmp_path, 20)
        cli("nightly")
        before = report(cli)["runId"]
        assert cli("nightly", "--max-time", "1ms").returncode == 2
        assert cli("delete", before, "--yes").returncode == 0
        resumed = cli("resume", "latest", "--max-time", "1h", "--out", "resumed")
    assert resumed.returncode == 0 and "20/20 passed" in resumed.stdout and before in resumed.stdout
    assert "no comparison" in (tmp_path / "resumed/comparison.md").read_text()
