"""Seeded properties of the decision, over random results, gates and baselines."""

import json
import random
from dataclasses import replace

import pytest

from runner.api import python
from runner.compare import pinning, sides
from runner.core.gates import Gates
from runner.core.suite import Suite
from runner.gates import decide
from runner.gates.candidates import decide_candidates
from runner.store import runs
from runner.summary.run import summarize
from tests.support.stored import outcome, store_run
from tests.support.verdicts import LETTERS, attempts, rendered

CHOICES = {
    "min_pass_rate": (0.5, 0.8, 1),
    "min_coverage": (0.5, 0.9),
    "max_degraded": (0.2, 0.5, 1),
    "max_latency_p95": (0.5, 2),
    "max_cost_per_case": (0.2, 1),
}
KINDS = LETTERS | {"E": LETTERS["D"] | {"reason": "http"}}  # an error that latency leaves out


def random_gates(rng, chance):
    return Gates(**{name: rng.choice(values) for name, values in CHOICES.items() if rng.random() < chance})


def random_run(rng):
    """The results of a base, those of a candidate, and the candidate's plan."""
    kinds = ["regression", *rng.choices(["regression", "quality-gap"], k=rng.randrange(2))]
    suites = [Suite(name=f"s{n}", kind=kind, gates=random_gates(rng, 0.05)) for n, kind in enumerate(kinds)]
    places = [suite.name for suite in suites for _ in range(rng.choice((1, 3, 8)))]
    targets, repeats, confirm = rng.choice(("a", "a", "ab")), rng.choice((1, 1, 2, 3)), rng.choice((0, 0, 1, 3))

    def results(extra):
        weights = [40, rng.choice((0, 2, 10)), *rng.choices((0, 0, 0, 1, 4), k=5)]
        found = []
        for target in targets:
            for case, suite in enumerate(places):
                letters = rng.choices("PFDJSOE", weights, k=repeats)
                letters += rng.choices("PPFE", k=extra * ("F" in letters))
                for repeat, letter in enumerate(letters, 1):
                    figures = {"duration_ms": rng.choice([100] * 9 + [1000]), "cost": rng.choice((0.1, 0.1, 0.5))}
                    place = {"suite": suite, "target": target, "repeat": repeat, "confirming": repeat > repeats}
                    found.append(outcome(case, **place, **figures, **KINDS[letter]))
        return found

    plan = {
        "suites": suites,
        "confirm": confirm,
        "gates": random_gates(rng, 0.35),
        "baseline_rule": rng.choice(("broken", "broken", "worse", "margin")),
        "margin": rng.choice((0.3, 0.6)),
    }
    return results(0), results(confirm), plan


def decided(db, results, **plan):
    run = store_run(db, results, **plan)
    return run, decide(db, run, summarize(db, run))


@pytest.mark.parametrize("seed", range(4))
def test_losing_a_pass_never_clears_a_run_and_exit_0_has_a_verdict_in_every_regression_suite(db, seed):
    rng, statuses = random.Random(seed), set()
    for _ in range(30):
        base, results, plan = random_run(rng)
        plan["baseline"] = rng.choice((None, store_run(db, base).id))
        failing = False
        for _ in range(4):
            status = decided(db, results, **plan)[1].exit_code
            assert status or not failing
            if not status:
                scored = {(r.suite, r.target) for r in results if r.status in ("PASS", "FAIL") and not r.confirming}
                regression = [suite.name for suite in plan["suites"] if suite.kind == "regression"]
                assert scored >= {(suite, each.target) for suite in regression for each in results}
            failing, passes = bool(status), [n for n, each in enumerate(results) if each.status == "PASS"]
            statuses.add(status)
            for n in rng.sample(passes, min(len(passes), rng.choice((1, 1, 3)))):
                results[n] = replace(results[n], **KINDS[rng.choice("FDJE")])
    assert statuses == {0, 1, 2}


def test_the_run_its_report_the_api_and_compare_agree_even_once_the_baseline_is_gone(db, tmp_path):
    rng, statuses = random.Random(5), set()
    for _ in range(60):
        base, results, plan = random_run(rng)
        earlier = store_run(db, base, suites=plan["suites"])
        run, decision = decided(db, results, baseline=earlier.id, **plan)
        pinning.keep(db, run, pinning.bases_of(db, run))
        files = [tmp_path / "base.json", tmp_path / "run.json"]
        for path, each in zip(files, (earlier, run), strict=True):
            path.write_text(rendered(db, each, "json"))
        found = [json.loads(files[1].read_text())["exitCode"]]
        for left, right in ((earlier.id, run.id), map(str, files)):
            pairs = sides.pairs(db, left, [right])
            found.append(decide_candidates(db, pairs, plan["baseline_rule"], plan["margin"], Gates()).exit_code)
        runs.delete(db, earlier)
        assert [*found, python.read(run.id, db.path).exit_code] == [decision.exit_code] * 4
        statuses.add(decision.exit_code)
    assert statuses == {0, 1, 2}


BREAKING = {
    "min_pass_rate": 0.9,
    "min_coverage": 0.9,
    "max_degraded": 0.1,
    "max_latency_p95": 0.05,
    "max_cost_per_case": 0.05,
}


@pytest.mark.parametrize("name", Gates.model_fields)
@pytest.mark.parametrize("place", ["run", "regression", "quality-gap"])
@pytest.mark.parametrize("baseline", [False, True])
def test_a_gate_that_is_given_is_applied(db, name, place, baseline):
    results, lenient = attempts("P P F J", cost=0.1), {"min_pass_rate": 0, "max_degraded": 1}
    ref = store_run(db, results).id if baseline else None
    for given in ({}, {name: BREAKING[name]}):
        gates = Gates(**lenient | (given if place == "run" else {}))
        suite = Suite(name="s") if place == "run" else Suite(name="s", kind=place, gates=Gates(**given))
        assert bool(decided(db, results, gates=gates, suites=[suite], baseline=ref)[1].exit_code) == bool(given)
