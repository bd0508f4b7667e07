"""A gate does not hold merely because part of a cost, of the replies or of the cases was left out."""

import pytest

import runner
from runner.core.gates import Gates
from runner.core.suite import Case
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
