"""An attempt with no verdict may have been a pass. It must neither fail the agent nor excuse it later."""

import pytest

from runner.compare import pinning, sides
from runner.core.gates import Gates
from runner.core.outcome import CASE_SKIPPED, NO_REPLY
from runner.core.suite import Suite
from runner.gates import decide
from runner.summary.run import summarize
from tests.support.stored import store_run
from tests.support.verdicts import attempts, rendered
from tests.test_gates import STOPPED, decided
from tests.test_gates_leave_nothing_out import load_status, status


@pytest.mark.parametrize(("pattern", "expected"), [("F J J J J", 2), ("F S S S S", 2), ("F F J J J", 1)])
def test_a_pass_rate_fails_the_agent_only_if_no_lost_verdict_could_save_it(db, pattern, expected):
    assert status(db, attempts(pattern), gates=Gates(min_pass_rate=0.8)) == expected
    assert load_status(db, pattern, {"min_accuracy": 0.8}) == expected


@pytest.mark.parametrize(
    ("rule", "before", "now", "expected"),
    [
        ("broken", "FPP", "FJJ", 2),
        ("broken", "FPP", "FFJ", 1),
        ("worse", "FPP " * 10, "FJJ " * 10, 2),
        ("worse", "PPP " * 10, "FJJ " * 10, 1),
        ("margin", "P " * 10, "P " + "J " * 9, 2),
        ("margin", "P " + "J " * 9, "P " * 10, 2),
        ("margin", "P " * 10, "F " * 9 + "J", 1),
        ("broken", "FJJ", "FFF", 1),
        ("broken", "FFJ", "FFF", 0),
        ("broken", "FJJ", "FPP", 0),
        ("worse", "F " + "J " * 9, "F " * 10, 2),
        ("worse", "F " + "J " * 9, "F " + "P " * 9, 0),
        ("worse", "F " + "S " * 9, "F " * 10, 2),
        ("worse", "FJJ " * 10, "FFF " * 10, 2),
        ("worse", "FJJ " * 10, "FPP " * 10, 0),
        ("broken", "JJJ " * 10, "PPF " * 10, 2),
        ("broken", "JJJ " * 10, "PPP " * 9 + "PPF", 0),
        ("broken", "PPP", "PPP " + "PPF " * 10, 0),
        ("worse", "FJJ " * 12 + "PPP " * 8, "FPP " * 12 + "FFF " * 8, 2),
        ("broken", "PPP", "FDD", 2),
        ("margin", "P " * 10, "P " * 3 + "D " * 7, 2),
    ],
    ids=range(21),
)
def test_a_baseline_with_lost_verdicts_on_either_side(db, rule, before, now, expected):
    base = store_run(db, attempts(before))
    run = store_run(db, attempts(now), baseline=base.id, baseline_rule=rule, margin=0.4)
    assert decide(db, run, summarize(db, run)).exit_code == expected
    pinning.keep(db, run, sides.of_run(db, base))  # the copy holds less than the baseline itself
    assert decide(db, run, summarize(db, run)).exit_code == expected


@pytest.mark.parametrize(
    ("rule", "before", "now", "expected"),
    [("broken", "F PPP", "FFF PPP", 1), ("broken", "FF PPP", "FFF PPP", 0), ("margin", "P P", "P " * 10, 2)],
)
def test_a_baseline_that_was_stopped(db, rule, before, now, expected):
    base = store_run(db, attempts(before), status="interrupted")
    assert status(db, attempts(now), baseline=base.id, baseline_rule=rule, margin=0.4) == expected


def test_worse_is_not_applied_to_quality_gaps_in_silence(db):
    suites = [Suite(name="s", kind="quality-gap")]
    base = store_run(db, attempts("P " * 10), suites=suites)
    assert status(db, attempts("F " * 10), suites=suites, baseline=base.id, baseline_rule="worse") == 2


@pytest.mark.parametrize(("pattern", "expected"), [("FJJp", 2), ("FDDp", 2), ("FFJf", 1)])
def test_confirming_a_case_whose_repeats_lost_their_verdicts(db, pattern, expected):
    assert status(db, attempts(pattern), confirm=1) == expected


def test_a_rescore_does_not_hold_a_missing_reply_against_the_pass_rate(db):
    results = attempts("P P F") + attempts("S " * 7, first=3, reason=NO_REPLY)
    assert [status(db, results, gates=Gates(min_pass_rate=least)) for least in (0.9, 0.95)] == [2, 1]


@pytest.mark.parametrize("gates", [Gates(max_latency_p95=0.5), Gates(max_cost_per_case=1)])
@pytest.mark.parametrize(("others", "expected"), [(2, 1), (40, 2)])
def test_two_slow_and_costly_replies_beside_reused_or_unmade_ones(db, gates, others, expected):
    slow = attempts("P P", duration_ms=9000, cost=5)
    reused = attempts("P " * others, first=2, reused=True, replayed=True, cost=0.1)
    assert status(db, slow + reused, gates=gates) == expected
    assert decided(db, slow, gates=gates, repeats=1 + others, **STOPPED).exit_code == expected


@pytest.mark.parametrize(("slow", "expected"), [(1, 2), (2, 1)])
def test_a_p95_beside_reused_replies_fails_only_if_both_its_ranks_are_slow(db, slow, expected):
    reused = attempts("P " * (20 - slow), first=slow, reused=True, replayed=True)
    assert status(db, attempts("P " * slow, duration_ms=1200) + reused, gates=Gates(max_latency_p95=1)) == expected


def statuses_against(db, base, results):
    """By the baseline itself, by its report.json, and by the run's copy of it."""
    report = db.path.with_name("report.json")
    report.write_text(rendered(db, base, "json"))
    run = store_run(db, results, baseline=base.id, gates=Gates(max_degraded=1))
    found = [decide(db, run, summarize(db, run), bases).exit_code for bases in (None, sides.find(db, str(report)))]
    pinning.keep(db, run, sides.of_run(db, base))
    return [*found, decide(db, run, summarize(db, run)).exit_code]


@pytest.mark.parametrize("first", ["PFD", "PPF"])
def test_a_lost_attempt_in_the_baseline_is_no_stricter_than_a_pass(db, first):
    steady = attempts("PPP " * 20, target="other")
    base = store_run(db, attempts(f"{first} " + "PPP " * 19) + steady)
    assert statuses_against(db, base, attempts("PPF " * 7 + "PPP " * 13) + steady) == [0, 0, 0]


@pytest.mark.parametrize(("enabled", "expected"), [("PPF", 0), ("PFF", 1)])
def test_a_case_that_had_skip_in_the_baseline_is_new(db, enabled, expected):
    base = store_run(db, attempts("PPP " * 14) + attempts("SSS " * 6, first=14, reason=CASE_SKIPPED))
    assert statuses_against(db, base, attempts("PPP " * 14 + f"{enabled} " * 6)) == [expected] * 3


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [("PPP " * 3, "PPP " * 4 + "PPF " * 16, 2), ("F P", "FFF PPP", 0), ("F PPP", "FFF PPP", 1)],
)
def test_a_stopped_baseline_is_the_same_in_every_form(db, before, now, expected):
    base = store_run(db, attempts(before), status="interrupted")
    assert statuses_against(db, base, attempts(now)) == [expected] * 3
