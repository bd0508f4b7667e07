import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.core.outcome import Result, Totals, Trace
from runner.stats.percentiles import PercentileCollector
from runner.summary.run import figures, summarize
from tests.support.stored import outcome, store_run
from tests.support.verdicts import attempts


def only_entry(db, results, **plan):
    [entry] = summarize(db, store_run(db, results, **plan)).entries
    return entry.figures


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=300))
def test_percentiles_agree_with_numpy(values):
    sieve = PercentileCollector(len(values))
    for value in sorted(values):
        sieve.add(value)
    assert sieve.percentiles() == pytest.approx(numpy.percentile(values, [50, 95, 99, 100]), abs=1e-6)


def test_faults_lower_the_pass_rate_and_coverage_but_not_the_accuracy(db):
    found = only_entry(db, attempts("PP PD FS JJ"))
    assert found.totals == Totals(passed=3, failed=1, degraded=3, skipped=1)
    assert (found.pass_rate, found.coverage, found.accuracy) == (3 / 8, 4 / 8, pytest.approx(2 / 3))


def test_a_case_that_alternates_is_flaky(db):
    found = only_entry(db, attempts("PFPF"))
    assert (found.pass_hat_k[1], found.pass_hat_k[4], found.pass_at_k[4], found.flaky) == (0.5, 0, 1, 1)


def test_each_slice_has_its_own_figures(db):
    results = [
        *attempts("P F", suite="a", failure_class="dates", duration_ms=10),
        *attempts("P", first=2, suite="b", failure_class="dates", duration_ms=40),
        *attempts("F", first=3, suite="b", failure_class="maps", duration_ms=80),
    ]
    summary = summarize(db, store_run(db, results, targets=["t", "idle"], status="interrupted"))
    target, idle = summary.targets
    assert {name: (f.totals.passed, f.latency.max) for name, f in target.classes.items()} == {
        "dates": (2, 40),
        "maps": (0, 80),
    }
    assert target.figures.latency.p50 == 25
    assert figures(summary)["b", "t"]["latencyMs"] == {"p50": 60, "p95": 78, "p99": 80, "max": 80}
    assert (idle.figures.accuracy, idle.figures.latency, idle.classes["dates"].missing) == (None, None, 3)


def test_a_reply_that_awaits_its_judge_is_missing_and_no_pass(db):
    found = only_entry(db, [outcome(0), Result(outcome(1), Trace(), awaits_judge=True)], status="interrupted")
    assert (found.totals.passed, found.missing) == (1, 1)


def test_confirming_attempts_stay_out(db):
    found = only_entry(db, attempts("P Fppp"), confirm=3)
    assert (found.totals.total, found.accuracy, found.timed) == (2, 0.5, 2)


def test_latency_keeps_timeouts_and_leaves_out_replays_quick_faults_and_waiting(db):
    results = [
        outcome(0, duration_ms=100, waited_ms=5000),
        outcome(1, "DEGRADED", cause="target", reason="timeout", duration_ms=900),
        outcome(2, "DEGRADED", cause="target", reason="connection", duration_ms=1),
        outcome(3, duration_ms=2, replayed=True),
    ]
    found = only_entry(db, results)
    assert (found.timed, found.latency.p50, found.latency.max, found.waited_ms) == (2, 500, 900, 5000)


def test_the_judges_cost_stands_apart(db):
    spent = {"cost": 0.02, "input_tokens": 900, "output_tokens": 80, "judge_cost": 0.5, "judge_tokens": 7}
    found = only_entry(db, [*attempts("P F", **spent), *attempts("D", first=2), outcome(3, cost=9, replayed=True)])
    assert (found.cost, found.cost_per_case, found.cost_per_correct) == (0.04, 0.02, 0.04)
    assert (found.input_tokens, found.judge_cost, found.judge_tokens) == (1800, 1.0, 14)


def test_a_cost_that_is_known_only_in_part_is_unknown(db):
    found = only_entry(db, [outcome(0, cost=0.02, judge_tokens=5, judge_cost=0.1), outcome(1, judge_tokens=5)])
    assert (found.cost, found.cost_per_correct, found.judge_cost, found.input_tokens) == (None, None, None, None)


def test_elapsed_time_counts_neither_overlap_nor_a_pause(db):
    together = [outcome(0, finished_at=1100), outcome(1, finished_at=1120)]
    resumed = [outcome(0, finished_at=1100), outcome(1, finished_at=9_000_000)]
    assert [only_entry(db, results).elapsed_ms for results in (together, resumed)] == [120, 200]
