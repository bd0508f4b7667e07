"""A fault in scoring is never a verdict on the agent."""

from pathlib import Path

import pytest

from runner.core.reply import Reply
from runner.scoring import scorer
from runner.scoring.checks import result
from runner.scoring.rows import pairing
from runner.warehouse import Warehouses
from tests.support.scoring import case, messages, score


def crash(*arguments):
    raise KeyError("a bug")


def test_a_crash_in_a_comparison_is_degraded(monkeypatch):
    monkeypatch.setattr(result, "against_rows", crash)
    verdict = score({"expectedRows": [{"n": 1}]}, rows=[{"n": 2}])
    assert verdict.status == "DEGRADED"
    assert "a bug" in messages(verdict)[0]


@pytest.mark.anyio
async def test_a_crash_in_running_the_agents_sql_is_degraded_and_keeps_the_reply(monkeypatch):
    monkeypatch.setattr(scorer, "with_rows", crash)
    reply = Reply(answer="One.")
    scoring = scorer.Scorer(Warehouses({}, Path()), Path())
    kept, verdict = await scoring.run_and_score(case(expectedRows=[{"n": 1}]), reply, 1, None)
    assert (kept, verdict.status) == (Reply(answer="One.", ran_sql=True), "DEGRADED")
    assert "a bug" in messages(verdict)[0]


@pytest.mark.anyio
async def test_several_references_still_fail_a_reply_that_is_too_large_to_rank_them_by(monkeypatch):
    monkeypatch.setattr(pairing, "LARGEST_BLOCK", 2)
    rows = [{"x": n / 100, "y": n * 7 % 20 / 100} for n in range(20)]
    asked = case(referenceSql=["SELECT 1", "SELECT 2"], orderMatters=False, tolerance={"absolute": 0.1})
    both = (scorer.Reference(rows[:5]), scorer.Reference(rows))
    reply = Reply(rows=[{"x": row["x"] + 0.001, "y": row["y"]} for row in rows[1:]])
    scoring = scorer.Scorer(Warehouses({}, Path()), Path())
    verdict = await scoring.score(asked, reply, 1, scorer.Reference(rows[:5], alternatives=both))
    assert (verdict.status, verdict.reference_index) == ("FAIL", 1)
