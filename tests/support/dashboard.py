"""Stored runs with all that a page can show, and Chromium to look at them."""

import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest

from runner.core.outcome import Mismatch, Result, Trace
from runner.core.reply import Reply, Step
from runner.core.rubric import Evidence, Judgement
from runner.core.suite import Case, Turn
from runner.gates import decide
from runner.reports import run_summary
from runner.store import runs
from runner.summary.report_data import ReportData
from runner.summary.run import figures, summarize
from tests.support.stored import outcome, store_run

MARKUP = """"'></pre></textarea></title><script>window.ran=1</script><img src=/planted onerror="window.ran=1">"""
SQL = "SELECT region, SUM(amount) AS revenue\nFROM orders WHERE day >= '2025-04-01'\nGROUP BY region"
EXPECTED = [{"region": "EMEA", "revenue": 1204.5}, {"region": "APAC", "revenue": 980}, {"region": "AMER", "revenue": 7}]
ACTUAL = [{"region": "APAC", "revenue": 980}, {"region": "EMEA", "revenue": 311.25}, {"region": "LATAM", "revenue": 9}]


def ended(db, results, *, started_at=None, **options):
    """As `store_run`, and with all that a real run keeps when it ends."""
    run = store_run(db, results, **options)
    if started_at:
        run = replace(run, started_at=started_at, finished_at=started_at + 60_000)
    summary = summarize(db, run)
    run = replace(run, decision=decide(db, run, summary))
    run_summary.keep(ReportData(db, run, summary, run.decision))
    runs.finish(db, run, figures(summary))
    return runs.find(db, run.id)


def judged_case(extra=""):
    """`extra` is added to every text."""
    return Case(
        name=f"last-quarter{extra}",
        question=f"Revenue by region last quarter{extra}",
        history=[Turn(role="user", content=f"Let us look at sales{extra}")],
        expectation=[f"Filters to the last complete quarter{extra}", "Groups by region"],
        notes=f"Was off by one quarter in January.{extra}",
        tags=[f"dates{extra}"],
        expected_rows=[{f"{name}{extra}": value for name, value in row.items()} for row in EXPECTED],
        order_matters=False,
    )


def judged_result(passed, extra="", **fields):
    rows = [{f"{name}{extra}": value for name, value in row.items()} for row in (EXPECTED if passed else ACTUAL)]
    steps = (
        Step(f"run_sql{extra}", {"sql": f"SELECT revenu FROM orders{extra}"}, None, f"no such column: revenu{extra}"),
        Step("run_sql", {"sql": SQL, f"why{extra}": f"sum by region{extra}"}, [*rows, {f"region{extra}": f"-{extra}"}]),
    )
    evidence = (
        Evidence(f"Filters to the last complete quarter{extra}", passed, 2, "day >= '2025-04-01'", True),
        Evidence("Groups by region", True, 3, f"led the regions{extra}", True),
    )
    rationale = f"The query in step 2 starts on 1 April, and there is no step 9.{extra}"
    judgement = Judgement(
        rubric="graded",
        judge=f"default{extra}",
        passed=passed,
        score=2 + passed,
        rationale=rationale,
        evidence=evidence,
    )
    answer = f"APAC led the regions{extra}"
    known = {
        "suite": f"dates{extra}",
        "case": f"last-quarter{extra}",
        "failure_class": f"relative dates{extra}",
        "answer": answer,
        "model": f"m1{extra}",
        "warnings": (f"the reference is ambiguous{extra}",),
        "mismatches": () if passed else (Mismatch(f"rows[0].revenue{extra}", f"expected 1204.5, got 311.25{extra}"),),
    }
    trace = Trace(Reply(answer=answer, rows=rows, steps=steps), judgements=(judgement,))
    return Result(outcome(0, "PASS" if passed else "FAIL", **(known | fields)), trace)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as browser:
        yield browser
