"""What a load run warns of, and what ends it early."""

import json
import signal

import pytest

from tests.support.project import case, echo, finish, report, started, stored_count, until, write_config, write_suite
from tests.support.server import Response, Server


@pytest.mark.parametrize(
    ("limits", "flags", "warning"),
    [
        ({"requestsPerMinute": 60}, "--rate 20", "will exceed requestsPerMinute: 60"),
        ({"concurrency": 2}, "--rate 20", "may exceed concurrency: 2"),
        ({"concurrency": 2, "requestsPerMinute": 1200}, "--rate 20 --max-in-flight 2", None),
    ],
)
def test_a_declared_limit_is_warned_of_and_not_kept(load, limits, flags, warning):
    with Server(echo) as server:
        done = load(server, f"{flags} --duration 0.5", limits="account", config={"limits": {"account": limits}})
    assert warning in done.stderr.partition("running")[0] if warning else "exceed" not in done.stderr
    assert server.requests[-1].at - server.requests[0].at < 8, "at 60 a minute, they would take 9 s"
    assert done.stages[0]["totals"]["passed"] == 10


@pytest.mark.parametrize("flags", ["--rate 40 --duration 60", "--rate 40,80 --duration 1"])
def test_the_error_ceiling_ends_the_run(load, flags):
    with Server(lambda request: Response("down", 500)) as server:
        done = load(server, f"{flags} --stop-at-error-rate 0.5")
    assert done.report["stopReason"] == "over 50% of requests at 40/s ended in an error"
    assert [stage["errors"] for stage in done.stages] == [{"server": len(server.requests)}]
    assert len(server.requests) < 2400
    assert "The first error was: HTTP 500: down" in done.stdout
    assert done.returncode == 2


def test_bad_credentials_end_the_run(load):
    with Server(lambda request: Response("who?", 401)) as server:
        done = load(server, "--rate 5,10 --duration 30")
    assert "the credentials were refused" in done.report["stopReason"]
    assert (len(done.stages), done.returncode) == (1, 2)
    assert len(server.requests) < 50


def test_a_key_that_the_target_echoes_stays_out_of_the_reason_for_stopping(load, tmp_path):
    key = "sk-0123456789abcdef"
    with Server(lambda request: Response(f"bad key {key}", 401)) as server:
        done = load(server, "--rate 20 --duration 30", headers={"Authorization": f"Bearer {key}"})
    assert "bad key ***" in done.report["stopReason"]
    assert key not in done.stdout + done.stderr
    for file in (*tmp_path.glob("out/*"), *tmp_path.glob("results/evals.db*")):
        assert key.encode() not in file.read_bytes()


def test_a_budget_ends_the_run_and_unjudged_replies_keep_their_timings(load):
    cases = [case(n, expectation="Names the item") for n in range(5)]
    with (
        Server(lambda request: echo(request, usage={"inputTokens": 100, "outputTokens": 0})) as server,
        Server(echo) as judge,
    ):
        judges = {"default": {"api": "openai-chat", "baseUrl": judge.url, "model": "m"}}
        done = load(server, "--rate 20,40 --duration 30 --max-tokens 1000", cases=cases, config={"judges": judges})
    [stage] = done.stages
    assert done.report["stopReason"] == "the budget of 1,000 tokens is spent"
    assert 10 <= stage["unjudged"] == len(server.requests) < 600
    assert (stage["accuracy"], judge.requests, done.returncode) == (None, [], 2)
    assert stage["achievedRate"] > 0
    assert stage["latencyMs"]["max"] > 0


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_keeps_the_stage_so_far(cli, db, tmp_path, sent):
    with Server(echo) as server:
        write_config(tmp_path, {"agent": server})
        write_suite(tmp_path, 5)
        with started(tmp_path, "load", "--rate", "20", "--duration", "100", "--label", "cut") as process:
            until(lambda: stored_count(db) >= 20)
            process.send_signal(sent)
            assert finish(process) == (130 if sent == signal.SIGINT else -sent)
    found = report(cli, "cut")
    [stage] = found["stages"]
    assert found["status"] == "interrupted"
    assert stage["totals"]["passed"] == stored_count(db)
    assert 2 < stage["achievedRate"] < 60


def test_few_open_files_lower_the_default_in_flight_and_refuse_a_higher_one(cli, tmp_path):
    resource = pytest.importorskip("resource")

    def load(*flags):
        def few():
            resource.setrlimit(resource.RLIMIT_NOFILE, (256, 450))

        return cli("load", "--rate", "10", "--duration", "0.5", "--format", "json", *flags, preexec_fn=few)

    with Server(echo) as server:
        write_config(tmp_path, {"agent": server})
        write_suite(tmp_path, 5)
        refused = load("--max-in-flight", "1000")
        assert (refused.returncode, server.requests) == (2, [])
        assert "allow at most 400 at once, or raise the hard limit" in refused.stderr
        assert json.loads(load().stdout)["load"]["maxInFlight"] == 200
