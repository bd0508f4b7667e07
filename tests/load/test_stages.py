"""Load runs through the real command. Bounds on timings leave room for a busy machine."""

import asyncio
import json
from itertools import count
from xml.etree import ElementTree

import pytest

from tests.support.project import asked, case, echo, number, slow_echo
from tests.support.providers import provider, reply
from tests.support.server import HANG, RESET, Response, Server, events


def strained_agent(workers, seconds):
    """It has so many workers. Whatever has queued for long gets a hasty, wrong answer."""
    pool = asyncio.Semaphore(workers)

    async def answer(request):
        loop = asyncio.get_running_loop()
        arrived = loop.time()
        async with pool:
            hasty = loop.time() - arrived > 4 * seconds
            await asyncio.sleep(seconds)
        return {"answer": "no idea"} if hasty else echo(request)

    return answer


def test_the_knee_of_an_agent_that_turns_slow_and_wrong_when_busy(load):
    with Server(strained_agent(workers=8, seconds=0.25)) as server:  # 32 a second
        done = load(server, "--rate 5,10,96 --duration 2 --arrivals constant --min-accuracy 0.9")
    calm, steady, busy = done.stages
    assert done.report["knee"]["offeredRate"] == 10
    assert (calm["accuracy"], steady["accuracy"], steady["strain"]) == (1, 1, [])
    assert busy["strain"] == ["slower", "less accurate"]
    assert busy["accuracyChange"]["fell"]
    assert busy["accuracyInterval"][0] < busy["accuracy"] < busy["accuracyInterval"][1] < 0.9
    assert busy["correctPerSecond"] < busy["achievedRate"] < 36
    assert "The knee is between 10/s and 96/s: slower and less accurate." in done.stdout
    assert "Most often wrong: s/case-" in done.stdout
    assert done.returncode == 1
    assert len(server.requests) == 10 + 20 + 192


def test_coordinated_omission(load):
    with Server(slow_echo(0.2)) as server:
        done = load(server, "--rate 10 --duration 10 --max-in-flight 1 --arrivals constant")
    [stage] = done.stages
    assert (stage["totals"]["passed"], server.peak_in_flight) == (100, 1)
    assert 195 <= stage["serviceMs"]["p50"] < 1000
    assert stage["latencyMs"]["p99"] > 9500
    assert stage["offeredRate"] == 10
    assert stage["achievedRate"] < 5.1
    assert stage["clientLimited"]
    assert "the client was the limit: --max-in-flight 1 held requests back" in done.stdout


def test_a_stalled_client_does_not_blame_the_agent(load, tmp_path):
    """An async check that never yields holds up the loop, and with it the reading of replies."""
    (tmp_path / "hog.py").write_text(
        "import time\n\nasync def check(case, reply):\n    time.sleep(0.3)\n    return []\n"
    )
    with Server(echo) as server:
        done = load(server, "--rate 10 --duration 1 --max-latency-p95 100ms", cases=[case(0, check="hog:check")])
    [stage] = done.stages
    assert stage["totals"]["passed"] == 10
    assert min(stage["stallMs"], stage["serviceMs"]["p95"]) > 100
    assert "the client was the limit: this machine" in done.stdout
    assert done.returncode == 2


def test_a_request_is_dropped_only_after_waiting_the_whole_timeout(load, db):
    with Server(slow_echo(0.25)) as server:
        done = load(server, "--rate 20 --duration 1 --max-in-flight 1 --max-latency-p95 60", timeout=2)
    [stage] = done.stages
    assert stage["totals"]["total"] == 20
    assert stage["errors"] == {"dropped": 20 - len(server.requests)}
    assert db.execute("SELECT min(lag_ms) FROM results WHERE reason = 'dropped'").fetchone()[0] >= 2000
    assert done.returncode == 2, "the agent never met this load, so it has neither passed nor failed"


def test_nothing_is_retried_or_held_back_and_timeouts_stay_in_the_figures(load):
    trouble = [Response("busy", 429, {"Retry-After": "86400"}), Response("", 503), RESET, HANG]
    with Server(lambda request: trouble[n] if (n := number(request)) < 4 else echo(request)) as server:
        done = load(server, "--rate 30 --duration 1", timeout=2)
    [stage] = done.stages
    assert set(asked(server).values()) == {3}
    assert stage["errors"] == {"rate-limit": 3, "server": 3, "connection": 3, "timeout": 3}
    assert (stage["accuracy"], stage["passRate"]) == (1, 0.6)
    assert stage["latencyMs"]["p95"] >= 1990
    assert done.returncode == 2


def test_fixed_concurrency_after_a_warm_up_that_is_not_counted(load, db):
    with Server(
        lambda request: Response({"answer": "cold"} if request.number == 1 else echo(request), delay=0.2)
    ) as server:
        done = load(server, "--concurrency 1,6 --duration 1 --warm-up 0.3")
    assert [(stage["concurrency"], stage["offeredRate"], stage["accuracy"]) for stage in done.stages] == [
        (1, None, 1),
        (6, None, 1),
    ]
    assert server.peak_in_flight == 6
    assert done.stages[1]["achievedRate"] <= 6 / 0.195
    [warming] = db.execute("SELECT count(*) FROM results WHERE stage = 0").fetchone()
    assert warming + sum(stage["totals"]["total"] for stage in done.stages) == len(server.requests)
    assert done.returncode == 0


def test_a_seed_fixes_the_order_of_cases(load):
    def order(seed):
        with Server(echo) as server:
            load(server, f"--rate 100 --duration 0.1 --max-in-flight 1 --seed {seed}")
        return [number(request) for request in server.requests]

    first = order(1)
    assert sorted(first) == list(range(10))
    assert first == order(1) != order(2)


def test_a_stream_has_a_time_to_its_first_token(load):
    def stream(request):
        async def chunks():
            yield events({"delta": request.json["question"]}).chunks[0]
            await asyncio.sleep(0.5)

        return Response(headers={"content-type": "text/event-stream"}, chunks=chunks())

    with Server(stream) as server:
        done = load(server, "--rate 10 --duration 1")
    [stage] = done.stages
    assert 0 < stage["firstTokenMs"]["p50"] < stage["serviceMs"]["p50"] < stage["latencyMs"]["max"]
    assert "First token p95" in done.stdout


def test_judging_waits_until_the_stage_is_over(load):
    def grade(request):
        behaviour = {"id": 1, "satisfied": True, "step": 1, "quote": "item"}
        return reply({"rationale": "It does.", "behaviors": [behaviour], "score": 3})

    serial = count()
    cases = [case(n, expectation="Names the item") for n in range(5)]
    with (
        Server(lambda request: {"answer": f"{request.json['question']} {next(serial)}"}) as agent,
        Server(provider(grade)) as judge,
    ):
        judges = {"default": {"api": "openai-chat", "baseUrl": f"{judge.url}/v1", "model": "m"}}
        done = load(agent, "--rate 5,10 --duration 1", cases=cases, config={"judges": judges})
    calls = [(request.at, who) for who, server in (("a", agent), ("j", judge)) for request in server.requests]
    assert "".join(who for _, who in sorted(calls)) == "a" * 5 + "j" * 5 + "a" * 10 + "j" * 10
    assert [stage["totals"]["passed"] for stage in done.stages] == [5, 10]


def test_a_search_finds_the_highest_rate_that_holds(load):
    stage = []

    def forgetful(request):
        """Every stage begins with the same case, and only its first 12 answers are right."""
        if number(request) == first:
            stage.clear()
        stage.append(request)
        return echo(request) if len(stage) <= 12 else {"answer": "no idea"}

    with Server(echo) as probe:
        load(probe, "--rate 1 --duration 0.01", cases=40)
    first = number(probe.requests[0])
    with Server(forgetful) as server:
        done = load(server, "--search --rate 4 --duration 1 --arrivals constant", cases=40)
    held = {stage["offeredRate"]: stage["held"] for stage in done.stages}
    late = {stage["offeredRate"] for stage in done.stages if stage["clientLimited"]}  # only on a busy machine
    assert held == {rate: round(rate) <= 12 and rate not in late for rate in held}
    if not late:
        assert (list(held), done.returncode) == ([4, 8, 16, 12, 14, 13], 0)
        assert done.report["highestHeld"]["offeredRate"] == 12
        assert "The highest rate that held is 12/s." in done.stdout


def test_a_load_run_is_stored_and_reported_like_any_other(load, cli, tmp_path):
    with Server(lambda request: echo(request) if number(request) else {"answer": "<b>no</b>"}) as server:
        done = load(server, "--rate 10/s --rate 20 --duration 1s --label peak")
    run = done.report["runId"]
    assert done.returncode == 1
    assert run in cli("runs").stdout
    assert json.loads(cli("report", "peak", "--format", "json").stdout) == done.report
    assert cli("report", run).stdout == done.stdout
    assert [cli("report", run, *flags).returncode for flags in ([], ["--gate"], ["--min-pass-rate", 0.5])] == [0, 1, 0]
    assert cli("report", run, "--format", "svg").stdout == (tmp_path / "out" / "chart.svg").read_text()
    assert "Answers a second" in cli("report", run, "--format", "html").stdout
    assert "Answers a second" in "".join(ElementTree.parse(tmp_path / "out" / "chart.svg").getroot().itertext())
    assert ElementTree.parse(tmp_path / "out" / "junit.xml").getroot().get("failures") == "2"
    assert "| 20/s |" in (tmp_path / "out" / "summary.md").read_text()
    assert "case-0" in cli("bundle", run).stdout
    for command in (["report", "latest"], ["resume", run], ["rescore", run]):
        assert cli(*command).returncode == 2


def test_a_cost_gate_in_the_config_applies_to_a_load_run(load):
    with Server(echo) as server:
        done = load(server, "--rate 10 --duration 0.3s", config={"gates": {"maxCostPerCase": 0.01}})
    assert done.returncode == 2
    assert [gate["gate"] for gate in done.report["failedGates"]] == ["maxCostPerCase"]
    assert not done.stages[0]["held"]


def test_the_demo(cli):
    cli("init")
    done = cli("load", "--kind", "regression", "--rate", "10,30", "--duration", "1", "--format", "json")
    assert [stage["totals"]["passed"] for stage in json.loads(done.stdout)["stages"]] == [10, 30]
    assert done.returncode == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--duration 1", "give either --rate"),
        ("--duration 1 --rate 5 --concurrency 2", "give either --rate"),
        ("--duration 1 --rate 5,fast", "--rate: "),
        ("--duration 1 --rate 0", "--rate: "),
        ("--duration soon --rate 5", "is not a duration"),
        ("--duration 1 --rate 5 --min-accuracy 90", "--min-accuracy: "),
        ("--duration 1 --rate 9,5 --search", "--search takes"),
    ],
)
def test_a_mistake_in_the_flags_sends_nothing(load, flags, message):
    with Server(echo) as server:
        done = load(server, flags)
    assert (done.returncode, server.requests) == (2, [])
    assert message in done.stderr
