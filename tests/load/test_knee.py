"""The knee and the capacity of simulated agents, whose true limits are known."""

import pytest

from runner.core.load import LoadPlan, Stage
from runner.gates import check_stage
from runner.load import queries
from runner.load.json import as_json
from runner.load.metrics import measure_all
from runner.load.report import findings
from tests.load.simulation import SPREADS, QueueingAgent
from tests.support.stored import outcome, store_run

REFUSED = {"status": "DEGRADED", "cause": "target", "reason": "rate-limit"}


def simulated(db, agent, seconds, *, rate=(), concurrency=(), arrivals="poisson", **load):
    levels = [{"rate": each} for each in rate] + [{"concurrency": each} for each in concurrency]
    stages = [Stage(number=number, seconds=seconds, **level) for number, level in enumerate(levels, 1)]
    results = []
    for stage in stages:
        for request in (
            agent.open_loop(stage.rate, seconds, arrivals) if rate else agent.closed_loop(stage.concurrency, seconds)
        ):
            times = {"finished_at": round(1000 * request.ended), "duration_ms": 1000 * (request.ended - request.sent)}
            verdict = {} if request.answered else REFUSED
            results.append(outcome(stage=stage.number, repeat=len(results) + 1, lag_ms=0, **times, **verdict))
    plan = LoadPlan(rate=rate, concurrency=concurrency, duration=seconds, stages=stages, **load)
    return store_run(db, results, mode="load", load=plan)


def reported(db, *arguments, **settings):
    run = simulated(db, *arguments, **settings)
    return as_json(db, run), " ".join(findings(db, run, measure_all(db, run)))


def achieved(report):
    return [stage["achievedRate"] for stage in report["stages"]]


@pytest.mark.parametrize("arrivals", ["poisson", "constant"])
def test_falling_behind_is_a_knee_before_answers_are_much_slower(db, arrivals):
    report, text = reported(db, QueueingAgent(25, 2), 5, rate=(10, 20, 35), arrivals=arrivals)
    assert achieved(report) == pytest.approx([10, 20, 25], rel=0.05)
    assert [stage["strain"] for stage in report["stages"]] == [[], [], ["falling behind"]]
    assert (report["knee"]["offeredRate"], report["firstStrained"]["offeredRate"]) == (20, 35)
    assert "The knee is between 20/s and 35/s: falling behind. Its capacity is about 2" in text


@pytest.mark.parametrize("queues", [True, False])
@pytest.mark.parametrize("rates", [(40, 50, 60), (40,)])
def test_the_lightest_stage_is_not_assumed_to_be_healthy(db, queues, rates):
    report, text = reported(db, QueueingAgent(25, 0.2, queues=queues), 5, rate=rates)
    assert (report["knee"], report["firstStrained"]["offeredRate"]) == (None, 40)
    assert report["capacity"]["rate"] == pytest.approx(25, rel=0.03)
    assert "falling behind already at 40/s" in text


@pytest.mark.parametrize(("users", "strained"), [((5, 40), 40), ((40, 60), 40), ((2, 5, 8), 8)])
def test_users_who_only_queue_add_no_throughput(db, users, strained):
    report, _ = reported(db, QueueingAgent(25, 0.2), 4, concurrency=users)
    assert achieved(report) == pytest.approx([min(25, 5 * each) for each in users], rel=0.03)
    assert report["firstStrained"]["concurrency"] == strained
    assert report["capacity"]["rate"] == pytest.approx(25, rel=0.03)


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize(("limit", "service"), [(2, 10), (25, 0.04), (25, 2), (200, 0.25)])
def test_the_capacity_is_found_within_a_tenth(db, limit, service, spread):
    agent, seconds = QueueingAgent(limit, service, spread, seed=1), 600 / limit
    workers = round(limit * service)
    for stages in ({"rate": (0.3 * limit, 1.5 * limit)}, {"concurrency": (workers, 4 * workers + 20)}):
        report, _ = reported(db, agent, seconds, **stages)
        low, high = report["capacity"]["interval"]
        assert report["capacity"]["rate"] == pytest.approx(limit, rel=0.1)
        assert 0.75 * limit < low < limit < high < 1.25 * limit
        assert [bool(stage["strain"]) for stage in report["stages"]] == [False, True]


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("service", [0.5, 2, 20])
def test_an_agent_that_keeps_up_has_no_knee(db, service, spread):
    for seed in range(3):
        agent = QueueingAgent(25, service, spread, seed)
        for stages in ({"rate": (2, 8, 18)}, {"concurrency": (2, 5, 10)}):
            report, text = reported(db, agent, 10, **stages)
            assert (report["firstStrained"], report["capacity"]) == (None, None), (seed, stages)
            assert "No knee" in text


def test_a_queue_that_ends_in_timeouts_still_shows_the_capacity(db):
    report, _ = reported(db, QueueingAgent(25, 0.2, timeout=5), 30, rate=(10, 40))
    assert report["capacity"]["rate"] == pytest.approx(25, rel=0.05)
    assert report["stages"][1]["correctPerSecond"] < 15


def test_a_long_stage_is_measured_from_a_sample(db, monkeypatch):
    monkeypatch.setattr(queries, "MOST_SAMPLED", 200)
    for stages in ({"rate": (40,)}, {"concurrency": (60,)}):
        report, _ = reported(db, QueueingAgent(25, 0.2, "uniform"), 30, **stages)
        assert report["capacity"]["rate"] == pytest.approx(25, rel=0.05)


def test_a_search_does_not_accept_a_rate_at_which_the_agent_falls_behind(db):
    run = simulated(db, QueueingAgent(25, 0.2), 10, rate=(16, 32), search=True)
    assert [[gate.gate for gate in check_stage(run.plan, each)] for each in measure_all(db, run)] == [[], ["keptUp"]]
