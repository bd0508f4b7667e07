"""Pages decide on whole values, keep what decided, and only then shorten."""

import json
import random
import re

import pytest

from runner.core.explanation import Explanation
from runner.core.outcome import Mismatch, Result, Trace
from runner.core.reply import Reply, Step
from runner.core.rubric import Evidence, Judgement
from runner.core.suite import Case
from runner.core.transcript import trace_steps
from runner.judge.evidence import QuoteIndex
from runner.reports.alignment import paired_steps
from runner.reports.html.causes import repair_view
from runner.reports.html.changes import trace_diff
from runner.reports.html.excerpts import excerpt
from runner.reports.html.marks import changed
from runner.reports.html.result_view import REPORT_LIMITS, ResultView
from runner.reports.html.rows import row_diff_view
from runner.reports.html.templating import environment
from runner.reports.html.values import show
from tests.support.scoring import score
from tests.support.stored import outcome, store_run
from tests.support.verdicts import attempts, rendered

CASE = Case(name="c", question="q")
TEMPLATES = environment()
ROWS = [{"id": n, "region": f"r{n}", "revenue": n * 1.5} for n in range(500)]
FILLER = "lorem ipsum dolor " * 600


def drawn(shown):
    return str(TEMPLATES.get_template("values.html").module.value(shown))


def underlined(shown):
    return re.findall(r'<span class="changed">(.*?)</span>', drawn(shown), re.DOTALL)


def view(*steps, judgements=(), **fields):
    return ResultView(CASE, Result(outcome(**fields), Trace(Reply(steps=steps), judgements=judgements)), REPORT_LIMITS)


@pytest.mark.parametrize("write", [list, json.dumps, lambda rows: {"n": 500, "rows": rows}])
def test_the_one_row_that_differs_is_kept_and_an_extra_row_shifts_no_other(write):
    other = [{"id": -1}, *ROWS[:400], ROWS[400] | {"revenue": 7}, *ROWS[401:]]
    assert underlined(show(write(ROWS), 2000, other=write(other))) == ["600.0"]
    diff = trace_diff(view(Step("t", None, write(ROWS))), view(Step("t", None, write(other))))
    assert [pair.same for pair in diff.pairs] == [False, True]


def test_a_cell_that_differs_is_not_buried_in_a_long_wide_table():
    rows = [dict.fromkeys("abcdefgh", n) for n in range(500)]
    table = show(rows, 4000, other=[*rows[:400], rows[400] | {"g": -1}, *rows[401:]])
    assert (table.columns[:3], list(table.rows), table.more_rows) == (["a", "g", "b"], [0, 1, 2, 3, 4, 400], 494)


def test_what_differs_and_does_not_fit_is_counted():
    assert re.search(r"(\d+) more rows left out, \1 of them different", drawn(show(ROWS, 2000, other=[])))
    many = [view(*(Step("t", f"{side} {n}") for n in range(100))) for side in "ab"]
    diff = trace_diff(*many)
    assert diff.more_differing == 100 - sum(not pair.same for pair in diff.pairs) > 0


def test_a_shortened_text_keeps_its_difference_and_accounts_for_every_character():
    chance = random.Random(1)
    for _ in range(200):
        words = [chance.choice(["a", "bb", "\n", "x" * 90, "select"]) for _ in range(chance.randrange(1, 900))]
        at, limit = chance.randrange(len(words)), chance.choice([200, 300, 2000])
        text, other = (" ".join([*words[:at], year, *words[at:]]) for year in ("2024", "2025"))
        spans = excerpt(text, limit, list(changed(text, other)))
        kept = sum(len(span.text) for span in spans if span.role != "omitted")
        cut = (re.search(r"[\d,]+", span.text)[0].replace(",", "") for span in spans if span.role == "omitted")
        assert ("2024", "changed") in spans
        assert kept + sum(map(int, cut)) == len(text)
        assert kept < limit + 200


@pytest.mark.parametrize(
    ("one", "other", "shown"),
    [
        (None, "null", ("null", '"null"')),
        (1, "1", ("1", '"1"')),
        ("a b", "a  b", ('"a b"', '"a  b"')),
        ("ab", "a\u200bb", ('"ab"', '"a\\u200bb"')),
    ],
)
def test_values_that_differ_do_not_look_alike(one, other, shown):
    tables = show([{"a": one}], 500, other=[{"a": other}]), show([{"a": other}], 500, other=[{"a": one}])
    assert tuple(table.rows[0][0].text for table in tables) == shown


def test_a_wrong_cell_is_kept_in_any_column_and_at_any_depth():
    row = {f"c{n}": "same" for n in range(60)}
    expected, actual = (row | {"c55": f"{FILLER}{word} {FILLER}"} for word in ("right", "mistaken"))
    diff = row_diff_view(CASE, [expected], [actual], 20)
    assert ([column.actual for column in diff.columns[:3]], diff.more_columns) == (["c0", "c55", "c1"], 20)
    assert ("right", "changed") in diff.lines[0].expected[1].spans
    assert ("mistaken", "changed") in diff.lines[0].actual[1].spans
    [mismatch] = score({"expectedRows": [expected]}, rows=[actual]).mismatches
    assert mismatch.message.endswith(f"differ from character {len(FILLER) + 1:,}")


@pytest.mark.parametrize(
    ("output", "quote", "marked"),
    [
        (ROWS, "r400", ["r400"]),
        (ROWS, '"region": "r400", "revenue": 600.0', ["r400", "600.0"]),
        ({"columns": ["a", "b"], "rows": [[n, f"v{n}"] for n in range(500)]}, '[400, "v400"]', ["400", "v400"]),
        ([{"note": f"{FILLER}net of refunds {FILLER}"}], "net of refunds", ["net of refunds"]),
        (f"{FILLER}net of\nrefunds {FILLER}", "net of refunds", ["net of\nrefunds"]),
        ({"a": {"b": {"c": ["net of\nrefunds"]}}}, "net of refunds", ["net of\\nrefunds"]),
        ({"region": "EMEA", "total": 12}, '"region": "EMEA"', ["EMEA"]),
        ('{"total": 1.50}', "1.50", ["1.50"]),
    ],
    ids=range(8),
)
def test_a_verified_quote_is_highlighted_wherever_it_stands(output, quote, marked):
    assert QuoteIndex(Reply(steps=(Step("t", None, output),))).doubt(1, quote) is None
    assert re.findall("<mark>(.*?)</mark>", drawn(show(output, 2000, [quote])), re.DOTALL) == marked


def test_a_step_that_a_check_or_a_judge_names_is_kept_and_linked():
    judgement = Judgement(rubric="r", judge="j", passed=False, evidence=(Evidence("c", False, 15, None, False),))
    wrong = (Mismatch("steps", "expected no call to drop, got one at step 21"),)
    shown = view(*[Step("t")] * 40, judgements=(judgement,), status="FAIL", mismatches=wrong)
    page = TEMPLATES.get_template("result.html").module.whole(shown)
    for number in (15, 21):
        assert f'href="#step-{number}"' in page and f'id="step-{number}"' in page
    assert "5 steps before this left out" in page


def test_a_repair_keeps_the_words_that_it_changes_in_a_long_line_of_a_long_query():
    before, after = ("a,\n" * 99 + f"{FILLER}{word} {FILLER}" + "\nb," * 99 for word in ("AVG", "SUM"))
    shown = repair_view(Explanation(causes=("columns",), summary="", agent_sql=before, repaired_sql=after), 8, 300)
    marked = [(sign, span.text) for sign, spans in shown.lines for span in spans if span.role == "changed"]
    assert (marked, shown.more) == ([("-", "AVG"), ("+", "SUM")], 0)


def test_steps_are_paired_by_tool_and_content():
    def steps(*calls):
        return list(trace_steps(Reply(steps=tuple(Step(*call) for call in calls))))

    base = steps(("run_sql", "SELECT sum(x) FROM t WHERE year = 2024"))
    candidate = steps(("list_tables",), ("run_sql", "SELECT 1"), ("run_sql", "SELECT sum(x) FROM t WHERE year = 2025"))
    numbers = [(one and one.number, other and other.number) for one, other in paired_steps(base, candidate)]
    assert numbers == [(None, 1), (None, 2), (1, 3), (2, 4)]
    chance = random.Random(2)
    for _ in range(200):
        sides = [
            steps(*((chance.choice("ab"), chance.choice("xyz")) for _ in range(chance.randrange(9)))) for _ in "lr"
        ]
        pairs = list(paired_steps(*sides))
        assert [[pair[at] for pair in pairs if pair[at]] for at in (0, 1)] == sides
        assert all(one.tool == other.tool for one, other in pairs if one and other)


def test_the_report_keeps_the_new_failure_before_the_known_ones(db):
    baseline = store_run(db, attempts("F " * 110 + "P"))
    page = rendered(db, store_run(db, attempts("F " * 111), baseline=baseline.id), "html")
    first, second, *_ = re.findall(r'collapsed-result">\s*<summary>(.*?)</summary>', page, re.DOTALL)
    assert "s/case-110" in first and "broken" in first
    assert "known failure" in second
    assert "100 of 111" in page


@pytest.mark.parametrize("failures", [5, 1100])
def test_the_report_lists_any_number_of_deciding_failures(db, failures):
    page = rendered(db, store_run(db, attempts("F " * failures)), "html")
    assert page.count('<td class="tight num soft">') == min(failures, 1000)
