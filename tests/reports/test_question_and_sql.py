"""The question and the agent's SQL appear wherever a failure does."""

import html
import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from runner.core.outcome import Mismatch, Result, Trace
from runner.core.reply import Reply, Step
from runner.core.secrets import TAGGED
from runner.core.suite import Case, Suite
from runner.core.transcript import trace_steps
from runner.judge.evidence import QuoteIndex
from runner.reports.result_detail import ResultDetail
from runner.store import results
from tests.support.project import case, write_config, write_suite
from tests.support.server import Server
from tests.support.serving import serving
from tests.support.stored import outcome, store_run
from tests.support.verdicts import attempts, rendered

QUESTION = "Who is <b>over</b> `30` & @active?"
SQL = "SELECT name\n\nFROM singer -- <img src=x> ]]>\n```\n````\n# heading\nWHERE age > 30"
WRONG = (Mismatch("rows", "wrong"),)


def failed(db, status="FAIL", sql=SQL, trace=None, **plan):
    result = Result(outcome(0, status, sql=sql, mismatches=WRONG), trace or Trace(Reply(sql=sql)))
    return store_run(db, [result], cases={0: Case(name="case-0", question=QUESTION, expected_intent="QUERY")}, **plan)


def text_of(page):
    return html.unescape(re.sub("<[^>]*>", "", page))


def test_every_outcome_in_json_has_its_question_and_sql(db):
    run = store_run(db, attempts("PF", sql="SELECT 1") + attempts("DS", first=1))
    [suite] = json.loads(rendered(db, run, "json"))["suites"]
    expected = [("case-0?", "SELECT 1")] * 2 + [("case-1?", None)] * 2
    assert [(each["question"], each["sql"]) for each in suite["outcomes"]] == expected


@pytest.mark.parametrize(
    ("status", "kind", "tag"),
    [("FAIL", "regression", "failure"), ("DEGRADED", "regression", "error"), ("FAIL", "quality-gap", "skipped")],
)
def test_junit_has_them_after_the_mismatches(db, status, kind, tag):
    failed(db, sql="SELECT 'of another run'")
    run = failed(db, status, "SELECT '<a>]]>\x00'\r\nFROM t", suites=[Suite(name="s", kind=kind)])
    text = ElementTree.fromstring(rendered(db, run, "junit")).find(f".//{tag}").text
    assert text == f"rows: wrong\n\nQuestion: {QUESTION}\nSQL:\n  SELECT '<a>]]>\\x00'\n  FROM t"


def test_markdown_has_the_sql_in_a_fence_that_it_cannot_close(db):
    tokens = MarkdownIt("commonmark").parse(rendered(db, failed(db), "markdown"))
    assert [(each.info, each.content) for each in tokens if each.type == "fence"] == [("sql", f"{SQL}\n")]
    assert QUESTION in [part.content for each in tokens for part in each.children or () if part.type == "code_inline"]


def test_the_size_limit_of_markdown_leaves_no_fence_open(db):
    many = [outcome(n, "FAIL", suite=f"s{n}", sql="SELECT 界\n" * 500, mismatches=WRONG) for n in range(100)]
    text = rendered(db, store_run(db, many), "markdown")
    assert len(text.encode()) < 60_000
    assert text.count("```sql\n") == text.count("```\n") > 5
    assert "The rest is left out" in text


def test_the_text_form_stays_as_saiku_has_it(db):
    assert not re.search("SELECT|Who is", rendered(db, failed(db), "text"))


@pytest.mark.parametrize("trace", [None, Trace(pruned=True)])
def test_the_html_report_has_them_as_text(db, trace):
    page = rendered(db, failed(db, trace=trace), "html")
    assert QUESTION in text_of(page)
    assert f"The agent's SQL\n{SQL}" in re.sub(r"SQL\s*", "SQL\n", text_of(page))
    assert "<img" not in page


@pytest.mark.parametrize(
    ("reply", "added"),
    [
        ({}, True),
        ({"answer": "Three."}, True),
        ({"answer": "SELECT a FROM t;"}, False),
        ({"answer": "Here:\n```sql\nSELECT a FROM t;\n```\nDone."}, False),
        ({"steps": (Step("run_sql", {"query": " SELECT a FROM t"}),)}, False),
        ({"steps": (Step("run_sql", "SELECT a FROM t"),)}, False),
        ({"steps": (Step("run_sql", {"query": "SELECT a FROM t WHERE b"}),)}, True),
        ({"answer": "```sql\nSELECT a FROM t2\n```"}, True),
    ],
)
def test_the_transcript_gains_the_sql_unless_it_has_that_very_query(reply, added):
    reply = Reply(sql="SELECT a FROM t", **reply)
    *_, final = trace_steps(reply)
    assert (final.number, "sql" in final.parts) == (len(reply.steps) + 1, added)


def test_a_judge_can_quote_the_sql():
    assert QuoteIndex(Reply(sql=SQL)).doubt(1, "WHERE age > 30") is None


@pytest.mark.parametrize(
    ("trace", "titles"),
    [
        (Trace(Reply(sql="SELECT 1")), ["Step 1: final answer"]),
        (Trace(Reply(sql="SELECT 1", answer="SELECT 1")), ["Step 1: final answer"]),
        (Trace(Reply(sql="SELECT 1", steps=(Step("run", "SELECT 1"),))), ["Step 1: run", "The agent's SQL"]),
        (Trace(pruned=True), ["The agent's SQL"]),
    ],
)
def test_show_names_the_sql_unless_the_final_answer_has_it(db, trace, titles):
    run = failed(db, sql="SELECT 1", trace=trace)
    if trace.pruned:
        db.execute("UPDATE results SET trace = NULL")
    [result] = results.results(db, run)
    assert [
        each.title for each in ResultDetail.read(db, run, result, None).sections() if "SELECT 1" in each.text
    ] == titles


def test_a_real_run_shows_them_everywhere_with_secrets_masked(tmp_path, cli):
    secret = "sk-0123456789abcdef"
    write_suite(tmp_path, [case(0, question="Which token?")])
    with Server(lambda _: {"answer": "No.", "sql": f"SELECT '{secret}' AS token"}) as agent:
        write_config(tmp_path, {"t": (agent, {"headers": {"Authorization": f"Bearer {secret}"}})})
        assert cli("run", "--out", "out").returncode == 1
    texts = {name: (tmp_path / "out" / name).read_text() for name in ("report.json", "junit.xml", "summary.md")}
    for command in ("show latest case-0", "show latest case-0 --format json", "bundle latest"):
        texts[command] = cli(*command.split()).stdout
    with serving(tmp_path) as web:
        listing = web.get("/api/runs/latest/results")
        run_id, [first] = listing.json()["runId"], listing.json()["results"]
        assert first["sql"] == "SELECT '***' AS token"
        for path in (f"/api/runs/latest/results/{first['resultId']}", f"/runs/{run_id}", f"/runs/{run_id}/cases/0"):
            texts[path] = text_of(web.get(path).text)
    for place, text in texts.items():
        assert "Which token?" in text, place
        assert "SELECT '***' AS token" in TAGGED.sub("***", html.unescape(text)), place
        assert secret not in text, place
