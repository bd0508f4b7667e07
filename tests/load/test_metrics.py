"""The figures and gates of a load run, from results whose times are made up and so exact."""

from random import Random

import pytest

from runner import gates as run_gates
from runner.core.gates import Gates
from runner.core.load import DROPPED, LoadPlan, Stage
from runner.core.outcome import JUDGE_MISSING
from runner.core.suite import Suite
from runner.load.knee import knee
from runner.load.metrics import measure_all
from runner.summary.run import summarize
from tests.support.stored import outcome, store_run

SECONDS = 60
WRONG = {"status": "FAIL"}
TIMEOUT = {"status": "DEGRADED", "cause": "target", "reason": "timeout", "duration_ms": 120_000}


def decide(db, run):
    return run_gates.decide(db, run, summarize(db, run))


def stored(db, how, rates=(5,), *, cases=20, load=None, **plan):
    """Constant arrivals. `how(rate, n)` gives the fields in which request n differs from a pass in 100 ms."""
    stages = [Stage(number=number, rate=rate, seconds=SECONDS) for number, rate in enumerate(rates, 1)]
    results = []
    for stage, rate in zip(stages, rates, strict=True):
        for n in range(rate * SECONDS):
            fields = {"case_id": n % cases, "duration_ms": 100, "lag_ms": 0, **how(rate, n)}
            ended = round(1000 * n / rate + fields["lag_ms"] + (fields["duration_ms"] or 0))
            results.append(outcome(stage=stage.number, repeat=len(results) + 1, finished_at=ended, **fields))
    settings = LoadPlan(rate=rates, duration=SECONDS, stages=stages, **(load or {}))
    return store_run(db, results, mode="load", load=settings, **plan)


@pytest.mark.parametrize("seed", range(5))
def test_answers_that_take_long_and_vary_are_no_backlog(db, seed):
    dice = Random(seed)
    [stage] = measure_all(db, stored(db, lambda rate, n: {"duration_ms": dice.uniform(5000, 60_000)}))
    assert stage.achieved_rate == 5


def test_a_backlog_is_found_among_answers_that_vary(db):
    dice = Random(0)
    [stage] = measure_all(db, stored(db, lambda rate, n: {"duration_ms": n * 300 + dice.uniform(5000, 30_000)}))
    assert stage.achieved_rate == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("where", ["duration_ms", "lag_ms"])
def test_a_backlog_shows_the_rate_at_which_it_was_worked_off(db, where):
    [stage] = measure_all(db, stored(db, lambda rate, n: {where: n * (500 - 200)}))
    assert (stage.achieved_rate, stage.correct_per_second) == pytest.approx((2, 2))
    assert stage.client_limited == (where == "lag_ms")


def test_timeouts_count_in_latency_and_do_not_dilute_the_correct_answers(db):
    [stage] = measure_all(db, stored(db, lambda rate, n: TIMEOUT if n % 5 == 0 else {}))
    assert (stage.correct_per_second, stage.latency.p95, stage.accuracy()) == (4, 120_000, 1)


def test_a_harder_mix_of_cases_is_no_fall_in_accuracy(db):
    calm, busy = measure_all(db, stored(db, lambda rate, n: WRONG if n >= 60 else {}, (1, 3), cases=180))
    assert (calm.accuracy(), busy.accuracy()) == pytest.approx((1, 1 / 3))
    assert busy.change == (0, 1)


def test_chance_is_seldom_taken_for_a_fall_and_a_real_one_is_found(db):
    def falls(seed, accuracy):
        dice = Random(seed)
        run = stored(db, lambda rate, n: WRONG if dice.random() > accuracy[rate] else {}, (2, 4))
        return measure_all(db, run)[1].change.fell

    assert sum(falls(seed, {2: 0.8, 4: 0.8}) for seed in range(40)) <= 2
    assert all(falls(seed, {2: 0.9, 4: 0.6}) for seed in range(10))


def test_our_own_lag_is_not_the_agents_knee(db):
    assert knee(measure_all(db, stored(db, lambda rate, n: {"lag_ms": 5000 * (rate > 1)}, (1, 2)))) is None


@pytest.mark.parametrize(("service", "limited"), [(100, True), (20_000, False)])
def test_lag_is_weighed_against_the_time_that_answers_take(db, service, limited):
    [stage] = measure_all(db, stored(db, lambda rate, n: {"lag_ms": 200, "duration_ms": service}))
    assert stage.client_limited == limited


@pytest.mark.parametrize(
    ("tenth", "settings", "gates", "exit_code"),
    [
        ({}, {}, [], 0),
        (WRONG, {}, ["noFailures"], 1),
        (WRONG, {"fail_on_regression": False}, ["noFailures"], 0),
        (WRONG, {"load": {"min_accuracy": 0.85}}, [], 0),
        (WRONG, {"load": {"min_accuracy": 0.95}}, ["minAccuracy"], 1),
        (WRONG, {"gates": Gates(min_pass_rate=0.85)}, [], 0),
        (WRONG, {"suites": [Suite(name="s", kind="quality-gap")]}, [], 0),
        (TIMEOUT, {}, ["maxDegraded"], 2),
        (TIMEOUT, {"load": {"max_error_rate": 0.1}}, [], 0),
        (TIMEOUT, {"load": {"max_error_rate": 0.05}}, ["maxErrorRate"], 1),
        ({"status": "DEGRADED", "cause": "judge"}, {"load": {"max_error_rate": 0.5}}, ["maxDegraded"], 2),
        (
            TIMEOUT | {"reason": DROPPED, "duration_ms": None},
            {"load": {"max_error_rate": 0}},
            ["maxDegraded", "clientLimited"],
            2,
        ),
        ({"status": "SKIPPED", "reason": JUDGE_MISSING}, {}, ["noSkips"], 2),
        ({"duration_ms": 3000}, {"gates": Gates(max_latency_p95=2)}, ["maxLatencyP95"], 1),
        ({"lag_ms": 3000}, {"gates": Gates(max_latency_p95=2)}, ["maxLatencyP95", "clientLimited"], 2),
    ],
)
def test_gates(db, tenth, settings, gates, exit_code):
    decision = decide(db, stored(db, lambda rate, n: tenth if n % 10 == 0 else {}, **settings))
    assert ([breach.gate for breach in decision.breaches], decision.exit_code) == (gates, exit_code)


@pytest.mark.parametrize(("capacity", "exit_code"), [(1, 0), (0, 1)])
def test_a_search_fails_only_if_no_rate_held(db, capacity, exit_code):
    run = stored(db, lambda rate, n: WRONG if rate > capacity else {}, (1, 2), load={"search": True})
    assert decide(db, run).exit_code == exit_code


@pytest.mark.parametrize("setting", Gates.model_fields)
def test_no_gate_is_ignored_by_a_load_run(db, setting):
    """A gate that is added to `Gates` fails here until it has a value that these results miss."""
    lenient = {"min_pass_rate": 0.5, "max_degraded": 0.5}
    strict = {"min_pass_rate": 1, "min_coverage": 1, "max_degraded": 0, "max_latency_p95": 0.01, "max_cost_per_case": 0}

    def exit_code(gates):
        run = stored(db, lambda rate, n: {"cost": 0.01, **{0: WRONG, 1: TIMEOUT}.get(n, {})}, gates=Gates(**gates))
        return decide(db, run).exit_code

    assert exit_code(lenient) == 0
    assert exit_code(lenient | {setting: strict[setting]}) != 0


@pytest.mark.parametrize(("costs", "exit_code"), [((0.01, 0.03), 0), ((0.01, 0.04), 1), ((0.01, None), 2)])
def test_the_cost_of_a_stage_is_its_mean_and_unknown_if_any_reply_has_none(db, costs, exit_code):
    run = stored(db, lambda rate, n: {"cost": costs[n % 2]}, gates=Gates(max_cost_per_case=0.02))
    assert decide(db, run).exit_code == exit_code
