"""Goodput, token timings, turns and timelines, and that our own scoring is in none of them."""

import asyncio

import pytest

from runner.core.gates import Gates
from runner.load.json import as_json, charts
from tests.load.test_metrics import TIMEOUT, WRONG, stored
from tests.support.project import case, echo, slow_echo
from tests.support.server import Response, Server, events

SLOW_CHECK = "import asyncio\n\nasync def check(case, reply):\n    await asyncio.sleep(1.5)\n    return []\n"
CONVERSATION = {"name": "talk", "turns": [{"question": word, "expectedAnswerContains": [word]} for word in "ab"]}


@pytest.mark.parametrize(("gates", "goodput"), [(Gates(max_latency_p95=1), 2), (Gates(), None)])
def test_goodput_counts_what_was_right_and_in_time(db, gates, goodput):
    kinds = [{}, {}, WRONG, {"duration_ms": 1500}, {"lag_ms": 950}]
    [stage] = as_json(db, stored(db, lambda rate, n: kinds[n % 5], gates=gates))["stages"]
    assert (stage["correctPerSecond"], stage["goodput"]) == (4, goodput)


def test_a_timeline_shows_when_a_stage_went_wrong(db):
    error = TIMEOUT | {"duration_ms": 150}
    report = as_json(db, stored(db, lambda rate, n: {} if n < 100 else WRONG if n < 200 else error))
    steps = report["stages"][0]["timeline"]
    assert [step["endMs"] for step in steps] == list(range(2000, 60_001, 2000))
    figures = [(step["correctPerSecond"], step["errorsPerSecond"], step["latencyMs"]["p95"]) for step in steps]
    assert figures == [(5, 0, 100)] * 10 + [(0, 0, 100)] * 10 + [(0, 5, 150)] * 10
    assert [len(chart.series[0].points) for chart in charts(report)] == [1, 1, 1, 30, 30]


@pytest.mark.parametrize(("usage", "tokens"), [([], 5), ([{"usage": {"inputTokens": 1, "outputTokens": 9}}], 9)])
def test_a_stream_has_a_time_between_tokens_and_a_rate_of_them(load, usage, tokens):
    def stream(request):
        async def chunks():
            for text in (request.json["question"], *"...."):
                yield events({"delta": text}).chunks[0]
                await asyncio.sleep(0.2)
            for event in usage:
                yield events(event).chunks[0]

        return Response(headers={"content-type": "text/event-stream"}, chunks=chunks())

    with Server(stream) as server:
        done = load(server, "--rate 4 --duration 1")
    [stage] = done.stages
    assert stage["interTokenMs"]["p50"] == pytest.approx(800 / (tokens - 1), rel=0.3)
    assert stage["tokensPerSecond"] == pytest.approx(tokens * stage["achievedRate"], rel=0.01)
    assert "Inter-token p95  Tokens/s" in done.stdout


def test_each_turn_of_a_conversation_is_timed(load):
    def answer(request):
        return Response(echo(request), delay=0.5 if request.json["question"] == "b" else 0.05)

    with Server(answer) as server:
        done = load(server, "--concurrency 1 --duration 1", cases=[CONVERSATION])
    [stage] = done.stages
    first, second = stage["turns"]
    assert first["asked"] == second["asked"] == stage["totals"]["passed"]
    assert 45 < first["serviceMs"]["p50"] < 495 < second["serviceMs"]["p50"] < stage["latencyMs"]["p50"]
    assert "".join(request.json["question"] for request in server.requests) == "ab" * first["asked"]
    assert "the turns of conversations took" in done.stdout


@pytest.mark.parametrize("turns", [0, 2])
def test_our_own_scoring_holds_no_users_place(load, tmp_path, turns):
    (tmp_path / "slow.py").write_text(SLOW_CHECK)
    talk = {"name": "talk", "turns": [{"question": "a", "check": "slow:check"}] * turns}
    with Server(slow_echo(0.1)) as server:
        done = load(server, "--concurrency 2 --duration 1", cases=[talk if turns else case(0, check="slow:check")])
    [stage] = done.stages
    assert (server.peak_in_flight, stage["clientLimited"]) == (2, False)
    assert stage["totals"]["passed"] >= 6, "users who waited for the check would have asked once each"
    assert stage["durationMs"] < 1000 * (turns + 1.5)
