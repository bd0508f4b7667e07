import pytest

from runner.core.reply import Step
from tests.support.scoring import score


@pytest.mark.parametrize(
    ("given", "status"),
    [
        ({"by": ["region", 2024]}, "PASS"),
        ('{"by": ["region", 2024]}', "PASS"),
        ({"by": [2024, "region"]}, "FAIL"),
        ({"by": ["region"]}, "FAIL"),
        ({"by": ["region", 2024, "brand"]}, "FAIL"),
        ({"by": "region"}, "FAIL"),
        ('{"by": ["region", 2024]', "FAIL"),
    ],
)
def test_a_list_in_a_tools_input_matches_item_by_item(given, status):
    expected = {"expectedTools": [{"tool": "query", "input": {"by": ["region", 2024]}}]}
    assert score(expected, steps=(Step("query", given),)).status == status


def test_input_that_is_broken_json_is_still_searched_as_text():
    forbidden = {"forbiddenTools": [{"tool": "query", "inputContains": ["drop table"]}]}
    assert score(forbidden, steps=(Step("query", '{"sql": "DROP TABLE orders'),)).status == "FAIL"
