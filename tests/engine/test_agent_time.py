"""Our own work is never the agent's time. The stalls here are made on purpose, so no test depends on speed."""

import threading
import time

import anyio
import pytest

import runner
from runner.core import jsonio
from runner.scoring.rows import check
from runner.store import rows
from tests.support.project import case, echo, number, report, slow_echo, verdicts, write_config, write_suite
from tests.support.server import Response, Server, events

# An async check runs on the event loop, so this one holds up the reading of every other reply.
STALLING = "import time\nasync def stall(case, reply): time.sleep(1.5)"


def test_a_stall_of_ours_is_untrusted_and_never_a_failure(cli, tmp_path):
    (tmp_path / "checks.py").write_text(STALLING)
    with Server(lambda request: Response(echo(request), delay=0.5 * number(request))) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, [case(0, check="checks:stall"), case(1, maxDuration="1s")])
        done = cli("run", "--max-latency-p95", "1s", "--max-degraded", "1")
    assert (done.returncode, "held up" in done.stdout) == (2, True)
    cli("export", "latest", "--out", "run.jsonl")
    write_config(tmp_path, {"a": {"type": "replay", "file": "run.jsonl"}}, name="replay.yaml")
    for command in (["report", "latest", "--gate"], ["rescore", "latest"], ["run", "-c", "replay.yaml"]):
        assert cli(*command).returncode == 2
        assert [status for *_, status in verdicts(report(cli))] == ["PASS", "DEGRADED"]


def test_a_slow_agent_still_fails(cli, tmp_path):
    with Server(slow_echo(1)) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, [case(0, maxDuration="100ms")])
        assert cli("run").returncode == 1
    assert cli("report", "latest", "--min-pass-rate", 0).returncode == 0
    assert cli("report", "latest", "--min-pass-rate", 0, "--max-latency-p95", "100ms").returncode == 1


@pytest.mark.anyio
async def test_a_large_reply_is_parsed_compared_and_stored_off_the_loop_and_off_the_clock(tmp_path, monkeypatch):
    on_loop = {}

    def watch(module, name, delay=0):
        real = getattr(module, name)

        def watched(*arguments):
            on_loop.setdefault(name, threading.current_thread() is loop_thread)
            time.sleep(delay)
            return real(*arguments)

        monkeypatch.setattr(module, name, watched)

    loop_thread = threading.current_thread()
    watch(jsonio, "consume", delay=1.2)
    watch(check, "_compare")
    watch(rows, "encode")
    monkeypatch.chdir(tmp_path)
    with Server(lambda request: {"rows": [{"n": n} for n in range(20_000)]}) as agent:
        write_config(tmp_path, {"a": (agent, {"timeout": 1, "retries": 0})})
        write_suite(tmp_path, [{"name": "c", "question": "q", "expectedRows": [{"n": 0}]}])
        done = await runner.run_async()
    [outcome] = await anyio.to_thread.run_sync(lambda: list(done.outcomes()))
    assert (outcome.status, outcome.duration_ms < 1200) == ("FAIL", True)
    assert on_loop == {"consume": False, "_compare": False, "encode": False}


@pytest.mark.anyio
async def test_only_two_huge_replies_are_held_parsed(tmp_path, monkeypatch):
    (tmp_path / "slow_check.py").write_text("import time\ndef wait(case, reply): time.sleep(0.2)")
    consume, encode, held = jsonio.consume, rows.encode, [0]
    monkeypatch.setattr(jsonio, "consume", lambda body: held.append(held[-1] + 1) or consume(body))
    monkeypatch.setattr(rows, "encode", lambda *arguments: held.append(held[-1] - 1) or encode(*arguments))
    monkeypatch.setattr("runner.core.offload.HUGE_BYTES", 1)
    monkeypatch.chdir(tmp_path)
    with Server(lambda request: echo(request, rows=[{"n": n} for n in range(10_000)])) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, [case(n, check="slow_check:wait") for n in range(5)])
        assert (await runner.run_async()).totals.passed == 5
    assert max(held) == 2


@pytest.mark.anyio
async def test_a_large_event_is_folded_off_the_clock(tmp_path, monkeypatch):
    consume = jsonio.consume
    monkeypatch.setattr(jsonio, "consume", lambda body: time.sleep(1) or consume(body))
    monkeypatch.chdir(tmp_path)
    stream = events({"delta": "item "}, {"rows": [{"n": n} for n in range(20_000)]}, {"delta": "0."})
    with Server(lambda request: stream) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, [case(0, maxDuration="1s")])
        assert (await runner.run_async()).totals.passed == 1
