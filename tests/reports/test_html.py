from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.core.outcome import Mismatch, Result, Trace
from runner.core.reply import Reply, Step
from runner.core.rubric import Evidence, Judgement
from runner.core.suite import Case, Suite
from runner.render.trace import steps as text_steps
from runner.reports.html.result_view import REPORT_LIMITS, ResultView
from runner.reports.html.rows import row_diff_view
from runner.reports.html.templating import environment, stylesheet
from runner.reports.html.values import show
from tests.support.dashboard import judged_case, judged_result
from tests.support.stored import outcome, store_run
from tests.support.verdicts import attempts, rendered

CASE = Case(name="c", question="q")
TEMPLATES = environment()
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("<x>")
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.just("<x>"), inner))


def marks(cells):
    return cells and [(cell.text, cell.mark) for cell in cells]


def test_a_huge_run_makes_a_bounded_file_that_puts_regressions_first(db):
    steps = tuple(Step("run_sql", "<" * 5000, [{"n": n} for n in range(100)]) for _ in range(30))
    wrong = (Mismatch("rows", "é" * 5000),)
    gaps = [Result(outcome(n, "FAIL", suite="gaps", mismatches=wrong), Trace(Reply(steps=steps))) for n in range(120)]
    results = [*gaps, *attempts("F " * 1500, 120, suite="gaps"), *attempts("F", 2000, case="the-regression")]
    page = rendered(
        db, store_run(db, results, suites=[Suite(name="gaps", kind="quality-gap"), Suite(name="s")]), "html"
    )
    assert len(page.encode()) < 4_500_000
    assert 0 < page.index("s/the-regression") < page.index("gaps/case-0")
    assert "the worst 1,000 of 1,621" in page


def test_the_report_is_ascii_and_shows_control_characters(db):
    page = rendered(db, store_run(db, [judged_result(False, "é\x1b\u202e")], cases={0: judged_case()}), "html")
    assert page.isascii()
    assert "regions&#233;\\x1b\\u202e" in page
    assert stylesheet().isascii()  # a character reference means nothing in a style element


def test_repeats_that_fail_alike_share_a_trace_and_a_fault_names_its_cause(db):
    page = rendered(db, store_run(db, attempts("FFF JJJ PPP")), "html")
    assert page.count('<details class="collapsed-result">') == 2
    assert "No verdict: the judge broke" in page


@pytest.mark.parametrize(
    ("status", "fields", "said"),
    [
        ("SKIPPED", {"reason": "skip"}, "The case was skipped, so the target was not asked."),
        ("DEGRADED", {"cause": "target"}, "The target gave no reply."),
        ("DEGRADED", {"cause": "reference"}, "No reply was recorded."),
    ],
)
def test_a_missing_reply_blames_the_target_only_if_it_was_at_fault(status, fields, said):
    result = Result(outcome(0, status, **fields), Trace())
    assert [section.text for section in text_steps(result)] == [said]
    assert said in TEMPLATES.get_template("result.html").module.no_trace(ResultView(CASE, result))


def test_rows_are_paired_as_scoring_pairs_them():
    case = CASE.model_copy(update={"order_matters": False})
    expected = [{"region": "EMEA", "revenue": 10}, {"region": "APAC", "revenue": 20}]
    actual = [{"Revenue": 20.0, "Region": "APAC", "n": 1}, {"Revenue": 11, "Region": "EMEA", "n": 1}]
    pairs = row_diff_view(case, expected, actual, 50)
    assert ([column.actual for column in pairs.columns], pairs.differing) == (["Region", "Revenue", "n"], 1)
    assert [marks(line.actual) for line in pairs.lines] == [
        [("EMEA", ""), ("11", "wrong"), ("1", "")],
        [("APAC", ""), ("20.0", ""), ("1", "")],
    ]


def test_a_wrong_row_is_shown_however_far_down_and_a_missing_column_is_marked():
    expected = [{"n": n} for n in range(500)]
    pairs = row_diff_view(CASE, expected, expected[:-1], 5)
    assert [(line.number, line.actual is None) for line in pairs.lines][-2:] == [(3, False), (499, True)]
    assert [line.number for line in row_diff_view(CASE, expected, expected[:-1], 50).lines] == [0, 1, 2, 3, 4, 499]
    [line] = row_diff_view(CASE, [{"n": 1}], [{"m": 1}], 5).lines
    assert marks(line.actual) == [("(absent)", "wrong"), ("1", "")]


def test_part_of_a_result_is_not_paired():
    result = judged_result(False)
    partial = replace(result, trace=Trace(replace(result.trace.reply, rows_truncated=True)))
    assert ResultView(judged_case(), result).row_diff
    assert ResultView(judged_case(), partial).row_diff is None


def test_a_long_trace_keeps_its_ends_and_what_the_judge_cites():
    evidence = (Evidence("c", True, 50, "found it", True), Evidence("c", True, 1, "found it", False))
    judgement = Judgement(rubric="r", judge="j", passed=False, evidence=evidence)
    trace = Trace(Reply(steps=(Step("t", "we found\n it"),) * 99), judgements=(judgement,))
    view = ResultView(CASE, Result(outcome(), trace), REPORT_LIMITS)
    assert [step.number for step in view.steps] == [*range(1, 11), 50, *range(91, 101)]
    [quoted] = [step for step in view.steps if step.quoted]
    assert (quoted.skipped_before, quoted.parts[0][1].spans[1]) == (39, ("found\n it", "quoted"))
    assert [link for _, link in view.linked("Step 50, not step 51") if link] == ["#step-50"]


def test_the_usual_shapes_of_a_query_result_become_tables():
    table = show([{"a": 1, "b": "x"}], 1000)
    assert table.kind == "table"
    assert show('[{"a": 1, "b": "x"}]', 1000) == table
    assert show({"columns": ["a", "b"], "rows": [[1, "x"]]}, 1000).parts == [("rows", table)]


@given(values, st.lists(st.text(), max_size=2))
def test_any_value_is_drawn_as_text(value, quotes):
    drawn = TEMPLATES.get_template("values.html").module.value(show(value, 200, quotes))
    assert b"<x>" not in drawn.encode()


@given(*[st.lists(st.dictionaries(st.sampled_from(["a", "A", "b", "<x>"]), scalars), max_size=3)] * 2)
def test_any_rows_are_drawn_as_text(expected, actual):
    drawn = TEMPLATES.get_template("values.html").module.row_diff(row_diff_view(CASE, expected, actual, 50))
    assert "<x>" not in drawn
    assert drawn.count('<th scope="row"') >= max(len(expected), len(actual))
