"""The analyst through the real command: a stand-in provider, and a real SQLite warehouse."""

import json
import re
import sqlite3
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support.project import write_config, write_suite
from tests.support.providers import APIS, overflow, provider, reply, seen
from tests.support.server import Response, Server

ORDERS = [("EMEA", 70), ("APAC", 55), ("EMEA", 30)]
REVENUE = "SELECT region, SUM(amount) AS revenue FROM orders GROUP BY region"
ROWS = [{"region": "APAC", "revenue": 55}, {"region": "EMEA", "revenue": 100}]
NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
SEMANTIC_MODEL = """
description: The fiscal year starts in February.
tables:
  orders:
    description: One row for each sale
    fields:
      region: Where it was sold
      takings: {sql: SUM(amount), synonyms: [turnover]}
"""


def use(tool, **arguments):
    return reply(calls=[(tool, arguments)])


def sql(text):
    return use("run_sql", sql=text)


def answer(result=1):
    return use("answer", text="EMEA led.", result=result)


def told(request):
    return [text for role, text in seen(request).messages if role == "tool"]


@pytest.fixture
def shop(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db, db:
        db.execute("CREATE TABLE orders (region TEXT, amount INTEGER)")
        db.execute("CREATE TABLE productCategories (id INTEGER)")
        db.executemany("INSERT INTO orders VALUES (?, ?)", ORDERS)
    return tmp_path / "shop.db"


@pytest.fixture
def run(cli, tmp_path, shop):
    """Ask one question. The model's turns go by the length of the conversation, so a matrix can share them."""

    def run(*turns, case=None, warehouse=None, handler=None, flags=(), **settings):
        def in_turn(request):
            said = turns[min(len(told(request)), len(turns) - 1)]
            return provider(said)(request)

        with Server(handler or in_turn) as server:
            target = {"type": "model", "api": "openai-chat", "baseUrl": server.url, "model": "m", "warehouse": "shop"}
            warehouses = {"shop": {"url": "sqlite:///shop.db", **(warehouse or {})}}
            write_config(tmp_path, {"it": target | settings}, warehouses=warehouses)
            write_suite(tmp_path, [{"name": "c", "question": "Revenue?", **(case or {"referenceSql": REVENUE})}])
            done = cli("run", *flags)
        assert "Traceback" not in done.stderr
        attempts = [json.loads(line) for line in cli("export", "latest").stdout.splitlines()]
        first = attempts[0] if attempts else {}
        steps = (first.get("reply") or {}).get("steps")
        return SimpleNamespace(done=done, attempts=attempts, steps=steps, requests=server.requests, **first)

    return run


def test_it_reads_an_error_and_tries_again_in_every_dialect(run):
    turns = use("search_fields", query="amounts"), sql("SELECT revenue FROM orders"), sql(REVENUE), answer()
    found = run(*turns, matrix={"api": APIS, "stream": [False, True]}, price={"input": 2, "output": 10})
    assert (found.done.returncode, len(found.attempts), len(found.requests)) == (0, 6, 24)
    for attempt in found.attempts:
        assert (attempt["status"], attempt["actualIntent"], attempt["answer"]) == ("PASS", "QUERY", "EMEA led.")
        assert attempt["reply"]["rows"] == ROWS
        assert [step["error"] for step in attempt["reply"]["steps"]] == [None, "no such column: revenue", None]
        assert (attempt["inputTokens"], attempt["outputTokens"]) == (40, 20)
        assert attempt["cost"] == pytest.approx((40 * 2 + 20 * 10) / 1e6)
        assert (attempt["reply"]["firstTokenMs"] is not None) == attempt["target"].endswith("true")
    last_turns = [results for request in found.requests if len(results := told(request)) == 3]
    assert [results[1] for results in last_turns] == ["Error: no such column: revenue"] * 6


def test_wrong_rows_fail_and_the_model_never_sees_what_is_expected(run):
    case = {"referenceSql": REVENUE, "notes": "Watch the totals."}
    found = run(sql("SELECT region, MAX(amount) AS revenue FROM orders GROUP BY region"), answer(), case=case)
    assert (found.done.returncode, found.status, found.cost) == (1, "FAIL", None)
    assert not any(b"SUM(" in request.body or b"Watch" in request.body for request in found.requests)


@pytest.mark.parametrize(
    ("ending", "rows"),
    [(answer(1), ROWS), (answer(0), None), (reply("EMEA led."), [{"n": 1}])],
    ids=["named", "none", "latest"],
)
def test_the_rows_are_those_of_the_result_that_the_answer_names(run, ending, rows):
    assert run(sql(REVENUE), sql("SELECT 1 AS n"), ending).reply["rows"] == rows


@pytest.mark.parametrize(("ending", "rows"), [(reply("See the chart."), ROWS), (answer(0), None)])
def test_a_chart_is_checked_against_its_result_and_can_be_expected(run, ending, rows):
    charts = use("make_chart", type="bar", result=1, x="area"), use("make_chart", type="Bar", result=1, x="region")
    found = run(sql(REVENUE), sql("SELECT 1"), *charts, ending, case={"expectedChart": "bar"})
    assert (found.status, found.reply["rows"]) == ("PASS", rows)
    assert found.steps[2]["error"] == '"x" must be one column of the result: region, revenue'


@pytest.mark.parametrize("refusal", [use("refuse", reason="No weather here."), reply("No weather.", stop="refused")])
def test_it_may_refuse(run, refusal):
    found = run(sql(REVENUE), refusal, case={"expectedIntent": "REFUSED", "expectedRefusalContains": "No weather"})
    assert (found.status, found.reply["rows"], len(found.steps)) == ("PASS", None, 1)


def test_each_misuse_of_a_tool_is_a_step_that_the_model_is_told_of(run):
    mistakes = {
        'no tool "shell"': use("shell"),
        "not a JSON object": reply(calls=[("run_sql", '{"sql":')]),
        '"sql" is required': use("run_sql", query=REVENUE),
        'did you mean "orders"': use("describe_table", table="order"),
        "no query has given a result": answer(),
        "must be one of bar": use("make_chart", type="donut"),
    }
    found = run(*mistakes.values(), sql(REVENUE), answer(7), answer())
    results = told(found.requests[-1])
    assert found.status == "PASS" and "from 1 to 1" in results[-1]
    assert [words for words, result in zip(mistakes, results, strict=False) if words not in result] == []


def test_an_answer_beside_a_failed_call_is_not_taken(run):
    both = reply(calls=[("answer", {"text": "Too soon.", "result": 0}), ("run_sql", {"sql": "SELECT nothing"})])
    found = run(handler=provider(both, sql(REVENUE), answer()))
    assert (found.status, found.answer, len(told(found.requests[1]))) == ("PASS", "EMEA led.", 2)


REJECTED = Response({"error": {"code": "tool_use_failed", "message": "Bad call."}}, 400)


@pytest.mark.parametrize(
    "turn",
    [sql(REVENUE), answer(9), REJECTED, reply(calls=[("run_sql", {"sql": REVENUE})] * 50)],
    ids=["queries", "bad answers", "rejected calls", "many at once"],
)
def test_running_out_of_steps_is_the_agents_failure(run, turn):
    found = run(turn, maxSteps=3)
    assert (found.done.returncode, found.status, len(found.steps)) == (1, "FAIL", 3)
    assert "after 3 steps (maxSteps)" in found.mismatches[0]["message"] and len(found.requests) <= 4


def test_the_answer_takes_no_step(run):
    assert run(sql(REVENUE), answer(), maxSteps=1).status == "PASS"


def test_the_model_sees_a_preview_and_the_check_sees_every_row(run):
    many = f"{NUMBERS} LIMIT 500"
    found = run(sql(many), answer(), case={"referenceSql": many}, previewRows=3)
    shown = json.loads(told(found.requests[1])[0])
    assert (shown["rowCount"], shown["rows"], "3 of 500" in shown["note"]) == (500, [[1], [2], [3]], True)
    assert (found.status, len(found.reply["rows"])) == ("PASS", 500)


def test_an_endless_result_is_cut_and_never_passes_as_the_whole(run):
    found = run(sql(NUMBERS), answer(), case={"referenceSql": f"{NUMBERS} LIMIT 20"}, maxRows=20)
    assert (len(found.reply["rows"]), found.reply["rowsTruncated"]) == (20, True)
    assert found.status != "PASS" and "incomplete" in told(found.requests[1])[0]


def test_wide_values_are_cut_for_the_model(run):
    found = run(sql(f"SELECT printf('%.9999c', 'x') AS wide FROM ({NUMBERS} LIMIT 200)"), answer(), previewRows=200)
    assert len(told(found.requests[1])[0]) < 17_000 and len(found.reply["rows"][0]["wide"]) == 9999


def test_a_slow_query_is_stopped_and_the_model_may_try_another(run):
    found = run(sql(f"SELECT COUNT(*) FROM ({NUMBERS})"), sql(REVENUE), answer(), warehouse={"timeout": 3})
    assert found.status == "PASS" and "timeout" in found.steps[0]["error"]


def test_results_are_shortened_when_they_overflow_the_window(run):
    turns = provider(sql(f"SELECT i * 1e9 FROM ({NUMBERS} LIMIT 50)"), sql(REVENUE), overflow(), answer(2))
    found = run(handler=turns)
    long, short = told(found.requests[-1])
    assert long.endswith("[shortened to fit the context window]") and json.loads(short)["rowCount"] == 2
    assert (found.status, len(found.steps[0]["output"]["rows"])) == ("PASS", 50)


def test_a_prompt_that_cannot_fit_has_no_verdict(run):
    found = run(overflow())
    assert (found.done.returncode, found.status, found.cause) == (2, "DEGRADED", "target")


def test_the_models_sql_changes_nothing_and_reads_no_file(run, shop, tmp_path):
    (tmp_path / "other.db").write_bytes(before := shop.read_bytes())
    (tmp_path / "private.txt").write_text("for no model's eyes")
    forbidden = [
        "DELETE FROM orders",
        "WITH x AS (SELECT 1) DELETE FROM orders",
        "SELECT 1; DROP TABLE orders",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'copy.db'",
        "SELECT readfile('private.txt')",
    ]
    found = run(*map(sql, forbidden), sql(REVENUE), answer())
    assert found.status == "PASS" and all(step["error"] for step in found.steps[:-1])
    assert shop.read_bytes() == before and not (tmp_path / "copy.db").exists()
    assert b"eyes" not in found.requests[-1].body


def test_nor_does_it_on_duckdb_whose_queries_can_name_files(run, tmp_path):
    pytest.importorskip("duckdb_engine")
    pytest.importorskip("duckdb").connect(tmp_path / "shop.duckdb").execute("CREATE TABLE t (n INT)").close()
    (tmp_path / "private.csv").write_text("words\nfor no model's eyes\n")
    forbidden = [f"SELECT * FROM {source}" for source in ("'private.csv'", "read_text('private.csv')", "glob('*')")]
    warehouse = {"url": "duckdb:///shop.duckdb"}
    found = run(*map(sql, forbidden), answer(0), warehouse=warehouse, case={"expectedAnswerContains": ["EMEA"]})
    assert [bool(step["error"]) for step in found.steps] == [True] * 3 and b"eyes" not in found.requests[-1].body


@pytest.mark.parametrize("settings", [{}, {"semanticModel": "shop.model.yaml"}], ids=["schema", "semantic model"])
@pytest.mark.parametrize("url", ["sqlite:///missing.db", "sqlite:///shop.model.yaml"])
def test_a_warehouse_that_is_down_costs_no_tokens_and_is_no_failure(run, tmp_path, settings, url):
    (tmp_path / "shop.model.yaml").write_text(SEMANTIC_MODEL)
    found = run(answer(0), warehouse={"url": url}, case={"expectedAnswerContains": ["EMEA"]}, **settings)
    assert (found.done.returncode, found.status, found.requests) == (2, "DEGRADED", [])
    assert 'warehouse "shop"' in found.mismatches[0]["message"]


def test_a_warehouse_that_breaks_midway_is_no_failure_and_what_was_spent_counts(run, shop):
    def break_it(request):
        shop.write_bytes(b"not a database" * 1000)
        return sql(REVENUE)

    found = run(break_it, case={"expectedRows": ROWS}, price={"input": 1, "output": 0})
    assert (found.status, found.cause, found.inputTokens, found.cost) == ("DEGRADED", "target", 10, 10 / 1e6)


def test_without_a_semantic_model_it_searches_the_schema(run):
    found = run(use("search_fields", query="category"), use("describe_table", table="ORDERS"), answer(0))
    assert "dialect is sqlite. The tables are: orders, productCategories." in seen(found.requests[0]).system
    assert [table["name"] for table in found.steps[0]["output"]] == ["productCategories"]
    assert found.steps[1]["output"]["fields"] == [
        {"name": "region", "type": "TEXT"},
        {"name": "amount", "type": "INTEGER"},
    ]


def test_a_semantic_model_takes_the_place_of_the_schema(run, tmp_path):
    (tmp_path / "shop.model.yaml").write_text(SEMANTIC_MODEL)
    found = run(use("search_fields", query="turnover"), answer(0), semanticModel="shop.model.yaml")
    system = seen(found.requests[0]).system
    assert "starts in February" in system and "productCategories" not in system
    assert "SUM(amount)" in told(found.requests[1])[0] and "lacks" not in found.done.stderr


def test_names_that_the_warehouse_lacks_are_warned_of(run, tmp_path):
    (tmp_path / "shop.model.yaml").write_text("tables: {main.Orders: {fields: [Region, amont]}, sales: {fields: [a]}}")
    assert "main.Orders.amont, sales" in run(answer(0), semanticModel="shop.model.yaml").done.stderr


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"semanticModel": "bad.model.yaml"}, "bad.model.yaml:3: UNKNOWN_FIELD"),
        ({"semanticModel": "none.model.yaml"}, "none.model.yaml"),
        ({"systemPrompt": {"file": "none.md"}}, "none.md:1: UNREADABLE_FILE"),
        ({"toolDescriptions": {"run_sq": "Run."}}, 'did you mean "run_sql"'),
    ],
)
def test_a_broken_setup_asks_nothing(run, tmp_path, settings, words):
    (tmp_path / "bad.model.yaml").write_text("tables:\n  orders:\n    feilds: [a]\n")
    found = run(answer(0), **settings)
    assert (found.done.returncode, found.requests, found.attempts) == (2, [], [])
    assert words in found.done.stdout + found.done.stderr


def test_as_of_sets_the_time_for_the_model_and_for_its_sql(run):
    case = {"asOf": "2025-03-05T10:00:00", "expectedRows": [{"day": "2025-03-04"}]}
    found = run(sql("SELECT date('now', '-1 day') AS day"), answer(), case=case)
    assert found.status == "PASS" and "Wednesday 2025-03-05 10:00:00" in seen(found.requests[0]).system


def test_prompts_are_stored_with_the_run_so_that_an_edit_can_be_compared(run, cli, tmp_path):
    settings = {"systemPrompt": {"file": "prompt.md"}, "toolDescriptions": {"run_sql": "Run SQLite."}}
    (tmp_path / "prompt.md").write_text("Be quick.")
    before = run(answer(0), **settings)
    (tmp_path / "prompt.md").write_text("Always query.")
    after = run(sql(REVENUE), answer(), **settings)
    request = seen(after.requests[0])
    assert request.system.startswith("Always query.") and request.tools["run_sql"] == "Run SQLite."
    bundle = cli("bundle", before.runId).stdout
    assert "Be quick." in bundle and "Run SQLite." in bundle and "Always query." not in bundle
    (comparison,) = json.loads(cli("compare", before.runId, after.runId, "--format", "json").stdout)["comparisons"]
    (change,) = comparison["promptChanges"]
    assert change["name"] == "systemPrompt" and re.search(r"^-Be quick.\n\+Always query.", change["diff"], re.MULTILINE)
    assert len(comparison["fixed"]) == 1


def test_a_run_is_not_resumed_with_another_prompt(run, cli, tmp_path):
    (tmp_path / "prompt.md").write_text("Be quick.")
    assert run(Response({}, 401), systemPrompt={"file": "prompt.md"}).status == "DEGRADED"
    (tmp_path / "prompt.md").write_text("Always query.")
    done = cli("resume", "latest", "--degraded")
    assert done.returncode == 2 and "prompts of it" in done.stderr


def test_a_matrix_crosses_models_prompts_and_params(run):
    matrix = {"model": ["a", "b"], "systemPrompt": {"terse": "T", "kind": "K"}, "params.temperature": [0, 0.5]}
    found = run(sql(REVENUE), answer(), matrix=matrix)
    names = {f"it-{model}-{prompt}-{heat}" for model in "ab" for prompt in ("terse", "kind") for heat in (0, 0.5)}
    assert {attempt["target"] for attempt in found.attempts} == names
    sent = Counter((seen(each).model, seen(each).system[0], each.json["temperature"]) for each in found.requests)
    assert sent == {(model, prompt, heat): 2 for model in "ab" for prompt in "TK" for heat in (0, 0.5)}
