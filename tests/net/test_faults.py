"""Servers that misbehave, met through the real command."""

import asyncio
import json
from collections import Counter
from random import Random

import pytest

from tests.support.project import asked, echo, number, report, write_config, write_suite
from tests.support.server import RESET, Response, Server, endless, events

RETRIES = 2
BUSY = Response("<html>Slow down</html>", 429, {"content-type": "text/html", "retry-after-ms": "20"})
WRONG = {"answer": "something else"}

# Each takes the reply that would have been right, so that half of one can never be mistaken for a verdict.
FAULTS = {
    "reset": ("connection", lambda right: RESET),
    "half a body": ("connection", lambda right: Response(right, cut=True)),
    "half a stream": ("connection", lambda right: events({"delta": right["answer"]}, cut=True)),
    "endless stream": ("timeout", lambda right: endless()),
    "500": ("server", lambda right: Response(right, 500)),
    "502": ("server", lambda right: Response("<html>Bad gateway</html>", 502)),
    "503": ("server", lambda right: Response("", 503)),
    "429": (None, lambda right: BUSY),
}


def draw_troubles(dice, attempts):
    """What each attempt meets before its reply. A burst gives a stretch of neighbours the same status first."""
    troubles = [dice.choices(list(FAULTS), k=dice.choice([0, 0, 0, 1, 1, 2, 3])) for _ in range(attempts)]
    for status in ("429", "503", "500"):
        start = dice.randrange(attempts - 15)
        for each in troubles[start : start + 15]:
            each.insert(0, status)
    return troubles


def foreseen(troubles, right):
    """The status, reason and number of calls with which an attempt must end."""
    faults = 0
    for calls, trouble in enumerate(troubles, 1):
        kind = FAULTS[trouble][0]
        faults += kind is not None
        if faults > RETRIES:
            return "DEGRADED", kind, calls
    return "PASS" if right else "FAIL", None, len(troubles) + 1


@pytest.mark.parametrize("seed", [1, 2])
def test_a_seeded_fault_run_has_exactly_one_right_result_for_each_attempt(cli, db, tmp_path, seed):
    dice, cases = Random(seed), 75
    troubles = draw_troubles(dice, 2 * cases)
    right = [dice.random() < 0.8 for _ in troubles]
    calls = Counter()

    def agent(request):
        attempt = (request.json["repeat"] - 1) * cases + number(request)
        calls[attempt] += 1
        if calls[attempt] <= len(troubles[attempt]):
            return FAULTS[troubles[attempt][calls[attempt] - 1]][1](echo(request))
        return echo(request) if right[attempt] else WRONG

    with Server(agent) as server:
        body = {name: f"{{{{{name}}}}}" for name in ("question", "case", "repeat")}
        settings = {"body": body, "timeout": 3, "retries": RETRIES, "limits": {"concurrency": 64}}
        write_config(tmp_path, {"agent": (server, settings)})
        write_suite(tmp_path, cases)
        done = cli("run", "--repeats", 2, timeout=300)

    expected = [foreseen(*each) for each in zip(troubles, right, strict=True)]
    assert db.execute("SELECT status, reason, calls FROM results ORDER BY repeat, case_id").fetchall() == expected
    assert [calls[attempt] for attempt in range(2 * cases)] == [made for _, _, made in expected]
    assert {status for status, _, _ in expected} == {"PASS", "FAIL", "DEGRADED"}
    assert {trouble for each in troubles for trouble in each} == set(FAULTS)
    assert done.returncode == 1


def test_a_target_that_is_told_to_wait_a_day_is_stopped_and_the_other_finishes(cli, tmp_path):
    with Server(lambda request: Response("", 429, {"Retry-After": "86400"})) as spent, Server(echo) as healthy:
        write_config(tmp_path, {"a": spent, "b": healthy})
        write_suite(tmp_path, 40)
        done = cli("run", timeout=60)
    a, b = report(cli)["suites"]
    assert (a["totals"]["degraded"], b["totals"]["passed"], done.returncode) == (40, 40, 2)
    assert "told to wait 86,400 s" in a["outcomes"][0]["mismatches"][0]["message"]
    assert len(spent.requests) <= 8


def test_refusals_in_html_are_waited_out_and_the_wait_is_no_part_of_latency(cli, db, tmp_path):
    refusal = Response("<html>Slow down</html>", 429, {"content-type": "text/html", "Retry-After": "1"})
    with Server(lambda request: refusal if request.number <= 2 else echo(request)) as server:
        write_config(tmp_path, {"agent": server})
        write_suite(tmp_path, 1)
        done = cli("run")
    assert db.execute("SELECT status, calls FROM results").fetchall() == [("PASS", 3)]
    [suite] = report(cli)["suites"]
    assert suite["waitedMs"] == suite["outcomes"][0]["waitedMs"] >= 1990 > suite["latencyMs"]["max"]
    assert "no part of its latency" in done.stdout


def test_one_endless_stream_costs_one_timeout_and_gives_up_its_slot(cli, tmp_path):
    with Server(lambda request: endless() if request.number == 1 else events(echo(request))) as server:
        write_config(tmp_path, {"agent": (server, {"timeout": 2, "retries": 0, "limits": {"concurrency": 1}})})
        write_suite(tmp_path, 40)
        done = cli("run", "--format", "json", timeout=60)
    assert json.loads(done.stdout)["totals"] == {"total": 40, "passed": 39, "failed": 0, "degraded": 1, "skipped": 0}
    assert "no complete reply within 2 s" in done.stdout
    assert set(asked(server).values()) == {1}


@pytest.mark.parametrize("hard", [1000, 200])
def test_the_limit_on_open_files_is_raised_or_explained(cli, tmp_path, hard):
    resource = pytest.importorskip("resource")
    all_came = asyncio.Event()

    async def agent(request):
        if request.number == 300:
            all_came.set()
        await all_came.wait()
        return echo(request)

    with Server(agent) as server:
        write_config(tmp_path, {"agent": (server, {"timeout": 30, "retries": 0, "limits": {"concurrency": 300}})})
        write_suite(tmp_path, 300)
        done = cli("run", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, hard)))
    if hard > 300:
        assert (done.returncode, server.peak_in_flight) == (0, 300)
    else:
        assert (done.returncode, server.requests) == (2, [])
        assert "ulimit -Hn" in done.stderr
