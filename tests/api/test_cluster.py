import json
import os
import signal

import pytest
from structlog.testing import capture_logs

from runner.api.cluster.coordinator import _warn_if_idle
from tests.support.cluster import cluster
from tests.support.project import (
    asked,
    case,
    echo,
    finish,
    number,
    report,
    slow_echo,
    started,
    stored_count,
    until,
    verdicts,
    write_config,
    write_suite,
)
from tests.support.server import HANG, Response, Server

TOKEN = "a-token-that-only-workers-hold"


def wrong_on_every_seventh(request):
    return Response({"answer": "no"} if number(request) % 7 == 0 else echo(request), delay=0.02)


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("cluster"), AGENT_TOKEN=TOKEN) as running:
        yield running.address


def test_losing_a_worker_loses_and_duplicates_no_result(cli, tmp_path, db):
    with Server(wrong_on_every_seventh) as agent, cluster(tmp_path) as running:
        write_config(tmp_path, {"a": agent, "b": agent})
        write_suite(tmp_path, 200)
        assert cli("run").returncode == 1
        alone = verdicts(report(cli))

        lost_at = len(agent.requests) + 100

        def lose_a_worker(request):
            if request.number == lost_at:
                running.workers[0].kill()
            return wrong_on_every_seventh(request)

        agent.handler = lose_a_worker
        assert cli("run", "--cluster", running.address).returncode == 1
        assert running.workers[0].wait(10) == -signal.SIGKILL
    assert verdicts(report(cli)) == alone
    assert stored_count(db) == 800
    assert 800 < len(agent.requests) <= 800 + 16  # what the lost worker had in flight is asked again


def test_local_workers_share_the_work(cli, tmp_path):
    (tmp_path / "agent.py").write_text("import os\n\ndef ask(it):\n    return f\"{it['question']} {os.getpid()}\"\n")
    write_config(tmp_path, {"a": {"type": "python", "function": "agent:ask"}})
    write_suite(tmp_path, 40)
    with started(tmp_path, "run", "--workers", 2) as process:
        assert finish(process) == 0
    processes = {int(outcome["answer"].split()[-1]) for outcome in report(cli)["suites"][0]["outcomes"]}
    assert len(processes - {process.pid}) == 2


@pytest.mark.parametrize(("after", "warns"), [({"a": 4, "b": 5}, True), ({"a": 9, "b": 9}, False), ({"a": 4}, False)])
def test_workers_that_used_less_than_one_core_get_a_warning(after, warns):
    with capture_logs() as logged:
        _warn_if_idle({"a": 1, "b": 1}, after, 10)
    expected = ["--workers saved no time, since they had only 7.0 s of CPU work in 10.0 s"]
    assert [each["event"] for each in logged] == (expected if warns else [])


def test_secrets_come_from_the_workers_and_are_not_stored(cli, tmp_path, two_workers):
    with Server(lambda request: {"answer": f"{request.json['question']} {request.headers['authorization']}"}) as agent:
        write_config(tmp_path, {"a": (agent, {"headers": {"Authorization": "Bearer ${AGENT_TOKEN}"}})})
        write_suite(tmp_path, 6)
        done = cli("run", "--cluster", two_workers)
    assert done.returncode == 0, done.stderr
    assert {request.headers["authorization"] for request in agent.requests} == {f"Bearer {TOKEN}"}
    assert TOKEN not in done.stdout + done.stderr + cli("export", "latest").stdout


def test_a_variable_that_the_workers_lack_is_named_before_anything_runs(cli, tmp_path, two_workers):
    with Server(echo) as agent:
        write_config(tmp_path, {"a": (agent, {"headers": {"Authorization": "${NO_SUCH_TOKEN}"}})})
        write_suite(tmp_path, 2)
        done = cli("run", "--cluster", two_workers)
    assert (done.returncode, agent.requests) == (2, [])
    assert "NO_SUCH_TOKEN" in done.stderr and "Traceback" not in done.stderr


def test_limits_hold_across_the_workers(cli, tmp_path, two_workers):
    with Server(slow_echo(0.05)) as narrow, Server(echo) as paced:
        limits = {"one": {"concurrency": 3}, "other": {"requestsPerMinute": 600}}
        targets = {
            "a": (narrow, {"limits": "one"}),
            "b": (narrow, {"limits": "one"}),
            "c": (paced, {"limits": "other"}),
        }
        write_config(tmp_path, targets, limits=limits)
        write_suite(tmp_path, 40)
        assert cli("run", "--cluster", two_workers).returncode == 0
    assert narrow.peak_in_flight <= 3
    assert paced.requests[-1].at - paced.requests[0].at > 2.5  # 40 at ten a second, less a burst; half that if doubled


def test_a_budget_holds_across_the_workers(cli, tmp_path, two_workers):
    with Server(lambda request: echo(request, usage={"inputTokens": 90, "outputTokens": 10})) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 200)
        assert cli("run", "--cluster", two_workers, "--max-tokens", 2000).returncode == 2
    assert 20 <= len(agent.requests) <= 20 + 8
    assert report(cli)["totals"]["passed"] == len(agent.requests)


def test_cancel_and_resume(cli, tmp_path, db, two_workers):
    with Server(lambda request: echo(request) if number(request) < 12 else HANG) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 30)
        with started(tmp_path, "run", "--cluster", two_workers) as process:
            until(lambda: len(agent.requests) >= 16 and stored_count(db) >= 10)
            assert cli("cancel", "latest").returncode == 0
            assert finish(process) == 130
        kept = {name for _, _, name, _, status in verdicts(report(cli)) if status == "PASS"}
        assert report(cli)["status"] == "cancelled"

        agent.requests.clear()
        agent.handler = echo
        assert cli("resume", "latest", "--cluster", two_workers).returncode == 0
    assert asked(agent) == {case(n)["name"]: 1 for n in range(30) if case(n)["name"] not in kept}
    assert report(cli)["totals"]["passed"] == 30


def test_losing_the_scheduler_leaves_the_run_resumable(cli, tmp_path, db):
    with Server(slow_echo(0.05)) as agent, cluster(tmp_path, workers=1) as running:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 400)
        with started(tmp_path, "run", "--cluster", running.address, "--format", "json") as process:
            until(lambda: stored_count(db) > 10)
            running.scheduler.kill()
            out, err = process.communicate(timeout=120)
        assert (process.returncode, json.loads(out)["totals"]["degraded"]) == (2, 0)
        assert "Traceback" not in err
        agent.handler = echo
        assert cli("resume", "latest").returncode == 0
    assert report(cli)["totals"]["passed"] == 400


def test_ctrl_c_on_a_terminal_lets_local_workers_finish_what_is_in_flight(cli, tmp_path):
    async def interrupt_then_answer(request):
        os.killpg(process.pid, signal.SIGINT)
        while "stopping" not in process.stderr.readline():
            pass
        return echo(request)

    with Server(interrupt_then_answer) as agent:
        write_config(tmp_path, {"a": (agent, {"limits": {"concurrency": 1}})})
        write_suite(tmp_path, 5)
        with started(tmp_path, "run", "--workers", 1, start_new_session=True) as process:
            assert process.wait(90) == 130
            assert "Traceback" not in process.stderr.read()
    assert len(agent.requests) == report(cli)["totals"]["passed"] == 1


def test_a_misspelt_address_is_one_line(cli, tmp_path):
    write_config(tmp_path, {"a": {"type": "demo"}})
    write_suite(tmp_path, 1)
    done = cli("run", "--cluster", "tcp://127.0.0.1:port")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
