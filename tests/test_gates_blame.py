"""A judge that is down takes away only passes. That must neither fail the agent nor excuse it later."""

import pytest

from runner.compare import pinning, sides
from runner.core.gates import Gates
from runner.gates import decide
from runner.summary.run import summarize
from tests.support.stored import store_run
from tests.support.verdicts import attempts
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
    ],
    ids=range(15),
)
def test_a_baseline_with_lost_verdicts_on_either_side(db, rule, before, now, expected):
    base = store_run(db, attempts(before))
    run = store_run(db, attempts(now), baseline=base.id, baseline_rule=rule, margin=0.4)
    assert decide(db, run, summarize(db, run)).exit_code == expected
    pinning.keep(db, run, sides.of_run(db, base))  # the copy holds less than the baseline itself
    assert decide(db, run, summarize(db, run)).exit_code == expected
