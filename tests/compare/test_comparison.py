import itertools

import pytest

from runner.compare import sides
from runner.compare.comparison import compare
from runner.core.errors import EvalError
from runner.core.outcome import Result, Trace
from runner.core.suite import Case
from runner.summary.run import summarize
from tests.support.stored import outcome, store_run
from tests.support.tau_bench import trajectories
from tests.support.verdicts import attempts


def compared(db, base, candidate, margin=0.05, **plan):
    [comparison] = compare(sides.pairs(db, store_run(db, base).id, [store_run(db, candidate, **plan).id]), margin)
    return comparison


def kinds(comparison):
    return {pair.case: kind for kind, pairs in comparison.cases.items() for pair in pairs}


def test_five_broken_and_two_fixed_of_fifty_is_inconclusive(db):
    found = compared(db, attempts("P " * 48 + "F F"), attempts("F " * 5 + "P " * 45))
    assert [len(found.cases[kind]) for kind in ("broken", "fixed")] == [5, 2]
    assert (found.estimate.difference, found.estimate.p_value) == pytest.approx((-0.06, 0.453), abs=1e-3)
    assert (found.paired, found.verdict) == (50, "inconclusive")


@pytest.mark.parametrize(
    ("base", "candidate", "verdict"),
    [
        ("P " * 5, "P " * 5, "inconclusive"),
        ("P " * 72, "P " * 72, "inconclusive"),
        ("P " * 73, "P " * 73, "equivalent"),
        ("P " * 6, "F " * 6, "worse"),
        ("F " * 6, "P " * 6, "better"),
        ("PPPP " * 8, "PPFF " * 4 + "PPPF " * 4, "worse"),
        ("P", "D", "inconclusive"),
    ],
    ids=range(7),
)
def test_the_verdict(db, base, candidate, verdict):
    assert compared(db, attempts(base), attempts(candidate)).verdict == verdict


@pytest.mark.parametrize(
    ("base", "candidate", "verdict"),
    [
        ("F " * 8 + "P " * 8, "P " * 8 + "D " * 8, "inconclusive"),
        ("P " * 120, "P " * 100 + "D " * 20, "inconclusive"),
        ("P " * 120, "P " * 100 + "J " * 20, "equivalent"),
        ("F " * 20 + "P", "P " * 20 + "D", "better"),
        ("P " * 9, "F " * 8 + "D", "worse"),
    ],
    ids=range(5),
)
def test_a_model_that_hangs_on_hard_cases_does_not_win(db, base, candidate, verdict):
    found = compared(db, attempts(base), attempts(candidate))
    assert found.verdict == verdict
    assert ("left unanswered" in found.reason) == (verdict == "inconclusive")


def test_every_case_that_is_left_out_has_its_reason(db):
    candidate = [*attempts("P D S P", first=1), Result(outcome(5), Trace(), awaits_judge=True), outcome(6)]
    edited = {4: Case(name="case-4", question="Another?", expected_intent="QUERY")}
    found = compared(db, attempts("P P P P P P"), candidate, cases=edited)
    assert (found.paired, found.unpaired) == (1, 6)
    assert kinds(found) == {
        "case-0": "removed",
        "case-2": "degraded",
        "case-3": "skipped",
        "case-4": "edited",
        "case-5": "unfinished",
        "case-6": "added",
    }


def test_cases_pair_by_name_wherever_they_stand(db):
    names = ["é", "Z", "a", "😀", "\uff5e", "a b"]
    base = [outcome(place, case=name) for place, name in enumerate(names)]
    candidate = [outcome(place, "FAIL", case=name) for place, name in enumerate(reversed(names))]
    assert [pair.case for pair in compared(db, base, candidate).cases["broken"]] == names[::-1]


def test_with_repeats_only_a_clear_change_is_broken_or_fixed(db):
    found = compared(db, attempts("PPP PPP PFF PPF"), attempts("PFF PPF PPP PPP"))
    assert kinds(found) == {"case-0": "broken", "case-1": "worsened", "case-2": "fixed", "case-3": "improved"}
    assert found.estimate.test == "permutation"


def test_an_answer_can_drift_under_the_same_status(db):
    found = compared(db, attempts("P P", digest=1), [outcome(0, digest=1), outcome(1, digest=2)])
    assert kinds(found) == {"case-1": "drifted"}


def test_score_latency_and_cost_changes(db):
    base = attempts("P P", score=3, cost=0.02, duration_ms=100)
    found = compared(db, base, attempts("P F", score=2, cost=0.01, duration_ms=300))
    expected = {"accuracy": (1, 0.5), "score": (3, 2), "cost": (0.02, 0.01)}
    assert found.changes == expected | dict.fromkeys(("meanLatencyMs", "p50Ms", "p95Ms"), (100, 300))


def test_what_differed_in_config_and_prompt(db):
    config = {"targets": {"a": {"model": "m1", "params": {"seed": 1}}, "b": {"model": "m2", "params": {"seed": 1}}}}
    prompts = {"a": {"system": "Be brief.\nUse SQL."}, "b": {"system": "Be brief.\nUse only SQL."}}
    store_run(db, attempts("P", target="a") + attempts("P", target="b"), config=config, prompts=prompts)
    [found] = compare(sides.pairs(db, "latest", []))
    assert found.settings == (("model", "m1", "m2"),)
    assert found.prompts[0].diff[-2:] == ("-Use SQL.", "+Use only SQL.")


def test_holm_spans_all_candidates(db):
    patterns = {"base": "P " * 9, "a": "F " * 6 + "P P P", "b": "P " * 9}
    store_run(db, [each for target, pattern in patterns.items() for each in attempts(pattern, target=target)])
    [alone] = compare(sides.pairs(db, "latest:base", ["latest:a"]))
    among_two, _ = compare(sides.pairs(db, "latest:base", ["latest"]))
    assert (alone.verdict, among_two.verdict) == ("worse", "inconclusive")
    assert among_two.estimate.p_value == pytest.approx(0.0625)


def test_what_cannot_be_compared_is_refused(db):
    both = store_run(db, attempts("P", target="a") + attempts("P", target="b"))
    load = store_run(db, attempts("P"), mode="load", load={"duration": 1})
    one = store_run(db, attempts("P"))
    for base, candidates, message in [
        (one.id, [], "nothing to compare"),
        (both.id, [one.id], "choose one of"),
        (one.id, [load.id], "load run"),
    ]:
        with pytest.raises(EvalError, match=message):
            sides.pairs(db, base, candidates)


@pytest.fixture(scope="module")
def tau_bench(shared):
    return [
        (each["task_id"], "PASS" if each["reward"] == 1 else "FAIL", each["trial"]) for each in trajectories(shared)
    ]


def test_tau_bench_gives_its_published_figures(db, tau_bench):
    run = store_run(db, [outcome(task, status, repeat=trial + 1) for task, status, trial in tau_bench])
    figures = summarize(db, run).entries[0].figures
    assert list(figures.pass_hat_k.values()) == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)
    low, high = figures.interval
    assert (high - low) / 2 / 1.96 == pytest.approx(0.052, abs=0.002)  # by attempts it would be 0.035


def test_no_two_trials_of_one_model_are_called_better_or_worse(db, tau_bench):
    store_run(db, [outcome(task, status, target=str(trial)) for task, status, trial in tau_bench])
    for base, candidate in itertools.combinations(range(4), 2):
        [found] = compare(sides.pairs(db, f"latest:{base}", [f"latest:{candidate}"]))
        assert 11 <= found.counts["broken"] + found.counts["fixed"] <= 19
        assert found.verdict == "inconclusive"
