from dataclasses import replace

import pytest

from runner.core.gates import Gates
from runner.core.suite import Suite
from runner.gates import decide
from runner.summary.run import summarize
from tests.support.stored import store_run
from tests.support.verdicts import attempts

GAP = [Suite(name="s", kind="quality-gap")]
REPORT_ONLY = {"fail_on_regression": False}
STOPPED = {"status": "interrupted", "stop_reason": "budget"}


def decided(db, results, stop_reason=None, **plan):
    run = replace(store_run(db, results, **plan), stop_reason=stop_reason)
    return decide(db, run, summarize(db, run))


def gates(**values):
    return {"gates": Gates(**values)}


@pytest.mark.parametrize(
    ("pattern", "plan", "exit_code", "failed"),
    [
        ("P P", {}, 0, []),
        ("P F", {}, 1, ["noFailures"]),
        ("P D", {}, 2, ["maxDegraded"]),
        ("P J", {}, 2, ["maxDegraded"]),
        ("F D", {}, 1, ["noFailures", "maxDegraded"]),
        ("P S", {}, 2, ["noSkips"]),
        ("P O", {}, 0, []),
        ("O O", {}, 2, ["nothingScored"]),
        ("D D", gates(max_degraded=1), 2, ["nothingScored"]),
        ("P P P D", gates(max_degraded=0.25), 0, []),
        ("P P D D", gates(max_degraded=0.25), 2, ["maxDegraded"]),
        ("P P P F", gates(min_pass_rate=0.75), 0, []),
        ("P P F F", gates(min_pass_rate=0.75), 1, ["minPassRate"]),
        ("P P P F O", gates(min_pass_rate=0.75), 0, []),
        ("P P D D", gates(min_pass_rate=0.75, max_degraded=0.5), 2, ["minPassRate"]),
        ("P O", gates(min_coverage=0.5), 0, []),
        ("P O O", gates(min_coverage=0.5), 2, ["minCoverage"]),
        ("P", gates(max_latency_p95=0.1), 0, []),
        ("P F", gates(max_latency_p95="99ms"), 1, ["maxLatencyP95", "noFailures"]),
        ("P", gates(max_cost_per_case=1), 2, ["maxCostPerCase"]),
        ("F S", {"suites": GAP, **gates(min_pass_rate=1, min_coverage=1, max_latency_p95=0.001)}, 0, []),
        ("F D", {"suites": GAP}, 2, ["maxDegraded"]),
        ("F D", REPORT_ONLY, 0, ["noFailures", "maxDegraded"]),
        ("D D", REPORT_ONLY, 2, ["nothingScored", "maxDegraded"]),
        ("PP P", {}, 2, ["unfinished"]),
        ("PP P", {"status": "interrupted"}, 130, ["unfinished"]),
        ("PP F", {"status": "cancelled", **REPORT_ONLY}, 130, ["noFailures", "unfinished"]),
        ("PP P", {"status": "interrupted", "stop_reason": "budget"}, 2, ["unfinished"]),
        ("PP F", {"status": "interrupted", "stop_reason": "budget"}, 1, ["noFailures", "unfinished"]),
        ("PP F", {"status": "interrupted", "stop_reason": "budget", **REPORT_ONLY}, 2, ["noFailures", "unfinished"]),
        ("P F", {**STOPPED, "confirm": 3}, 2, ["unfinished", "noFailures"]),
        ("PP F", {**STOPPED, **gates(min_pass_rate=0.75)}, 2, ["unfinished", "minPassRate"]),
        ("PP F", {**STOPPED, **gates(min_pass_rate=0.76)}, 1, ["minPassRate", "unfinished"]),
        ("P Fppf", {"confirm": 3}, 0, []),
        ("P Fpff", {"confirm": 3}, 1, ["noFailures"]),
        ("P Fpf", {"confirm": 2}, 1, ["noFailures"]),
        ("P Fpdd", {"confirm": 3}, 1, ["noFailures"]),
        ("P Fppf", {"confirm": 3, **gates(min_pass_rate=1)}, 1, ["minPassRate"]),
        ("FFFFFp", {"confirm": 1}, 1, ["noFailures"]),
        ("PPPPFf", {"confirm": 1}, 0, []),
        ("Fp", {"confirm": 1}, 0, []),
        ("PFpf", {"confirm": 2}, 1, ["noFailures"]),
    ],
)
def test_the_exit_status(db, pattern, plan, exit_code, failed):
    decision = decided(db, attempts(pattern), **plan)
    assert (decision.exit_code, [breach.gate for breach in decision.breaches]) == (exit_code, failed)


@pytest.mark.parametrize(("most", "exit_code"), [(0.1, 0), (0.09, 1)])
def test_the_cost_gate(db, most, exit_code):
    assert decided(db, attempts("P P P", cost=0.1), **gates(max_cost_per_case=most)).exit_code == exit_code


def test_replayed_attempts_cannot_hold_a_latency_gate(db):
    assert decided(db, attempts("P", replayed=True), **gates(max_latency_p95=9)).exit_code == 2


def test_a_suites_own_gates_win_for_that_suite(db):
    suites = [Suite(name="lenient", gates=Gates(min_pass_rate=0.5)), Suite(name="strict")]
    results = attempts("P F", suite="lenient") + attempts("P F", first=2, suite="strict")
    [breach] = decided(db, results, suites=suites, **gates(min_pass_rate=0.9)).breaches
    assert (breach.suite, breach.message) == ("strict", "1 of 2 passed (50.0%), and at least 90.0% must")


def test_a_target_that_is_down_breaches_one_gate_for_all_its_suites(db):
    results = attempts("P") + attempts("D D", first=1, suite="a") + attempts("D", first=3, suite="b")
    [breach] = decided(db, results).breaches
    assert (breach.target, breach.message) == ("t", "3 of 4 attempts DEGRADED, and none may be")


@pytest.mark.parametrize("plan", [{}, REPORT_ONLY])
@pytest.mark.parametrize("unscored", ["D D D", "O O O"])
def test_every_regression_suite_needs_a_verdict(db, unscored, plan):
    results = attempts("P " * 60) + attempts(unscored, first=60, suite="small")
    decision = decided(db, results, **gates(max_degraded=0.05), **plan)
    assert decision.exit_code == 2
    assert [(breach.gate, breach.suite) for breach in decision.breaches] == [("nothingScored", "small")]


def test_confirming_never_raises_a_pass_rate(db):
    decision = decided(db, attempts("P " * 80 + "Fppp " * 20), confirm=3, **gates(min_pass_rate=0.95))
    assert (decision.exit_code, decision.breaches[0].message[:16]) == (1, "80 of 100 passed")


@pytest.mark.parametrize(("error_ms", "exit_code"), [(5, 0), (5000, 2)])
def test_slow_errors_cannot_make_an_agent_look_quick(db, error_ms, exit_code):
    results = attempts("P " * 18) + attempts("D D", first=18, reason="http", duration_ms=error_ms)
    assert decided(db, results, **gates(max_latency_p95=1, max_degraded=0.1)).exit_code == exit_code


def test_a_gap_suite_is_held_to_the_gates_that_it_sets_itself(db):
    suites = [Suite(name="s", kind="quality-gap", gates=Gates(min_pass_rate=0.5))]
    assert [decided(db, attempts(each), suites=suites).exit_code for each in ("P F", "P F F")] == [0, 1]


def test_a_flag_that_a_suite_overrides_is_pointed_out(db):
    suites, flags = [Suite(name="s", gates=Gates(min_pass_rate=0.5))], Gates(min_pass_rate=0.9)
    [note] = decided(db, attempts("P F"), suites=suites, gates=flags, gate_flags=flags).notes
    assert note == "s sets its own minPassRate of 0.5, which wins over the flag's 0.9"


def test_confirm_tells_flaky_from_broken(db):
    decision = decided(db, attempts("Fppp Ffff"), confirm=3)
    assert decision.breaches[0].message == "1 case failed: case-1"
    assert decision.notes == (
        "s on t: 1 flaky case failed, but passed on the whole with 3 confirming attempts: case-0",
    )


def test_a_gap_case_that_passes_reliably_is_pointed_out(db):
    [note] = decided(db, attempts("PPF PPP PPD"), suites=GAP).notes
    assert note == "s on t: 1 quality-gap case passed all 3 repeats; promote to a regression suite: case-1"
    [note] = decided(db, attempts("P F"), suites=GAP).notes
    assert "--repeats 3" in note
