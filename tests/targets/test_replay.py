import gzip
import json

import anyio
import pytest
from structlog.testing import capture_logs

from runner.core.errors import EvalError, Fault
from runner.core.reply import Ask, Reply, Step, Usage
from runner.targets import TargetContext, open_target
from runner.targets.replay import ReplayConfig, files
from runner.targets.tables import with_rows_from
from tests.support import tau_bench

QUESTION = "Revenue by region?"
ROWS = [{"region": "EMEA", "revenue": 5}]
SQL = Step("run_sql", {"sql": "SELECT 1"}, ROWS)


@pytest.fixture
def replay(tmp_path):
    def replay(content, repeat=1, file="recorded.jsonl", case="by-region", **fields):
        if isinstance(content, list):
            content = "".join(f"{json.dumps(record)}\n" for record in content)
        (tmp_path / file).write_bytes(content if isinstance(content, bytes) else content.encode())

        async def ask():
            settings = ReplayConfig(type="replay", file=file, **fields)
            async with open_target(settings, TargetContext("again", None, None, None, tmp_path)) as target:
                return await target.ask(Ask(question=QUESTION, suite="sales", case=case, repeat=repeat))

        return anyio.run(ask)

    return replay


def test_each_repeat_has_its_own_recording_and_none_is_reused(replay):
    records = [{"case": "by-region", "answer": "one"}, {"case": "by-region", "answer": "two"}]
    assert [replay(records, repeat).answer for repeat in (1, 2)] == ["one", "two"]
    assert replay([records[0] | {"repeat": 2}, records[1] | {"repeat": 1}]).answer == "two"
    with pytest.raises(Fault, match="no repeat 3 of this case; its last is 2"):
        replay(records, 3)


@pytest.mark.parametrize(
    ("fields", "unknown"), [({}, True), ({"steps": []}, False), ({"steps": [], "stepsUnknown": True}, True)]
)
def test_a_recording_without_a_trace_stays_without_one(replay, fields, unknown):
    assert replay([{"case": "by-region", "answer": "one", **fields}]).steps_unknown == unknown


def test_a_recording_is_found_by_suite_and_case_then_case_then_question(replay):
    records = [
        {"suite": "other", "case": "by-region", "answer": "another suite's"},
        {"question": " Revenue by\nregion? ", "answer": "question"},
        {"case": "by-region", "answer": "case"},
        {"suite": "sales", "case": "by-region", "answer": "suite"},
    ]
    assert [replay(records[:count]).answer for count in (4, 3, 2)] == ["suite", "case", "question"]
    with pytest.raises(Fault, match="no recording of this case"):
        replay(records[:1])


@pytest.mark.parametrize(("recorded", "asked"), [("re\u0301gion", "région"), ("région", "re\u0301gion")])
def test_an_accent_is_the_same_however_it_is_encoded(replay, recorded, asked):
    assert replay([{"case": recorded, "answer": "found"}], case=asked).answer == "found"


def test_a_recording_of_another_question_is_not_scored(replay):
    with pytest.raises(Fault, match="answers another question"):
        replay([{"case": "by-region", "question": "Costs?", "answer": "5"}])


def test_one_of_several_targets_must_be_chosen(replay):
    records = [{"target": name, "case": "by-region", "answer": name} for name in ("old", "new")]
    assert replay(records, target="new").answer == "new"
    assert replay([*records, records[0] | {"target": "again", "answer": "namesake"}]).answer == "namesake"
    with pytest.raises(EvalError, match="choose one with `target`"):
        replay(records)


ONE = {"case": "by-region", "answer": "é"}


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff\r\n" + json.dumps(ONE, ensure_ascii=False) + "  \r\n\r\n",
        json.dumps(ONE, indent=2),
        json.dumps([ONE]),
        json.dumps(ONE | {"repeat": 1.0}),
        json.dumps([ONE], indent=0),
    ],
)
def test_the_file_as_people_save_it(replay, content):
    assert replay(content).answer == "é"
    assert replay(gzip.compress(content.encode()), file="recorded.jsonl.gz").answer == "é"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no recordings"),
        ('{"case": "a"}\n\n{"case": ', "jsonl:3: not JSON"),
        ('[\n{"case": "a"},\n{case}\n]', "jsonl:3: not JSON"),
        ("5", "jsonl:1: a recording should be a JSON object"),
        ('[{"case": "a"}, {"answer": "Hi"}]', r"jsonl:1 \(item 2\): it does not say which case"),
        ('{"case": "a", "repeat": 0}', '"repeat" counts from 1'),
        ('{"case": "a"}\n{"case": "a", "repeat": 1}', 'jsonl:2: repeat 1 of "a" is already recorded at .*jsonl:1'),
        ('{"case": "a", "messages": "Hi"}', "messages should be a list"),
        ('{"case": "a", "messages": [{"role": "assistant", "tool_calls": [5]}]}', "wrong shape"),
        ('{"resourceSpans": [{"scopeSpans": [{"spans": [{}]}]}]}', "'traceId' is missing"),
        ('{"case": "a", "messages": [{"type": "ai", "content": "Hi"}]}', 'no message has a "role"'),
        ("[" * 100_000, "not JSON"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
    ids=range(13),
)
def test_a_broken_file_is_refused_with_its_line(replay, content, message):
    with pytest.raises(EvalError, match=message):
        replay(content)


def test_only_json_lines_may_be_larger_than_the_limit(replay, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_DOCUMENT", 100)
    assert replay([ONE] * 10, 10).answer == "é"
    with pytest.raises(EvalError, match="one recording on each line"):
        replay(json.dumps([ONE] * 10, indent=1))


def call(call_id, sql="SELECT 1"):
    return {"id": call_id, "type": "function", "function": {"name": "run_sql", "arguments": json.dumps({"sql": sql})}}


CONVERSATIONS = {
    "chat": [
        {"role": "assistant", "content": "Let me look.", "tool_calls": [call("a")]},
        {"role": "tool", "tool_call_id": "a", "content": json.dumps(ROWS)},
        {"role": "assistant", "content": [{"type": "text", "text": "EMEA led."}]},
    ],
    "functions": [
        {"role": "assistant", "content": None, "function_call": call("")["function"]},
        {"role": "function", "name": "run_sql", "content": ROWS},
        {"role": "assistant", "content": "EMEA led."},
    ],
    "anthropic": [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "run_sql", "input": SQL.input}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": json.dumps(ROWS)}]},
        {"role": "assistant", "content": [{"type": "text", "text": "EMEA led."}]},
    ],
    "responses": [
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "id": "fc_1", "call_id": "a", **call("")["function"]},
        {"type": "function_call_output", "call_id": "a", "output": json.dumps(ROWS)},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "EMEA led."}]},
    ],
}


@pytest.mark.parametrize("style", CONVERSATIONS)
def test_messages_become_steps_and_an_answer_without_the_history(replay, style):
    history = [{"role": "user", "content": "Hello"}, *CONVERSATIONS[style]]
    messages = [*history, {"role": "user", "content": QUESTION}, *CONVERSATIONS[style]]
    assert replay([{"messages": messages}]) == Reply(answer="EMEA led.", steps=(SQL,), replayed=True)
    assert with_rows_from(replay([messages]), "run_sql").rows == ROWS


def test_results_find_their_calls_out_of_order_and_under_a_reused_id(replay):
    messages = [
        {"role": "assistant", "tool_calls": [call("a", "1"), call("b", "2")]},
        {"role": "tool", "tool_call_id": "b", "content": "two"},
        {"role": "tool", "tool_call_id": "a", "content": "one"},
        {"role": "assistant", "tool_calls": [call("a", "3"), call("c", "4")]},
        {"role": "tool", "tool_call_id": "a", "content": "three"},
        {"role": "assistant", "content": None, "refusal": "No more."},
    ]
    reply = replay([{"case": "by-region", "messages": messages}])
    assert ([step.output for step in reply.steps], reply.refusal) == (["one", "two", "three", None], "No more.")


def test_a_result_that_is_marked_as_an_error_is_a_failed_step(replay):
    failed = {"type": "tool_result", "tool_use_id": "a", "is_error": True, "content": [{"type": "text", "text": "No."}]}
    messages = [CONVERSATIONS["anthropic"][0], {"role": "user", "content": [failed]}]
    assert replay([{"case": "by-region", "messages": messages}]).steps == (Step("run_sql", SQL.input, None, "No."),)


def encoded(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": key, "value": encoded(item)} for key, item in value.items()]}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [encoded(item) for item in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def span(start, operation, attributes, trace="ab", **more):
    named = {
        name if name.startswith(("evalrunner", "tool_")) else f"gen_ai.{name}": v for name, v in attributes.items()
    }
    return {
        "traceId": trace * 16,
        "spanId": f"{start:016x}",
        "startTimeUnixNano": str(start * 10**9),
        "endTimeUnixNano": str((start + 1) * 10**9),
        "attributes": encoded({"gen_ai.operation.name": operation, **named})["kvlistValue"]["values"],
        **more,
    }


def batch(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


ASKED = [{"role": "user", "parts": [{"type": "text", "content": QUESTION}]}]
CALLED = [{"role": "assistant", "parts": [{"type": "tool_call", "id": "a", "name": "run_sql", "arguments": SQL.input}]}]
RETURNED = [{"role": "tool", "parts": [{"type": "tool_call_response", "id": "a", "response": ROWS}]}]
SAID = [{"role": "assistant", "parts": [{"type": "reasoning", "content": "Hm"}, {"type": "text", "content": "EMEA."}]}]
AGENT = span(1, "invoke_agent", {"usage.input_tokens": 30, "usage.output_tokens": 3})
FIRST = span(2, "chat", {"input.messages": ASKED, "output.messages": CALLED, "usage.prompt_tokens": 10})
LAST = span(
    5,
    "chat",
    {
        "input.messages": json.dumps(ASKED + CALLED + RETURNED),
        "output.messages": json.dumps(SAID),
        "response.model": "m1",
        "usage.input_tokens": 20,
        "usage.output_tokens": 3,
        "usage.cache_creation.input_tokens": 7,
    },
)


@pytest.mark.parametrize(
    "tool",
    [
        {"tool.call.arguments": json.dumps(SQL.input), "tool.call.result": ROWS},
        {"tool_arguments": json.dumps(SQL.input), "tool_response": json.dumps(ROWS)},
        {"tool.call.id": "a"},
        None,
    ],
)
def test_spans_in_any_order_and_any_batch_become_one_reply(replay, tool):
    tools = [span(3, "execute_tool", {"tool.name": "run_sql", **tool})] if tool else []
    assert replay([batch(LAST, *tools), batch(FIRST, AGENT, LAST)]) == Reply(
        answer="EMEA.", steps=(SQL,), model="m1", usage=Usage(30, 3, 0, 7), duration_ms=5000, replayed=True
    )


def test_a_failed_tool_span_is_a_failed_step(replay):
    failed = span(3, "execute_tool", {"tool.name": "run_sql"}, status={"code": 2, "message": "no such table"})
    assert [(step.tool, step.error) for step in replay([batch(FIRST, failed, LAST)]).steps] == [
        ("run_sql", "no such table")
    ]


def test_traces_are_repeats_in_the_order_that_they_started(replay):
    traces = [
        span(start, "chat", {"prompt": QUESTION, "completion": name}, name) for start, name in ((9, "aa"), (1, "bb"))
    ]
    assert [replay([batch(*traces)], repeat).answer for repeat in (1, 2)] == ["bb", "aa"]


def test_a_trace_without_content_is_not_scored(replay):
    with pytest.raises(Fault, match="without message content"):
        replay([batch(AGENT)])
    with pytest.raises(Fault, match="without message content"):
        replay([batch(span(1, "chat", {"evalrunner.case": "by-region"}))])
    with pytest.raises(Fault, match="without message content"):
        replay([batch(FIRST, span(3, "execute_tool", {"tool.name": "plot"}), LAST)])


def test_a_trace_that_ended_in_an_error_is_not_the_agents_fail(replay):
    with pytest.raises(Fault, match="overloaded"):
        replay([batch(span(1, "chat", {"input.messages": ASKED}, status={"code": 2, "message": "overloaded"}))])


def test_tau_bench_replays_with_every_tool_call_and_its_published_figures(shared, tmp_path, cli):
    tau_bench.write_project(shared, tmp_path)

    [suite] = json.loads(cli("run", "--repeats", 4, "--format", "json").stdout)["suites"]
    records = [json.loads(line) for line in cli("export", "latest").stdout.split("\n") if line]

    assert {k: round(value, 3) for k, value in suite["passHatK"].items()} == {
        "1": 0.42,
        "2": 0.273,
        "3": 0.22,
        "4": 0.2,
    }
    steps = [step for record in records for step in record["reply"]["steps"]]
    assert (len(records), len(steps)) == (200, 1164)
    runs = sorted(tau_bench.trajectories(shared), key=lambda run: (run["task_id"], run["trial"]))
    results = [message for run in runs for message in run["traj"] if message["role"] == "tool"]
    assert [step["tool"] for step in steps] == [message["name"] for message in results]
    for step, message in zip(steps, results, strict=True):
        assert step["output"] == message["content"] or step["output"] == json.loads(message["content"])


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("p.csv", "id;SQL;answer;Predicted;ms\n7;gold;gold;SELECT 'é';1,5\n8;gold;gold;;\n"),
        ("p.jsonl", '{"id": 7, "sql": "gold", "predicted": "SELECT \'é\'", "ms": 1.5}\n{"id": 8, "sql": "gold"}'),
        ("p.json", '[{"id": 7, "predicted": "SELECT \'é\'", "ms": 1.5},\n{"id": 8, "predicted": null}]'),
    ],
)
def test_predictions_are_read_under_their_own_headings(replay, file, content):
    settings = {"file": file, "columns": {"case": "id", "sql": "predicted", "durationMs": "ms"}, "encoding": "cp1252"}
    given, empty = (replay(content.encode("cp1252"), case=case, **settings) for case in "78")
    assert (given.sql, given.answer, given.duration_ms) == ("SELECT 'é'", None, 1.5)
    assert (empty.sql, empty.answer) == (None, "")


@pytest.mark.parametrize(
    ("content", "columns", "said"),
    [
        ("id,pred\n1,a", {"case": "id", "sql": "preds"}, 'names "preds".*did you mean "pred"'),
        ("id,pred\n1,a", {"id": "case"}, 'unknown field "id"'),
        ("id,pred\n1,a", {"case": "id"}, "no column holds the reply"),
        ("id,SQL,pred\n1,SELECT a FROM t,\n2,,select b from t", {"case": "id"}, 'p.csv:3: "pred" holds a query'),
        ("case,SQL,pred\n1,SELECT a FROM t,SELECT b FROM t", None, 'p.csv:2: "pred" holds a query'),
        ("id,pred\n1,a", {"sql": "pred"}, "no column holds which case"),
        ("runId,question,violatedRule,answer\n1,q,,a", None, "a CSV export holds no replies"),
    ],
)
def test_predictions_that_cannot_be_mapped_are_refused(replay, content, columns, said):
    with pytest.raises(EvalError, match=said):
        replay(content, file="p.csv", columns=columns)


def test_a_benchmarks_right_answers_are_not_taken_for_the_reply(replay):
    content = '[{"id": 7, "SQL": "SELECT a FROM t", "evidence": "Select the year", "predicted": "SELECT b FROM t"}]'
    with pytest.raises(EvalError, match='"predicted" holds a query'):
        replay(content, file="p.json", columns={"case": "id"})
    assert replay(content, case="7", file="p.json", columns={"case": "id", "sql": "predicted"}).sql == "SELECT b FROM t"


@pytest.mark.parametrize(("other", "warns"), [("SELECT b FROM t", True), ("Select the year", False)])
def test_a_second_query_in_plain_json_warns(replay, other, warns):
    content = json.dumps({"case": "7", "sql": "SELECT a FROM t", "predicted": other})
    with capture_logs() as logs:
        assert replay(content, case="7", file="p.jsonl").sql == "SELECT a FROM t"
    assert any('p.jsonl:1: "predicted" holds a query' in each["event"] for each in logs) == warns
