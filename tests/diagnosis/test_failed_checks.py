from runner.core.outcome import Mismatch, Outcome
from runner.core.reply import Reply
from runner.core.suite import Case
from runner.diagnosis.failed_checks import by_failed_check, fails_on_rows


def failed(path, message, **fields):
    mismatches = (Mismatch(path, message),)
    return Outcome(case_id=0, suite="s", case="c", target="t", status="FAIL", mismatches=mismatches, **fields)


def test_a_judges_failures_share_their_rule():
    outcome = failed("rubric.date-range", "violated wrong-period: it took June", violated_rule="wrong-period")
    found = by_failed_check(Case(name="c", question="q"), outcome, Reply(answer="June rose."))
    assert (found.causes, found.shared) == (("judge",), ("violate the rule wrong-period",))
    assert found.summary == "The judge's verdict: violated wrong-period: it took June."


def test_only_a_surplus_of_columns_is_a_failure_of_the_row_check():
    assert fails_on_rows(failed("columns", "expected 1 column(s), got 2: a, b"))
    assert not fails_on_rows(failed("columns", "expected the order a, b, got b, a"))
