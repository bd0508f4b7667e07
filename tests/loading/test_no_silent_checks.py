"""No check is silently weaker than it reads.

Each field has a case in which it alone decides the verdict on one reply. Whatever then happens to the field, be it a
typo or an empty value, either the verdict stays or somebody is told.
"""

import json
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import anyio
import pytest

from runner.core.config import WarehouseConfig
from runner.core.reply import Reply, Step
from runner.core.suite import Case
from runner.scoring.scorer import Scorer
from runner.warehouse import Warehouses

CONFIG = "targets: {agent: {type: demo}}\nnoJudge: true\nwarehouses: {w: {url: 'sqlite:///w.db'}}"
A, B = {"year": 2030, "revenue": 5}, {"year": 2031, "revenue": 5}
REPLY = Reply(
    answer="Sorry, revenue was flat.",
    rows=[B, A],
    sql="SELECT year, revenue FROM sales",
    chart="line",
    steps=(Step("run_sql"), Step("search")),
)
RENAMED = {"expectedRows": [{"year": 2031, "turnover": 5}, {"year": 2030, "turnover": 5}]}

# The field's value, the rest of its case, and whether that value holds a name that can be checked for a typo.
DECIDING = {
    "expectedIntent": ("REFUSED", {}, True),
    "expectedRefusalContains": ("cannot", {}, False),
    "expectedInsightContains": (["rose"], {}, False),
    "expectedAnswerContains": (["rose"], {}, False),
    "expectedAnswerMatches": ([r"\d"], {}, False),
    "forbiddenAnswerContains": (["sorry"], {}, False),
    "expectedRows": ([A, B], {}, False),
    "referenceSql": ("SELECT 7", {}, True),
    "orderMatters": (False, {"expectedRows": [A, B]}, False),
    "tolerance": ({"absolute": 1}, {"expectedRows": [A, B]}, True),
    "matchColumns": ("values", RENAMED, True),
    "orderBy": (["revenue"], {"expectedRows": [A, B]}, True),
    "exactColumns": (["year"], {"expectedRows": [A, B], "tolerance": {"absolute": 1}}, True),
    "columnAliases": ({"turnover": ["revenue"]}, RENAMED, True),
    "ignoreDuplicates": (True, {"expectedRows": [B, B, A]}, False),
    "extraColumns": ("fail", {"expectedRows": [{"revenue": 5}] * 2}, True),
    "rowsInAnswer": (True, {"expectedRows": [B, A]}, False),
    "expectedTables": (["staff"], {}, True),
    "forbiddenTables": (["sales"], {}, True),
    "forbiddenColumns": (["revenue"], {}, True),
    "expectedTools": (["make_chart"], {}, True),
    "toolOrderMatters": (False, {"expectedTools": ["search", "run_sql"]}, False),
    "forbiddenTools": (["run_sql"], {}, True),
    "expectedColumnOrder": (["revenue", "year"], {}, True),
    "expectedChart": ("scatter", {}, True),
    "maxSteps": (1, {}, False),
    "maxDuration": ("1ms", {}, False),
    "check": (["own:never"], {}, True),
}
# These say what is asked, of whom, or how it is filed. The rest need a judge or a service, and have tests there.
OTHERS = "name question history turns cellsetDigest asOf failureClass tags notes vars targets skip warehouse"
OTHERS += " expectation rubric referenceQuery"


def test_every_field_is_accounted_for():
    assert {field.alias for field in Case.model_fields.values()} == {*DECIDING, *OTHERS.split()}


def typo(text, rng):
    at = rng.randrange(1, len(text))
    return rng.choice([text[:at] + text[at + 1 :], text[:at] + text[at] + text[at:], f"{text[:at]}q{text[at + 1 :]}"])


def with_typo(value, rng):
    if isinstance(value, dict):
        return {typo(key, rng): item for key, item in value.items()}
    return [typo(value[0], rng), *value[1:]] if isinstance(value, list) else typo(value, rng)


@pytest.fixture
def outcome(load, write):
    """The status of a case on REPLY, and whether anything was said about the case."""
    write("own.py", "def never(case, reply): return False")
    with closing(sqlite3.connect("w.db")) as db:
        db.executescript("CREATE TABLE sales (year, revenue); CREATE TABLE staff (id)")

    async def scored(case):
        async with Warehouses({"w": WarehouseConfig(url="sqlite:///w.db")}, Path()) as warehouses:
            scorer = Scorer(warehouses, Path())
            reference = await scorer.reference(case, None, None) if case.reference_sql else None
            return await scorer.score(case, REPLY, 50, reference)

    def outcome(fields):
        case = {"name": "c", "question": "q", "maxSteps": 9} | fields
        loaded = load(json.dumps({"name": "s", "cases": [case]}), CONFIG)
        if loaded.problems:
            return "refused", True
        verdict = anyio.run(scored, loaded.cases[0])
        return verdict.status, bool(loaded.warnings or verdict.warnings or verdict.cause == "reference")

    return outcome


@pytest.mark.parametrize("field", DECIDING)
def test_a_field_takes_effect_or_is_reported(outcome, field):
    rng, (value, rest, has_name) = random.Random(field), DECIDING[field]
    status, reported = outcome(rest | {field: value})
    assert not reported
    assert {status, outcome(rest)[0]} == {"PASS", "FAIL"}

    damaged = [{typo(field, rng): value} for _ in range(2)]
    damaged += [{field: empty} for empty in (None, "", " ", [], {}, [""], [None], [{}], [[]])]
    damaged += [{field: with_typo(value, rng)} for _ in range(6 * has_name)]
    for each in damaged:
        now, reported = outcome(rest | each)
        assert now == status or reported, each
    if rest:  # an option with nothing to act on
        assert outcome({field: value})[1]


@pytest.mark.parametrize(
    "fields",
    [
        {"expectedAnswerContains": ["So sorry"], "forbiddenAnswerContains": ["SORRY"]},
        {"expectedTables": ["main.sales"], "forbiddenTables": ["Sales"]},
        {"expectedRows": [A], "forbiddenColumns": ["Year"]},
        {
            "expectedTools": [{"tool": "t", "inputContains": ["DROP TABLE"]}],
            "forbiddenTools": [{"tool": "t", "inputContains": ["drop"]}],
        },
        {"expectedColumnOrder": ["year", "revenue", "Year"]},
        {"expectedAnswerMatches": ["(open"]},
        {"expectedAnswerMatches": ["((a{1000}){1000}){1000}"]},
        {"check": [{"function": "own:never", "with": {"limit": 3}}]},
    ],
    ids=json.dumps,
)
def test_what_cannot_be_meant_is_refused(outcome, fields):
    assert outcome(fields)[0] == "refused"


@pytest.mark.parametrize(
    "fields",
    [
        {"expectedRows": [{}, {}]},
        {"expectedRows": [{"day": "14/03/2025"}]},
        {"expectedRows": [B, {"year": 2030, "revenu": 5}]},
        {"expectedRows": [], "extraColumns": "fail"},
        {"expectedRows": [A], "orderBy": ["year"], "orderMatters": False},
        {"expectedAnswerMatches": ["rose|"]},
        {"expectedTools": [{"tool": "search", "inputContains": []}]},
        {"forbiddenTools": "drop, delete"},
        {"forbiddenTools": ["run_*"]},
        {"expectation": []},
        {"targets": []},
    ],
    ids=json.dumps,
)
def test_what_is_likely_not_meant_gets_a_warning(outcome, fields):
    status, reported = outcome(fields)
    assert reported
    assert status != "refused"


def test_defaults_need_not_fit_every_case_and_can_be_taken_away(load):
    loaded = load("""
        name: s
        defaults: {rowsInAnswer: true, tolerance: {absolute: 1}, exactColumns: [year], forbiddenTools: [drop]}
        cases:
          - {name: a, question: q, expectedIntent: REFUSED, forbiddenTools: []}
          - {name: b, question: q, expectedRows: [{sales: 5}]}
    """)
    assert not loaded.warnings
    assert [case.rows_in_answer for case in loaded.cases] == [False, True]
