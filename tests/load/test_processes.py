"""`load --processes`, with real worker processes."""

import os
import signal
from collections import Counter
from pathlib import Path

import pytest

from tests.support.project import (
    asked,
    echo,
    finish,
    report,
    slow_echo,
    started,
    stored_count,
    until,
    write_suite,
)
from tests.support.server import Response, Server

# Each worker that imports it leaves its process id. What it prints must not disturb the worker's reports.
AGENT = """
import os, pathlib
pathlib.Path(f"{os.getpid()}.pid").touch()

async def ask(ask):
    print("asked")
    return {"answer": ask["question"]}
"""


def test_processes_share_one_schedule_and_one_store(load, db):
    with Server(echo) as server:
        done = load(server, "--rate 15,40 --duration 1 --processes 3")
    assert [(stage["totals"]["total"], stage["totals"]["passed"]) for stage in done.stages] == [(15, 15), (40, 40)]
    assert Counter(asked(server).values()) == {6: 5, 5: 5}
    repeats = db.execute("SELECT count(*), max(repeat) FROM results GROUP BY case_id").fetchall()
    assert set(repeats) == {(5, 5), (6, 6)}
    assert (done.report["load"]["processes"], done.returncode) == (3, 0)


def test_processes_share_the_users_of_a_closed_loop(load):
    with Server(slow_echo(0.2)) as server:
        done = load(server, "--concurrency 1,5 --duration 1 --processes 2")
    assert server.peak_in_flight == 5
    assert sum(stage["totals"]["passed"] for stage in done.stages) == len(server.requests)


def test_processes_share_one_budget(load):
    with Server(lambda request: echo(request, usage={"inputTokens": 100, "outputTokens": 0})) as server:
        done = load(server, "--rate 10 --duration 30 --arrivals constant --max-tokens 2000 --processes 2")
    assert (done.report["stopReason"], done.returncode) == ("the budget of 2,000 tokens is spent", 2)
    assert 20 <= done.stages[0]["totals"]["total"] == len(server.requests) < 35, "each alone would allow 20"


def test_a_worker_that_is_refused_stops_the_run_and_keeps_the_key_secret(load):
    key = "sk-0123456789abcdef"
    with Server(lambda request: Response(f"bad key {key}", 401)) as server:
        done = load(server, "--rate 20 --duration 30 --processes 2", headers={"Authorization": f"Bearer {key}"})
    assert "bad key ***" in done.report["stopReason"]
    assert key not in done.stdout + done.stderr


def test_a_target_that_cannot_be_opened_is_refused_before_a_run_begins(cli, tmp_path):
    (tmp_path / "evals.yaml").write_text("targets: {agent: {type: python, function: 'absent:ask'}}")
    write_suite(tmp_path, 2)
    done = cli("load", "--rate", "5", "--duration", "1", "--processes", "2")
    assert (done.returncode, done.stderr.count("cannot import"), "running" in done.stderr) == (2, 1, False)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="it looks for the workers in /proc")
@pytest.mark.parametrize(
    ("victim", "sent", "status"),
    [("parent", signal.SIGINT, 130), ("parent", signal.SIGKILL, -signal.SIGKILL), ("worker", signal.SIGKILL, 2)],
)
def test_a_signal_ends_every_process_and_keeps_the_results(cli, db, tmp_path, victim, sent, status):
    (tmp_path / "agent.py").write_text(AGENT)
    (tmp_path / "evals.yaml").write_text("targets: {agent: {type: python, function: 'agent:ask'}}")
    write_suite(tmp_path, 5)
    with started(tmp_path, "load", "--rate", 20, "--duration", 100, "--processes", 2, "--label", "cut") as process:
        until(lambda: stored_count(db) >= 10)
        workers = {int(file.stem) for file in tmp_path.glob("*.pid")} - {process.pid}
        os.kill(process.pid if victim == "parent" else min(workers), sent)
        assert finish(process) == status
    assert len(workers) == 2
    until(lambda: not any(map(is_running, workers)))
    found = report(cli, "cut")
    assert (found["status"], found["stages"][0]["totals"]["passed"]) == ("interrupted", stored_count(db))
    assert victim == "parent" or "of 2 died" in found["stopReason"]
