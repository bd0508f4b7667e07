import io
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from runner import reports
from runner.core.outcome import Mismatch
from runner.core.suite import Suite
from runner.render.layout import aligned
from runner.summary.run import summarize
from tests.support.stored import outcome, store_run
from tests.support.verdicts import attempts, rendered

HOSTILE = "``` <img src=x> ]]> | [a](http://e.test) @team **b** \x1b[2J\x00\u202e\nPASS: forged"


@pytest.fixture
def hostile(db):
    named = {"suite": HOSTILE, "target": HOSTILE, "failure_class": HOSTILE}
    said = {"mismatches": (Mismatch(HOSTILE, HOSTILE),), "warnings": (HOSTILE,), "model": HOSTILE, "answer": HOSTILE}
    statuses = ("FAIL", "DEGRADED", "DEGRADED", "SKIPPED")
    results = [outcome(n, status, case=f"{n}{HOSTILE}", **named, **said) for n, status in enumerate(statuses)]
    return store_run(db, results, suites=[Suite(name=HOSTILE, description=HOSTILE)])


def test_a_suite_is_printed_as_saiku_prints_it(db):
    seen = {"intent": "QUERY", "model": "m1", "finished_at": 1000}
    wrong, busy = Mismatch("intent", "expected REFUSED, got QUERY"), Mismatch("provider", "HTTP 529: busy")
    results = [
        outcome(0, case="by-city", duration_ms=300, **seen),
        outcome(1, "FAIL", case="weather", duration_ms=200, mismatches=(wrong,), **seen),
        outcome(2, "DEGRADED", case="by-month", duration_ms=410, mismatches=(busy,), model="m1", finished_at=9000),
    ]
    text = rendered(db, store_run(db, results, suites=[Suite(name="s", description="Weekly checks\n")]), "text")
    assert text.startswith("""\
Suite: s
Description: Weekly checks
1/3 passed, 1 failed, 1 degraded, 0 skipped (elapsed 910ms)

PASS: by-city (300ms, intent=QUERY, model=m1)
FAIL: weather (200ms, intent=QUERY, model=m1)
  intent: expected REFUSED, got QUERY
DEGRADED: by-month (410ms, intent=null, model=m1)
  provider: HTTP 529: busy
""")
    assert text.endswith("""\
FAILED (exit 1): 2 gates did not hold
  noFailures   s on t: 1 case failed: weather
  maxDegraded  t: 1 of 3 attempts DEGRADED, and none may be
""")


def test_a_long_suite_shows_failures_and_a_tally(db):
    text = rendered(db, store_run(db, attempts("PP " * 100 + "FF " * 40)), "text")
    assert "PASS:" not in text
    assert text.count("FAIL: ") == 25
    assert "FAIL: case-100 #1,2 " in text
    assert "and 15 more" in text


@pytest.mark.parametrize("format", ["text", "markdown"])
@pytest.mark.parametrize("cases", [2, 200])
def test_a_stopped_target_gives_one_message(db, format, cases):
    text = rendered(db, store_run(db, attempts("D " * cases, duration_ms=None)), format)
    assert text.count("too slow") == 1
    assert f"{cases} attempts DEGRADED (target)" in text
    assert "case-1" not in text


@pytest.mark.parametrize("format", ["text", "markdown"])
@pytest.mark.parametrize(
    ("results", "said"),
    [
        (attempts("P S"), "NO JUDGE is configured: 1 attempt"),
        (attempts("P P", rubrics_not_applied=2), "4 rubrics not applied"),
        (attempts("P P", warnings=("the reference is empty",)), "the reference is empty"),
        (attempts("P", waited_ms=2500), "waited 2.5s on average"),
        (attempts("P", judge_tokens=900), "judging took 900 tokens at an unknown cost"),
        (attempts("PF PP"), "1 flaky case: case-0 (1/2)"),
        (attempts("PP P"), "3/4 passed, 0 failed, 0 degraded, 0 skipped, 1 missing"),
    ],
)
def test_what_a_reader_must_not_miss(db, format, results, said):
    assert said in rendered(db, store_run(db, results), format)


def test_colour_is_only_for_a_terminal(db, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    def is_coloured(stream):
        reports.render(db, run, summarize(db, run), "text", stream)
        return "\x1b[" in stream.getvalue()

    run = store_run(db, attempts("P F"))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert (is_coloured(Terminal()), is_coloured(io.StringIO())) == (True, False)
    monkeypatch.setenv("NO_COLOR", "1")
    assert not is_coloured(Terminal())


def test_wide_characters_keep_a_table_aligned():
    assert aligned([("日付", "1"), ("date", "22")]) == ["日付   1", "date  22"]


def test_text_cannot_drive_a_terminal_or_forge_a_line(db, hostile):
    assert not re.search("[\x00\x1b\u202e]|^PASS", rendered(db, hostile, "text"), re.MULTILINE)


def test_text_stays_text_in_markdown(db, hostile):
    page = MarkdownIt("commonmark").enable("table").render(rendered(db, hostile, "markdown"))
    tags = {"h2", "h3", "p", "ul", "li", "code", "strong", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", page)) == tags
    assert not re.search("@team|http://|<strong>b<", re.sub("<code>.*?</code>", "", page))


def test_text_stays_text_in_json_and_xml(db, hostile):
    assert json.loads(rendered(db, hostile, "json"))["suites"][0]["outcomes"][0]["answer"] == HOSTILE
    assert "<img src=x> ]]>" in ElementTree.fromstring(rendered(db, hostile, "junit")).find(".//failure").text


def test_markdown_fits_a_comment_whatever_the_run(db):
    said = {"mismatches": (Mismatch("rows", "界" * 2000),) * 9}
    names = [f"{n}{'界' * 99}" for n in range(400)]
    results = [
        outcome(n, "FAIL", suite=name, failure_class=name, warnings=(name,), **said) for n, name in enumerate(names)
    ]
    text = rendered(db, store_run(db, results), "markdown")
    assert len(text.encode()) < 60_000
    assert text.startswith("## Evals: FAILED")
    assert "### What decided the verdict" in text


def test_junit_counts_what_it_lists(db):
    results = attempts("PF DS P") + attempts("FP", first=3, suite="gaps")
    run = store_run(db, results, suites=[Suite(name="s"), Suite(name="gaps", kind="quality-gap")], status="cancelled")
    root = ElementTree.fromstring(rendered(db, run, "junit"))
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, *root):
        assert all(int(element.get(name)) == len(element.findall(f".//{tag}")) for name, tag in tags.items())
    assert [root.get(name) for name in tags] == ["8", "1", "2", "2"]


def test_json_has_the_fixed_shape_in_suite_order(db):
    seen = {"intent": "QUERY", "model": "m1", "answer": "APAC led.", "input_tokens": 900, "output_tokens": 80}
    report = json.loads(rendered(db, store_run(db, attempts("FP PFp", score=2, **seen)[::-1], confirm=1), "json"))
    [suite] = report["suites"]
    assert report["totals"] == suite["totals"] == {"total": 4, "passed": 2, "failed": 2, "degraded": 0, "skipped": 0}
    assert (suite["passRate"], suite["passHatK"], suite["cost"]) == (0.5, {"1": 0.5, "2": 0}, None)
    assert [(each["caseName"][-1], each["repeat"]) for each in suite["outcomes"]] == [
        ("0", 1),
        ("0", 2),
        ("1", 1),
        ("1", 2),
    ]
    expected = {
        "status": "FAIL",
        "cause": None,
        "score": 2,
        "mismatches": [{"path": "rows[0].region", "message": 'expected "EMEA", got "APAC"'}],
        "durationMs": 100,
        "actualIntent": "QUERY",
        "actualModel": "m1",
        "answer": "APAC led.",
        "usage": {"inputTokens": 900, "outputTokens": 80},
    }
    assert {name: suite["outcomes"][0][name] for name in expected} == expected


@pytest.mark.parametrize("status", ["running", "completed", "interrupted", "cancelled"])
def test_a_run_with_no_result_is_reported_and_never_passes(db, tmp_path, status):
    run = replace(store_run(db, attempts("P P")), status=status)
    db.execute("DELETE FROM results")
    reports.write_all(db, run, summarize(db, run), tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == sorted(reports.FILES.values())
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert (report["status"], report["missing"], report["suites"][0]["accuracy"]) == (status, 2, None)
    assert report["exitCode"] != 0
    assert "no result for 2 of 2 attempts" in rendered(db, run, "text")
