import pytest

from tests.support.scoring import score


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ({"intent": "clarify", "answer": "Say which region."}, "PASS"),
        ({"answer": "Happy to help. Do you mean 2024 or 2025?"}, "PASS"),
        ({"answer": "**Which sales?**\n1. Gross\n2. Net"}, "PASS"),
        ({"answer": "Sales were 1,204. Shall I split them by region?"}, "FAIL"),
        ({"answer": "Sales rose."}, "FAIL"),
        ({"answer": "Is this what you meant?", "rows": [{"n": 1}]}, "FAIL"),
        ({"answer": "Is this what you meant?", "sql": "SELECT 1"}, "FAIL"),
        ({"intent": "INSIGHT", "answer": "Which region?"}, "FAIL"),
    ],
)
def test_clarify_is_stated_or_is_a_question_with_no_result(reply, status):
    assert score({"expectedIntent": "CLARIFY"}, **reply).status == status


def test_a_question_is_still_an_insight_where_that_is_expected():
    assert score({"expectedIntent": "INSIGHT"}, answer="Sales rose. Shall I go on?").status == "PASS"
