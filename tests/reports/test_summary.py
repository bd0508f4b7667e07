import html
import json
import os
import pty
from xml.etree import ElementTree

import pytest

from runner.core.explanation import Explanation
from runner.core.outcome import Mismatch, Result, Trace
from runner.core.reply import Reply
from runner.core.secrets import Secrets
from runner.core.suite import Case, Suite
from runner.store import explanations
from tests.engine.test_conversations import project, run, wrong_agent
from tests.support.project import case, echo, write_config, write_suite
from tests.support.server import Response, Server, free_port
from tests.support.stored import outcome, store_run
from tests.support.verdicts import attempts, rendered


def explained(db, pattern, causes):
    results = attempts(pattern)
    stored = store_run(db, results)
    for result, cause in zip((each for each in results if each.status == "FAIL"), causes.split(), strict=True):
        why = Explanation(causes=(cause,), summary=f"Has a wrong {cause}.", shared=(f"get the {cause} wrong",))
        explanations.put(db, stored, result, why, Secrets())
    return stored


@pytest.mark.parametrize("columns", [80, 120])
@pytest.mark.parametrize(("suites", "targets"), [(1, 1), (40, 1), (12, 4), (3, 30)])
def test_a_pass_fits_a_screen(db, monkeypatch, columns, suites, targets):
    monkeypatch.setenv("COLUMNS", str(columns))
    results = [outcome(n, suite=f"suite-{n}", target=f"target-{t}") for n in range(suites) for t in range(targets)]
    lines = rendered(db, store_run(db, results), "summary").splitlines()
    assert len(lines) <= 16
    assert max(map(len, lines)) <= columns
    assert lines[-3] == f"{suites * targets} passed"
    assert lines[-2].startswith("PASSED")


def test_a_regression_is_not_hidden_by_known_failures(db):
    base = store_run(db, attempts("F " * 40 + "P P F"))
    stored = store_run(db, attempts("F " * 40 + "F P P"), baseline=base.id)
    text = rendered(db, stored, "summary")
    assert "FAIL s/case-40 (broken)" in text
    assert "1 case fixed since the baseline: s/case-42" in text
    assert "2 passed, 1 failed, 40 known failures\nFAILED (exit 1): 1 case broken" in text
    assert "case-0" not in text and "inconclusive" not in text
    assert text.endswith(f"Next: evalrunner show {stored.id} s/case-40\n")
    comment = rendered(db, stored, "markdown")
    assert comment.index("`case-40` in") < comment.index("`case-0`")
    assert "decided by the cases that it names" in rendered(db, stored, "text")


def test_failures_that_the_gates_let_off_are_only_counted(db):
    results = attempts("Fpp P") + attempts("F", 2, suite="gaps")
    stored = store_run(db, results, confirm=2, suites=[Suite(name="s"), Suite(name="gaps", kind="quality-gap")])
    text = rendered(db, stored, "summary")
    assert "1 passed, 1 excused flaky failure, 1 quality-gap failure\nPASSED" in text
    assert "FAIL" not in text


@pytest.mark.parametrize("format", ["summary", "markdown", "junit"])
def test_the_rows_that_differ_are_a_table(db, format):
    expected = [{"region": "APAC", "total": 1}, {"region": "EMEA", "total": 2}]
    wrong = Mismatch("rows[1].total", "expected numeric 2.0 but actual is not a number: null")
    reply = Reply(rows=[expected[0], {"region": "EMEA", "total": None}])
    result = Result(outcome(0, "FAIL", mismatches=(wrong,), sql="SELECT 1"), Trace(reply=reply))
    cases = {0: Case(name="case-0", question="Totals?", expected_rows=expected)}
    text = " ".join(rendered(db, store_run(db, [result], cases=cases), format).split())
    assert "region total expected EMEA 2 got EMEA NULL" in text
    assert "Totals?" in text and "SELECT 1" in text and "APAC" not in text


def test_numbers_are_shown_plainly_and_text_stays_text(db):
    wrong = (Mismatch("rows[0].n", "expected 2.0 ± tol(0.0,0.0), got 3.5"), Mismatch("answer", "\x1b[2J\nPASSED"))
    text = rendered(db, store_run(db, [outcome(0, "FAIL", case="a\x1b b", mismatches=wrong)]), "summary")
    assert "rows[0].n: expected 2, got 3.5" in text
    assert "\x1b" not in text and "\nPASSED" not in text


@pytest.mark.parametrize("format", ["junit", "html", "markdown", "text", "json"])
def test_only_text_and_json_keep_saikus_notation(db, format):
    stored = "expected 1.0E7 ± tol(1.0E-4,0.01), got 1.25E7"
    run = store_run(db, [outcome(0, "FAIL", mismatches=(Mismatch("rows[0].a: b", stored),))])
    text, is_saikus = html.unescape(rendered(db, run, format)), format in ("text", "json")
    assert (stored in text) == is_saikus
    assert ("expected 10000000 ± 0.0001 or 1%, got 12500000" in text) != is_saikus


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ('expected "null", got ""', 'expected "null", got NULL or ""'),
        ('expected "", got "null"', 'expected NULL or "", got "null"'),
        ('expected "a", got "it got null, then 0"', 'expected "a", got "it got null, then 0"'),
        ('missing row {"a":null,"b":"null"}', 'missing row {"a":NULL,"b":"null"}'),
        ("expected numeric 2.0 but actual is not a number: null", "expected 2, got NULL"),
    ],
)
def test_a_null_is_not_confused_with_a_text(db, stored, shown):
    run = store_run(db, [outcome(0, "FAIL", mismatches=(Mismatch("rows[0].a", stored),))])
    assert shown in rendered(db, run, "summary")


def test_a_gap_suite_with_gates_is_not_said_never_to_fail_the_run(db):
    for gates, can_fail in ((None, False), ({"minPassRate": 0.5}, True)):
        run = store_run(db, attempts("F"), suites=[Suite(name="s", kind="quality-gap", gates=gates)])
        assert ("never fail the run" not in rendered(db, run, "text")) == can_fail


def test_counts_of_rows_and_columns_are_worded(db):
    wrong = (
        Mismatch("rows", "expected 1 row(s), but the reply has no rows"),
        Mismatch("columns", "expected 2 column(s), got 3"),
    )
    text = rendered(db, store_run(db, [outcome(0, "FAIL", mismatches=wrong)]), "summary")
    assert "expected 1 row, but" in text and "expected 2 columns, got 3" in text
    assert "evalrunner accept" not in text  # which would refuse a reply with no rows


def test_show_words_numbers_as_the_summary_does(db, cli):
    wrong = (Mismatch("rows[0].n", "expected 2.0 ± tol(0.0,1.0E-9), got 3.5"),)
    stored = store_run(db, [outcome(0, "FAIL", mismatches=wrong)])
    assert "rows[0].n: expected 2, got 3.5" in cli("show", stored.id, "case-0").stdout


def test_hints_are_about_the_first_failure_shown_and_nothing_is_said_twice(cli, tmp_path):
    target = {"type": "command", "command": ["echo", "{{question}}"], "runSql": True}
    write_config(tmp_path, {"a": target}, warehouses={"shop": {"url": "demo"}}, explain=True)
    questions = ("SELECT 2", "SELECT nope", "SELECT nor")
    write_suite(
        tmp_path, [{"name": f"c{n}", "question": q, "referenceSql": "SELECT 1"} for n, q in enumerate(questions)]
    )
    text = cli("run", "--format", "summary").stdout
    assert [line.split()[-1] for line in text.splitlines() if "evalrunner " in line] == ["s/c0", "s/c0"]
    assert text.count("no such column: nope") == 1 and "Answer" not in text


def test_a_target_that_gave_no_usable_reply_is_next_asked_one_question(cli, tmp_path):
    with Server(lambda _: Response({"output": "unread"})) as server:
        write_config(tmp_path, {"a": server})
        write_suite(tmp_path, [case(0)])
        assert cli("run", "--format", "summary").stdout.endswith("Next: evalrunner ask 'item 0.' -t a\n")


def test_every_report_leads_with_the_commonest_cause(db, cli):
    stored = explained(db, "F F F F F F P", "order filter filter filter filter order")
    texts = [rendered(db, stored, format) for format in ("summary", "markdown", "junit")]
    for text in (*texts, cli("bundle", stored.id).stdout):
        assert text.index("filter: 4 failures") < text.index("4 of these get the filter") < text.index("order: 2 fail")
        assert "Has a wrong filter." in text and "Has a wrong order." in text
    assert ElementTree.fromstring(texts[2]).find(".//failure").get("message") == "order: Has a wrong order."


def test_compare_says_which_causes_grew(db, cli):
    base, candidate = explained(db, "F F P P", "filter order"), explained(db, "F P F F", "filter filter filter")
    text = cli("compare", base.id, candidate.id).stdout
    assert "Causes that grew\n  filter  1 → 3 cases\n    2 of the new ones get the filter wrong" in text
    assert "Causes that shrank\n  order  1 → 0 cases" in text
    unexplained = store_run(db, attempts("F P P P"))
    [found] = json.loads(cli("compare", unexplained.id, candidate.id, "--format", "json").stdout)["comparisons"]
    assert found["causeChanges"] is None


def test_a_conversation_shows_its_deciding_turn(cli, tmp_path):
    with Server(wrong_agent) as server:
        project(tmp_path, server)
        run(cli)
    for format in ("summary", "markdown", "junit"):
        text = cli("report", "latest", "--format", format).stdout
        assert all(part in text for part in ("turn 2 of 3", "Agent: By what?", "By region"))


def test_a_terminal_gets_the_summary_and_a_skipped_case_its_reason(cli, tmp_path):
    ours, theirs = pty.openpty()
    with Server(echo) as server, os.fdopen(ours, "rb", buffering=0) as screen, os.fdopen(theirs, "wb") as terminal:
        write_config(tmp_path, {"t": server})
        write_suite(tmp_path, [case(0), case(1, skip="the table is gone")])
        cli("run", "--out", "out", capture_output=False, stdout=terminal, env={**os.environ, "NO_COLOR": "1"})
        text = screen.read(10_000).decode()
    assert "SKIPPED s/case-1: the table is gone" in text and "see out/report.html" in text
    assert (tmp_path / "out" / "report.html").read_text().startswith("<!doctype html>")
    assert cli("report", "latest").stdout.startswith("Suite: s")
    assert "Why it was skipped\n  the table is gone" in cli("show", "latest", "case-1").stdout


def test_notify_posts_the_verdict_with_no_markup_and_keeps_its_url_secret(cli, tmp_path):
    with Server(echo) as agent, Server(lambda request: Response(request.target, status=500)) as chat:
        write_config(tmp_path, {"t": agent})
        write_suite(tmp_path, [case(0, name="<!channel> @here `x`", expectedAnswerContains=["no"])])
        done = cli("run", "--notify", f"{chat.url}/hunter2secret")
        refused = cli("nightly", "-t", "absent", "--notify", chat.url)
    posted, error = (request.json["text"] for request in chat.requests)
    assert "FAILED" in posted and "`s/&lt;!channel&gt; @\u2060here 'x'`" in posted
    assert (done.returncode, refused.returncode) == (1, 2)
    assert "not delivered: the server answered HTTP 500" in done.stderr and "absent" in error
    stored = b"".join(path.read_bytes() for path in (tmp_path / "results").rglob("*") if path.is_file())
    assert b"hunter2" not in stored + (done.stdout + done.stderr).encode()


@pytest.mark.parametrize("url", ["hunter2", "http://127.0.0.1:{}/hunter2"])
def test_a_failed_delivery_leaves_a_pass_alone(cli, tmp_path, url):
    with Server(echo) as agent:
        write_config(tmp_path, {"t": agent})
        write_suite(tmp_path, 1)
        done = cli("run", "--notify", url.format(free_port()))
    assert done.returncode == 0
    assert "not delivered" in done.stderr and "hunter2" not in done.stderr
