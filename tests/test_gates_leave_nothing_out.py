"""A gate does not hold merely because part of a cost, of the replies or of the cases was left out."""

from dataclasses import replace

import pytest

import runner
from runner.api import nightly
from runner.compare import pinning, sides
from runner.core.errors import EvalError
from runner.core.gates import Gates
from runner.core.load import LoadPlan, Stage
from runner.core.outcome import CASE_SKIPPED
from runner.core.run import Shard
from runner.core.suite import Case, Suite
from runner.gates import decide
from runner.summary.run import summarize
from tests.support.project import case, write_config, write_suite
from tests.support.server import Server
from tests.support.stored import store_run
from tests.support.verdicts import attempts

CHEAP = Gates(max_cost_per_case=1, max_degraded=1)


def status(db, results, **plan):
    run = store_run(db, results, **plan)
    return decide(db, run, summarize(db, run)).exit_code


@pytest.mark.parametrize(("letter", "expected"), [("P", 2), ("J", 2), ("O", 2), ("D", 0)])
def test_a_reply_of_unknown_cost_counts_with_or_without_a_verdict(db, letter, expected):
    assert status(db, attempts("P P", cost=0.1) + attempts(letter, first=2), gates=CHEAP) == expected


@pytest.mark.parametrize(("second", "expected"), [({"cost": 0.1}, 0), ({}, 2)])
def test_a_conversation_with_a_turn_of_unknown_cost(tmp_path, monkeypatch, second, expected):
    monkeypatch.chdir(tmp_path)
    with Server(lambda request: {"answer": "ok"} | (second if request.json["history"] else {"cost": 0.1})) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, [{"name": "c", "turns": [{"question": q, "expectedAnswerContains": "ok"} for q in "ab"]}])
        assert runner.run(runner.Options(gates=CHEAP)).exit_code == expected


@pytest.mark.parametrize(("usage", "expected"), [("output_tokens=5", 2), ("5", 2), ("", 2), ("5, 0", 0)])
def test_half_a_usage_object_is_an_unknown_cost(cli, tmp_path, usage, expected):
    agent = f"from runner import Reply, Usage\ndef ask(request): return Reply(answer='item 0.', usage=Usage({usage}))"
    (tmp_path / "agent.py").write_text(agent)
    write_config(tmp_path, {"a": {"type": "python", "function": "agent:ask", "price": {"input": 1, "output": 1}}})
    write_suite(tmp_path, [case(0)])
    assert cli("run", "--max-cost-per-case", 1).returncode == expected


@pytest.mark.parametrize(
    ("then", "expected"),
    [({"cost": 0.1}, 0), ({"cost": 0.1, "duration_ms": 900}, 2), ({"cost": 5}, 2), ({}, 2)],
)
def test_a_new_case_does_not_clear_a_gate_that_the_reused_replies_broke(db, then, expected):
    results = attempts("P P P", reused=True, replayed=True, **then) + attempts("P", first=3, cost=0.1)
    assert status(db, results, gates=Gates(max_cost_per_case=1, max_latency_p95=0.5)) == expected


@pytest.mark.parametrize("rule", ["worse", "margin"])
@pytest.mark.parametrize("kind", ["new", "edited", "degraded in the base"])
@pytest.mark.parametrize(("now", "expected"), [("P " * 12, 0), ("F " + "P " * 11, 0), ("F " * 12, 2)])
def test_cases_that_cannot_be_paired_are_not_ignored(db, rule, kind, now, expected):
    before = {"new": "", "edited": "P ", "degraded in the base": "D "}[kind] * 12
    base = store_run(db, attempts("P " * 40 + before))
    edits = {n: Case(name=f"case-{n}", question="Another?") for n in range(40, 52) if kind == "edited"}
    results = attempts("P " * 40 + now)
    assert status(db, results, cases=edits, baseline=base.id, baseline_rule=rule, margin=0.15) == expected


@pytest.mark.parametrize(("before", "expected"), [("Fppp", 1), ("Fpff", 0), ("F", 0)])
def test_a_case_that_was_only_flaky_in_the_baseline_can_break(db, before, expected):
    base = store_run(db, attempts(f"P {before}"), confirm=len(before) - 1)
    run = store_run(db, attempts("P Ffff"), confirm=3, baseline=base.id)
    pinning.keep(db, run, sides.of_run(db, base))
    assert decide(db, run, summarize(db, run)).exit_code == expected


@pytest.mark.parametrize(("plan", "expected"), [({}, 1), ({"repeats": 3}, 2), ({"confirm": 2}, 2)])
def test_a_stopped_run_does_not_call_a_case_broken_before_its_last_attempt(db, plan, expected):
    base = store_run(db, attempts("P P"))
    run = replace(store_run(db, attempts("P F"), status="interrupted", baseline=base.id, **plan), stop_reason="budget")
    assert decide(db, run, summarize(db, run)).exit_code == expected


@pytest.mark.parametrize("has_baseline", [True, False])
@pytest.mark.parametrize(("pattern", "expected"), [("Ff", 2), ("Ffp", 2), ("Fff", 1), ("Ffff F", 1)])
def test_a_stopped_run_fails_once_no_attempt_to_come_can_excuse_a_case(db, has_baseline, pattern, expected):
    plan = {"baseline": store_run(db, attempts("P P")).id} if has_baseline else {}
    run = replace(store_run(db, attempts(pattern), status="interrupted", confirm=3, **plan), stop_reason="budget")
    assert decide(db, run, summarize(db, run)).exit_code == expected


@pytest.mark.parametrize("pattern", ["Fpdd", "Fppd", "Fddd", "Fppp", "Ffff"])
def test_the_results_of_the_baseline_are_no_regression(db, pattern):
    plan = {"confirm": 3, "gates": Gates(max_degraded=1)}
    assert status(db, attempts(pattern), baseline=store_run(db, attempts(pattern), **plan).id, **plan) == 0


@pytest.mark.parametrize("fail_on_regression", [True, False])
def test_a_quality_gap_does_not_pass_a_run_whose_regression_cases_all_have_skip(db, fail_on_regression):
    suites = [Suite(name="s"), Suite(name="gap", kind="quality-gap")]
    results = attempts("S", reason=CASE_SKIPPED) + attempts("F", first=1, suite="gap")
    assert status(db, results, suites=suites, fail_on_regression=fail_on_regression) == 2


@pytest.mark.parametrize(("target", "expected"), [("", 0), (":b", 2)])
def test_a_run_and_its_report_agree_on_a_target_with_only_skipped_cases(cli, db, target, expected):
    base = store_run(db, attempts("P", target="a") + attempts("P", target="b"))
    store_run(db, attempts("P", target="a") + attempts("S", target="b", reason=CASE_SKIPPED))
    cli("report", "latest", "--out", "r.json")
    for name in ("latest", "r.json"):
        assert cli("compare", base.id, name + target, "--baseline-rule", "broken").returncode == expected


@pytest.mark.parametrize(
    ("last", "asked", "is_baseline"),
    [
        ("a", "a", True),
        ("x", "", False),
        ("x", "a", True),
        ("ax", "", True),
        ("a", "", False),
        ("a", "b", False),
        ("xy", "", False),
    ],
)
def test_a_night_is_not_compared_with_another_targets(db, tmp_path, monkeypatch, last, asked, is_baseline):
    monkeypatch.chdir(tmp_path)
    write_config(tmp_path, {name: {"type": "python", "function": "agent:ask"} for name in "ab"})
    night = store_run(db, [each for name in last for each in attempts("F", target=name)], labels=["nightly"])
    options = nightly.tonight(runner.Options(targets=tuple(asked)), "nightly")
    assert options.baseline == (night.id if is_baseline else None)


@pytest.mark.parametrize(("rule", "warns"), [("worse", True), ("margin", False)])
def test_a_margin_that_is_not_a_gate_gets_a_warning(cli, db, tmp_path, rule, warns):
    write_config(tmp_path, {"t": {"type": "python", "function": "os:getcwd"}})
    write_suite(tmp_path, [case(0)])
    base, run = (store_run(db, attempts("P")).id for _ in range(2))
    for command in (
        ("run", "--dry-run", "--baseline", base),
        ("report", run, "--baseline", base),
        ("compare", base, run),
    ):
        done = cli(*command, "--baseline-rule", rule, "--margin", 0.01)
        assert ("--margin is not a gate" in done.stderr) == warns


@pytest.mark.parametrize(("pattern", "expected"), [("O O", 2), ("O P", 0)])
def test_a_gap_suites_own_pass_rate_needs_a_verdict(db, pattern, expected):
    suites = [Suite(name="s"), Suite(name="gap", kind="quality-gap", gates=Gates(min_pass_rate=0.9))]
    assert status(db, attempts("P") + attempts(pattern, first=1, suite="gap"), suites=suites) == expected


@pytest.mark.parametrize("name", ["main", "latest"])
def test_a_shard_is_the_baseline_only_of_the_same_shard(db, name):
    whole = store_run(db, attempts("P P"), labels=["main"])
    part = store_run(db, attempts("F"), labels=["main"], shard=Shard(index=1, count=2, sweep="x"))
    pinned = [pinning.check(db, name, ["t"], shard=shard) for shard in (None, (2, 2), (1, 2))]
    assert pinned == [whole.id, whole.id, part.id]


def test_compare_takes_the_baseline_that_a_run_would(db):
    completed = store_run(db, attempts("P F"), labels=["main"])
    with pytest.raises(EvalError, match="no run is its own baseline"):
        pinning.pairs_to_gate(db, "main", ["latest"])
    store_run(db, attempts("P"), labels=["main"], status="cancelled")
    store_run(db, attempts("P F"))
    assert [base.run_id for base, _ in pinning.pairs_to_gate(db, "main", ["latest"])] == [completed.id]


def load_status(db, pattern, objectives, **plan):
    load = LoadPlan(concurrency=[1], duration=1, stages=[Stage(number=1, seconds=1, concurrency=1)], **objectives)
    return status(db, attempts(pattern, stage=1, lag_ms=0), mode="load", load=load, **plan)


@pytest.mark.parametrize(
    ("pattern", "objectives", "plan", "expected"),
    [
        ("D " * 29 + "P " * 71, {"max_error_rate": 0.29}, {}, 0),
        ("D " * 30 + "P " * 70, {"max_error_rate": 0.29}, {}, 1),
        ("D " * 29 + "P " * 71, {}, {"gates": Gates(max_degraded=0.29)}, 0),
        ("PPPPPPPFFF " * 3, {"min_accuracy": 0.7}, {}, 0),
        ("P F", {}, {"suites": [Suite(name="s", gates=Gates(min_pass_rate=0.5))]}, 0),
        ("P F F", {}, {"suites": [Suite(name="s", gates=Gates(min_pass_rate=0.5))]}, 1),
    ],
    ids=range(6),
)
def test_a_load_run_holds_a_gate_that_it_just_meets(db, pattern, objectives, plan, expected):
    assert load_status(db, pattern, objectives, **plan) == expected


def test_report_only_does_not_pass_a_suite_that_a_load_run_never_sent(cli, tmp_path):
    write_suite(tmp_path, 50)
    write_suite(tmp_path, 1, name="small")
    with Server(lambda request: {"answer": "no"}) as agent:
        write_config(tmp_path, {"a": agent})
        done = cli("load", "--rate", 10, "--duration", "100ms", "--arrivals", "constant", "--no-fail-on-regression")
    assert (len(agent.requests), done.returncode) == (1, 2)
