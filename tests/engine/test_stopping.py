import json
import random
import resource
import signal
import sqlite3
import time
from contextlib import closing

import pytest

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


def hangs_after(cases):
    return lambda request: echo(request) if number(request) < cases else HANG


@pytest.fixture
def stuck(db, tmp_path):
    """A run of 30 cases that has stored 12 and waits on the next 8."""
    with Server(hangs_after(12)) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 30)
        with started(tmp_path, "run", "--out", "out") as process:
            agent.wait_for(20)
            until(lambda: stored_count(db) == 12)
            yield process, agent


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_keeps_what_was_done_and_resume_asks_just_the_rest(cli, tmp_path, stuck, sent):
    process, agent = stuck
    assert report(cli)["status"] == "running"
    process.send_signal(sent)
    assert finish(process) == (-9 if sent == signal.SIGKILL else 130)
    partial = report(cli)
    assert (partial["status"], partial["totals"]["passed"]) == ("interrupted", 12)
    if sent != signal.SIGKILL:
        assert json.loads((tmp_path / "out/report.json").read_text()) == partial

    agent.requests.clear()
    agent.handler = echo
    assert cli("resume", "latest").returncode == 0
    assert asked(agent) == {f"case-{n}": 1 for n in range(12, 30)}
    assert (report(cli)["status"], report(cli)["totals"]["passed"]) == ("completed", 30)


def test_an_answer_in_flight_is_kept_and_nothing_new_is_asked(cli, tmp_path):
    async def interrupt_then_answer(request):
        process.send_signal(signal.SIGINT)
        assert "stopping" in process.stderr.readline() + process.stderr.readline()
        return echo(request)

    with Server(interrupt_then_answer) as agent:
        write_config(tmp_path, {"a": (agent, {"limits": {"concurrency": 1}})})
        write_suite(tmp_path, 5)
        with started(tmp_path, "run") as process:
            assert process.wait(60) == 130
    assert len(agent.requests) == report(cli)["totals"]["passed"] == 1


def test_a_second_interrupt_stops_without_the_grace(cli, tmp_path, stuck):
    process, _ = stuck
    process.send_signal(signal.SIGINT)
    while "stopping" not in process.stderr.readline():
        pass
    process.send_signal(signal.SIGINT)
    assert finish(process) == 130
    assert not (tmp_path / "out").exists()
    assert (report(cli)["status"], report(cli)["totals"]["passed"]) == ("interrupted", 12)


def test_another_process_can_cancel_a_run_but_not_resume_or_delete_it(cli, stuck):
    process, agent = stuck
    for refused in (cli("resume", "latest"), cli("delete", "latest", "--yes")):
        assert (refused.returncode, "still running" in refused.stderr) == (2, True)
    assert cli("cancel", "latest").returncode == 0
    assert finish(process) == 130
    assert report(cli)["status"] == "cancelled"
    assert cli("cancel", "latest").returncode == 2
    agent.handler = echo
    assert cli("resume", "latest").returncode == 0


def test_resume_asks_the_runs_own_cases_and_refuses_a_change_to_what_answers(cli, tmp_path, stuck):
    process, agent = stuck
    process.kill()
    finish(process)
    agent.handler = echo
    write_suite(tmp_path, [case("new"), *(case(n, question="edited") for n in range(30))])

    write_config(tmp_path, {"a": (agent, {"params": {"model": "other"}})})
    refused = cli("resume", "latest")
    assert (refused.returncode, "targets.a.params" in refused.stderr) == (2, True)

    fixed = {
        "limits": {"concurrency": 2},
        "timeout": 9,
        "retries": 1,
        "headers": {"Authorization": "Bearer rotated-key"},
    }
    write_config(tmp_path, {"a": (agent, fixed)})
    assert cli("resume", "latest").returncode == 0
    assert [v[2:] for v in verdicts(report(cli))] == [(f"case-{n}", 1, "PASS") for n in range(30)]


def test_a_corrected_warehouse_points_to_rescore(cli, tmp_path):
    agent = {"a": {"type": "command", "command": ["echo", "SELECT 1 AS n"], "runSql": True}}
    write_config(tmp_path, agent, warehouses={"w": {"url": "sqlite:///missing.db"}})
    write_suite(tmp_path, [{"name": "one", "question": "?", "referenceSql": "SELECT 1"}])
    assert cli("run").returncode == 2
    write_config(tmp_path, agent, warehouses={"w": {"url": "sqlite://"}})
    assert "`rescore " in cli("resume", "latest", "--degraded").stderr
    assert cli("rescore", "latest").returncode == 0


def test_resume_degraded_asks_just_those(cli, tmp_path):
    def patchy(request):
        return [echo(request), {"answer": "no"}, Response("down", 500)][number(request) % 3]

    with Server(patchy) as agent:
        write_config(tmp_path, {"a": (agent, {"retries": 0})})
        write_suite(tmp_path, 9)
        cli("run")
        agent.requests.clear()
        agent.handler = echo
        assert cli("resume", "latest").returncode == 1
        assert agent.requests == []
        assert cli("resume", "latest", "--degraded").returncode == 1
    assert asked(agent) == {"case-2": 1, "case-5": 1, "case-8": 1}
    assert report(cli)["totals"] == {"total": 9, "passed": 6, "failed": 3, "degraded": 0, "skipped": 0}


@pytest.mark.parametrize("seed", range(2))
def test_signals_at_random_moments_lose_and_double_nothing(cli, db, tmp_path, seed):
    draw = random.Random(seed)
    with Server(slow_echo(0.01)) as agent:
        write_config(tmp_path, {"a": agent, "b": agent})
        write_suite(tmp_path, 600)
        for command in (["run"], *[["resume", "latest"]] * 4):
            before = set(db.execute("SELECT target, case_id, finished_at FROM results"))
            with started(tmp_path, *command) as process:
                wanted = len(agent.requests) + draw.randrange(1, 100)
                until(lambda: len(agent.requests) >= wanted or process.poll() is not None)  # noqa: B023
                time.sleep(draw.random() / 50)
                process.send_signal(draw.choice([signal.SIGINT, signal.SIGTERM, signal.SIGKILL]))
                finish(process)
            assert before <= set(db.execute("SELECT target, case_id, finished_at FROM results"))
        assert cli("resume", "latest").returncode == 0
    assert verdicts(report(cli)) == [("s", target, f"case-{n}", 1, "PASS") for target in "ab" for n in range(600)]


def test_two_runs_and_a_reader_share_a_new_database(cli, tmp_path):
    with Server(slow_echo(0.01)) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 300)
        with started(tmp_path, "run", "--label", "one") as one, started(tmp_path, "run", "--label", "two") as two:
            agent.wait_for(1)
            assert cli("report", "latest").returncode == 0
            assert (finish(one), finish(two)) == (0, 0)
    assert report(cli, "one")["totals"]["passed"] == report(cli, "two")["totals"]["passed"] == 300


def test_a_held_lock_delays_the_run_and_loses_nothing(cli, tmp_path):
    with Server(slow_echo(0.002)) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 2000)
        with started(tmp_path, "run") as process:
            agent.wait_for(1)
            with closing(sqlite3.connect(tmp_path / "results/evals.db", timeout=60)) as other:
                other.execute("BEGIN IMMEDIATE")
                stored = stored_count(other)
                time.sleep(2)
                assert len(agent.requests) - stored < 1100  # two batches, and no more, wait in memory
            assert finish(process) == 0
    assert len(agent.requests) == report(cli)["totals"]["passed"] == 2000


def test_a_full_disk_stops_the_run_cleanly_and_leaves_it_resumable(cli, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    with Server(lambda request: echo(request, steps=[{"tool": "t", "output": random.randbytes(5000).hex()}])) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 400)
        full = cli("run", preexec_fn=small_disk)
        assert full.returncode == 2
        assert "evals.db" in full.stdout + full.stderr
        assert "Traceback" not in full.stderr
        assert report(cli)["status"] == "interrupted"
        assert cli("resume", "latest").returncode == 0
    assert report(cli)["totals"]["passed"] == 400
