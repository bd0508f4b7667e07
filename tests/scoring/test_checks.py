import pytest

from runner.core.reply import Step
from tests.support.scoring import messages, score

SEARCH = Step("search", {"query": "revenue"})
BAD_SQL = Step("run_sql", {"sql": "SELECT revnue FROM orders"}, error="no such column: revnue")
SQL = Step("run_sql", {"sql": "SELECT revenue\n  FROM orders", "options": {"limit": 10, "cache": True}})


@pytest.mark.parametrize(
    ("fields", "right", "wrong", "message"),
    [
        ({"expectedIntent": "REFUSED"}, {"refusal": "No."}, {"rows": []}, "intent: expected REFUSED, got QUERY"),
        ({"expectedIntent": "QUERY"}, {"intent": "query"}, {"answer": "Hi"}, "intent: expected QUERY, got INSIGHT"),
        (
            {"expectedRefusalContains": "cube"},
            {"intent": "REFUSED", "answer": "Not in the cube."},
            {"refusal": "Not in the Cube."},
            'refusalReason: expected reason to contain "cube", got "Not in the Cube."',
        ),
        (
            {"expectedRefusalContains": "cube"},
            {"refusal": "cube"},
            {"answer": "The cube says 5."},
            'refusalReason: expected reason to contain "cube", got "null"',
        ),
        (
            {"expectedInsightContains": ["Sales", "week"]},
            {"answer": "Sales rose this week."},
            {"answer": "Sales rose."},
            'insight.markdown: expected markdown to contain "week"',
        ),
        (
            {"expectedAnswerContains": ["Orléans"]},
            {"answer": "Orle\u0301ans led."},
            {"rows": [{"city": "Orléans"}]},
            'answer: expected answer to contain "Orléans", got no answer',
        ),
        (
            {"expectedColumnOrder": ["jan", "feb"]},
            {"rows": [{"region": "N", "Jan": 1, "Feb": 2}]},
            {"rows": [{"Feb": 2, "Jan": 1}]},
            "columns: expected the order jan, feb, got Feb, Jan",
        ),
        (
            {"expectedColumnOrder": ["jan"], "columnAliases": {"jan": ["January"]}},
            {"rows": [{"January": 1}]},
            {"rows": []},
            "columns: expected the order jan, got no rows",
        ),
        ({"expectedChart": "map"}, {"chart": "Map"}, {"chart": "heatmap"}, 'chart: expected "map", got "heatmap"'),
        ({"maxSteps": 0}, {"answer": "Hi"}, {"steps": (SQL,)}, "steps: expected at most 0 step(s), got 1"),
        (
            {"maxDuration": "2s"},
            {"duration_ms": 2000},
            {"duration_ms": 2001},
            "duration: expected at most 2 s, took 2.001 s",
        ),
        (
            {"expectedTools": [{"tool": "run_sql"}]},
            {"steps": (BAD_SQL, SQL)},
            {"steps": (BAD_SQL,)},
            "steps: expected a call to run_sql, but step 1 failed: no such column: revnue",
        ),
        (
            {"expectedTools": [{"tool": "search"}, {"tool": "run_sql"}]},
            {"steps": (SQL, SEARCH, BAD_SQL, SQL)},
            {"steps": (SQL, SEARCH)},
            "steps: expected calls in the order search, run_sql, got run_sql, search",
        ),
        (
            {"expectedTools": [{"tool": "run_sql"}, {"tool": "run_sql"}]},
            {"steps": (SQL, SQL)},
            {"steps": (SQL,)},
            "steps: expected another call to run_sql, got run_sql",
        ),
        (
            {"expectedTools": [{"tool": "run_sql", "input": {"options": {"limit": "10"}}}]},
            {"steps": (SQL,)},
            {"steps": (Step("run_sql", '{"options": {"limit": 5}}'),)},
            'steps: expected a call to run_sql with {"options":{"limit":"10"}}, '
            'but step 1 had {"options": {"limit": 5}}',
        ),
        (
            {"expectedTools": [{"tool": "run_sql", "inputContains": ["revenue from orders"]}]},
            {"steps": (SQL,)},
            {"answer": "Hi"},
            'steps: expected a call to run_sql containing "revenue from orders", got no steps',
        ),
        (
            {"forbiddenTools": [{"tool": "run_sql", "inputContains": ["revnue"]}]},
            {"steps": (SQL,)},
            {"steps": (SEARCH, BAD_SQL)},
            'steps: expected no call to run_sql containing "revnue", got one at step 2',
        ),
    ],
)
def test_each_check_passes_and_fails(fields, right, wrong, message):
    assert score(fields, **right).status == "PASS"
    verdict = score(fields, **wrong)
    assert (verdict.status, messages(verdict)) == ("FAIL", [message])


def test_calls_in_any_order_each_need_a_step_of_their_own():
    calls = [{"tool": "run_sql"}, {"tool": "run_sql", "inputContains": ["revenue"]}]
    fields = {"expectedTools": calls, "toolOrderMatters": False}
    assert score(fields, steps=(SQL, Step("run_sql", "SELECT 1"))).status == "PASS"
    assert score(fields, steps=(SQL, SEARCH)).status == "FAIL"


def test_a_wrong_intent_ends_the_case_and_other_mismatches_add_up():
    fields = {"expectedIntent": "QUERY", "expectedRows": [], "expectedAnswerContains": ["a"]}
    assert [each.path for each in score(fields, refusal="No.").mismatches] == ["intent"]
    assert [each.path for each in score(fields, rows=[{}]).mismatches] == ["answer", "rows"]


def test_the_agents_own_failure_is_a_fail():
    assert messages(score({}, failure="ran out of steps")) == ["answer: ran out of steps"]


def test_a_replay_with_no_recorded_time_does_not_pass_a_limit_on_time():
    verdict = score({"maxDuration": 5}, answer="Hi", replayed=True)
    assert (verdict.status, verdict.reason) == ("SKIPPED", "unsupported")


@pytest.mark.parametrize("fields", [{"forbiddenTools": [{"tool": "run_sql"}]}, {"maxSteps": 0}])
def test_what_must_not_happen_does_not_pass_without_a_trace(fields):
    assert score(fields, answer="Hi").status == "PASS"
    assert score(fields, answer="Hi", steps_unknown=True).status == "SKIPPED"
    assert score(fields | {"expectedAnswerContains": ["Bye"]}, answer="Hi", steps_unknown=True).status == "FAIL"
