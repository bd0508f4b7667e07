import anyio
import pytest

from runner.core.reply import Reply
from runner.scoring.checks import custom
from runner.scoring.scorer import Scorer
from runner.warehouse import Warehouses
from tests.support.scoring import case, messages, score


def checked(folder, source, name="own_checks:check", **fields):
    (folder / "own_checks.py").write_text(source)
    return score({"check": [name], **fields}, folder=folder, answer="Hi", rows=[{"n": 2}, {"n": 1}])


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("return None", []),
        ("return reply.answer == 'Hi' and case.name == 'case'", []),
        ("return []", []),
        ("import re; return re.search('H', reply.answer)", []),
        ("return False", ["check: own_checks:check returned False"]),
        ("import numpy; return numpy.int64(1) > 2", ["check: own_checks:check returned False"]),
        ("return 'too few'", ["check: too few"]),
        ("from runner.core.outcome import Mismatch; return [Mismatch('rows', 'a'), 'b']", ["rows: a", "check: b"]),
        ("yield 'a'", ["check: a"]),
        ("assert not reply.rows, 'no rows, please'", ["check: no rows, please"]),
        ("assert not reply.rows", ["check: AssertionError (own_checks.py, line 2)"]),
    ],
)
@pytest.mark.parametrize("define", ["def", "async def"])
def test_what_a_check_may_give(tmp_path, define, body, found):
    verdict = checked(tmp_path, f"{define} check(case, reply):\n    {body}")
    assert (verdict.status, messages(verdict)) == ("FAIL" if found else "PASS", found)


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("def check(c, r): 1 / 0", "own_checks:check", "ZeroDivisionError: division by zero (own_checks.py, line 1)"),
        ("def check(c, r): raise SystemExit(0)", "own_checks:check", "SystemExit"),
        ("def check(c, r): next(iter([]))", "own_checks:check", "StopIteration"),
        ("import asyncio\nasync def check(c, r): raise asyncio.CancelledError", "own_checks:check", "CancelledError"),
        ("def check(c, r): return 0.2", "own_checks:check", "returned 0.2, not None"),
        ("def check(r): pass", "own_checks:check", "should be a function that takes (case, reply)"),
        ("def check(c, r): pass", "own_checks:chek", 'did you mean "check"?'),
        ("def check(c, r) pass", "own_checks:check", "SyntaxError"),
        ("", "no_such_checks:check", "No module named 'no_such_checks'"),
        ("", "own_checks.check", "is not module:attribute"),
    ],
)
def test_a_broken_check_is_not_the_agents_fault(tmp_path, source, name, message):
    verdict = checked(tmp_path, source, name)
    assert (verdict.status, verdict.cause) == ("DEGRADED", "reference")
    assert message in verdict.mismatches[0].message


def test_another_check_that_fails_settles_the_case(tmp_path):
    verdict = checked(tmp_path, "def check(c, r): 1 / 0", expectedAnswerContains=["Bye"])
    assert (verdict.status, verdict.cause, [each.path for each in verdict.mismatches]) == ("FAIL", None, ["answer"])
    assert "ZeroDivisionError" in verdict.warnings[0]


def test_a_check_that_blocks_meets_its_deadline(tmp_path, monkeypatch):
    monkeypatch.setattr(custom, "DEADLINE_SECONDS", 0.2)
    verdict = checked(tmp_path, "import threading\ndef check(c, r): threading.Event().wait()")
    assert (verdict.status, verdict.reason) == ("DEGRADED", "timeout")


def test_a_check_cannot_change_the_rows_that_are_stored(tmp_path):
    (tmp_path / "own_checks.py").write_text("def check(c, r): r.rows[0].clear(); r.rows.clear()")
    reply = Reply(rows=[{"n": 1}])
    verdict = anyio.run(
        Scorer(Warehouses({}, tmp_path), tmp_path).score, case(check=["own_checks:check"]), reply, 1, None
    )
    assert (verdict.status, reply.rows) == ("PASS", [{"n": 1}])


def test_a_later_run_sees_an_edit(tmp_path):
    assert checked(tmp_path, "def check(c, r): return True").status == "PASS"
    assert checked(tmp_path, "def check(c, r): return False").status == "FAIL"


def test_a_check_gets_its_arguments_and_the_expected_rows(tmp_path):
    source = "async def check(case, reply, limit, expected_rows):\n    return f'{limit} {expected_rows}'"
    call = {"function": "own_checks:check", "with": {"limit": 3}}
    verdict = checked(tmp_path, source, call, expectedRows=[{"n": 2}, {"n": 1}])
    assert messages(verdict) == ["check: 3 [{'n': 2}, {'n': 1}]"]
    assert messages(checked(tmp_path, source, call)) == ["check: 3 None"]
    assert checked(tmp_path, source, call | {"with": {"limt": 3}}).status == "DEGRADED"
