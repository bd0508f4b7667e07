"""Checks on an answer's text: patterns, forbidden texts, and rows that are stated in prose."""

import pytest

from runner.scoring.checks import text
from tests.support.scoring import messages, score


def test_every_pattern_must_be_found():
    fields = {"expectedAnswerMatches": [r"\d+ orders", "(?i)^we"]}
    assert score(fields, answer="We took 12 orders.").status == "PASS"
    assert messages(score(fields, answer="We took none")) == [
        r'answer: expected answer to match /\d+ orders/, got "We took none"'
    ]
    assert score(fields, rows=[]).status == "FAIL"


def test_a_pattern_that_runs_away_is_stopped_and_is_the_suites_fault(monkeypatch):
    monkeypatch.setattr(text, "PATTERN_SECONDS", 0.05)
    verdict = score({"expectedAnswerMatches": ["^(a|aa)+$"]}, answer="a" * 200 + "!")
    assert (verdict.status, verdict.cause, verdict.reason) == ("DEGRADED", "reference", "timeout")


def test_a_no_break_space_is_a_space():
    assert score({"expectedAnswerContains": ["New\u00a0York", "5 kg"]}, answer="New York: 5\u202fkg").status == "PASS"


def test_forbidden_text_in_any_case_or_layout():
    fields = {"forbiddenAnswerContains": ["as an AI", "straße"]}
    assert score(fields, answer="Sales rose.").status == "PASS"
    assert score(fields, answer="AS AN\nai, I").status == "FAIL"
    assert score(fields, refusal="Not STRASSE 5").status == "FAIL"
    assert score(fields, rows=[]).warnings


@pytest.mark.parametrize("answer", ["I don’t know", "user\\_id", "as an **AI**"])
def test_forbidden_text_as_the_reader_sees_it(answer):
    assert score({"forbiddenAnswerContains": ["I don't know", "user_id", "as an AI"]}, answer=answer).status == "FAIL"


def test_a_number_from_the_question_is_no_rounded_answer():
    fields = {"question": "The mean of the last 12 months?", "expectedRows": [{"n": 12.3}], "rowsInAnswer": True}
    assert score(fields, answer="In the last 12 months it was 40.").status == "FAIL"
    assert score(fields, answer="In the last 12 months it was 12.3.").status == "PASS"


@pytest.mark.parametrize(
    ("cell", "right", "wrong"),
    [
        (1234567, ["$1.2M", "1.23 million", "1,235k", "1 234 567", "**1,234,567**."], ["$1.3M", "1.2B", "1,200,000"]),
        (1204.5, ["1,204.50", "1.204,5 €", "1204.5,", "1,205"], ["1,204.51", "11204.5", "-1204.5", "204.5"]),
        (0.125, ["12.5%", "13 percent", ".125"], ["12.5", "0", "0.125.1"]),
        (12.5, ["up 12.5%"], ["12.4%"]),
        (-5, ["-5", "−$5", "$-5", "(5)", "fell by 5"], ["5", "2-5", "It fell. Now 5"]),
        (3, ["3.", "three", "1,2,3", "EMEA - 3", "3rd"], ["Q3", "13", "3.5", "2025-03-03", "twenty-three", "3D"]),
        (2, ["2 stores"], ["3 stores:\n1. A\n2. B\n3. C", "```sql\nSELECT 2\n```", "May 2, 2025"]),
        (0, ["0", "$0.00", "zero"], ["10", "0.4"]),
        ("$100", ["$100", "100"], ["€100", "100%"]),
        ("2025", ["in 2025"], ["2k"]),
        ("00420", ["store 00420"], ["420"]),
        ("Male", ["male,", "*Male*"], ["female"]),
        ("New  York", ["new\nyork"], ["York"]),
        ("2025-03-14T00:00:00", ["2025-03-14", "March 14, 2025", "14th Mar 2025"], ["March 15, 2025", "March 2025"]),
        ("2025-03-01", ["March 2025"], ["March 2024"]),
        ("P1DT4H", ["28 hours", "1 day and 4 hours"], ["1 day"]),
        (0.6, ["60%"], ["1 store has 25%", "One has 0.2"]),
        (1, ["one store"], ["No one knows", "one of the 7"]),
        (21, ["twenty-one", "USD21", "21kg"], ["twenty", "a hundred and twenty-one", "on March 21", "21 May 2025"]),
        (4.2, ["4.2 pct"], ["negative 4.2", "\u20114.2%"]),
        (-4.2, ["4.2% below plan", "a 4.2% yearly decrease"], ["Costs fell as sales grew 4.2%", "It rose (4.2%)"]),
        (100, ["`100`"], ["I ran `SELECT x FROM t LIMIT 100`"]),
        ("US", ["The US led"], ["Let us see"]),
        ("Иван", ["иван."], ["Иванов"]),
        ("2025-09-01", ["Sept. 01, 2025", "1-Sep-2025", "2025-09-01T00:00:00"], ["21 September 2025", "2025-09-11"]),
        ("2025-09-14 14:30:00", ["9/14/2025 2:30 PM", "14 Sep 2025, 14:30"], ["2025-09-14 14:30:59", "2025-09-14"]),
        (True, ["Yes."], ["No."]),
    ],
)
def test_a_cell_as_prose_states_it(cell, right, wrong):
    fields = {"expectedRows": [{"v": cell, "blank": None}], "rowsInAnswer": True}
    statuses = {answer: score(fields, answer=answer).status for answer in right + wrong}
    assert statuses == dict.fromkeys(right, "PASS") | dict.fromkeys(wrong, "FAIL")


def test_a_reply_with_rows_needs_both_its_rows_and_its_prose_right():
    rows = [{"region": "EMEA", "sales": 100}]
    fields = {"expectedRows": rows, "rowsInAnswer": True}
    assert score(fields, rows=rows, answer="EMEA sold 100.").status == "PASS"
    assert score(fields, rows=[], answer="EMEA sold 100.").status == "FAIL"
    assert score(fields, rows=rows).status == "FAIL"
    assert messages(score(fields, rows=rows, answer="EMEA sold 200."))[0] == (
        'answer: expected the answer to state rows[0].sales, "100"'
    )


def test_prose_gets_the_tolerance_but_not_in_exact_columns():
    fields = {"expectedRows": [{"year": 2025, "n": 100}], "rowsInAnswer": True, "tolerance": {"absolute": 2}}
    assert score(fields, answer="101 in 2024").status == "PASS"
    assert score(fields | {"exactColumns": ["year"]}, answer="101 in 2024").status == "FAIL"


def test_prose_alone_cannot_pass_where_there_is_nothing_to_state():
    assert score({"expectedRows": [], "rowsInAnswer": True}, answer="Plenty.").status == "DEGRADED"
    assert score({"rowsInAnswer": True}, answer="Plenty.").status == "DEGRADED"
