"""Which words in a tree of spans are the agent's answer, in each producer's spelling."""

import json
import random
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from runner.core.errors import Fault
from runner.core.reply import Ask, Step, Usage
from runner.core.suite import Turn
from runner.targets.replay import ReplayConfig
from runner.targets.replay.index import RecordingIndex
from tests.support import providers
from tests.support.server import Server

QUESTION, ANSWER, ROWS = "Which region sold most?", "EMEA led.", [{"region": "EMEA"}]
SQL = Step("run_sql", {"sql": "select region"}, ROWS)


def says(role, text):
    return [{"role": role, "parts": [{"type": "text", "content": text}]}]


def calls(*ids, tool="run_sql", arguments=SQL.input):
    parts = [{"type": "tool_call", "id": each, "name": tool, "arguments": arguments} for each in ids]
    return [{"role": "assistant", "parts": parts}]


def returns(call_id, result=ROWS):
    return [{"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": result}]}]


ASKED, SAID = says("user", QUESTION), says("assistant", ANSWER)


def pairs(attributes):
    text = {key: value if isinstance(value, str) else json.dumps(value) for key, value in attributes.items()}
    return [{"key": key, "value": {"stringValue": value}} for key, value in text.items()]


def span(attributes, *children, error=None, events=()):
    more = {"status": {"code": 2, "message": error}} if error else {}
    listed = [{"name": f"gen_ai.{name}", "attributes": pairs(fields)} for name, fields in events]
    return {"attributes": pairs(attributes), "events": listed, **more}, children


def around(*children, **attributes):
    return span(attributes, *children)


def agent(*children, name="analyst", error=None, **attributes):
    kind = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return span(kind | attributes, *children, error=error)


def chat(given, output=None, *children, error=None, **attributes):
    given = says("user", given) if isinstance(given, str) else given
    output = says("assistant", output) if isinstance(output, str) else output
    content = {"gen_ai.input.messages": given, "gen_ai.output.messages": output or []}
    usage = {"gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 1}
    return span({"gen_ai.operation.name": "chat"} | content | usage | attributes, *children, error=error)


def tool(call_id, *children, error=None):
    named = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "run_sql", "gen_ai.tool.call.id": call_id}
    return span(named, *children, error=error)


FIRST, LAST = chat(ASKED, calls("a")), chat(ASKED + calls("a") + returns("a"), SAID)
LOOP = (FIRST, tool("a"), LAST)


def lines(roots):
    """Each root is a trace. Every span is on a line of its own, in no order."""
    spans, clock = [], iter(range(1, 10**6))

    def add(node, trace, parent):
        start = next(clock)
        for child in node[1]:
            add(child, trace, f"{start:016x}")
        ids = {"traceId": f"{trace:032x}", "spanId": f"{start:016x}", "parentSpanId": parent}
        spans.append(node[0] | ids | {"startTimeUnixNano": start, "endTimeUnixNano": next(clock)})

    for trace, root in enumerate(roots, 1):
        add(root, trace, "")
    random.Random(0).shuffle(spans)
    return [{"resourceSpans": [{"scopeSpans": [{"spans": [each]}]}]} for each in spans]


def read(path, question=QUESTION, **asked):
    with closing(RecordingIndex(ReplayConfig(type="replay", file=path.name), path)) as index:
        index.read("traced", lambda: None)
        return index.reply(Ask(question=question, suite="sales", **{"case": "best"} | asked))


@pytest.fixture
def replay(tmp_path):
    def replay(*roots, more=(), **asked):
        (tmp_path / "traces.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in [*more, *lines(roots)]))
        return read(tmp_path / "traces.jsonl", **asked)

    return replay


def bedrock(*blocks):
    return json.dumps(blocks)


USE = bedrock({"toolUse": {"toolUseId": "a", "name": "run_sql", "input": SQL.input}})
RESULT = bedrock({"toolResult": {"toolUseId": "a", "status": "success", "content": [{"text": json.dumps(ROWS)}]}})
EVENTS = [
    ("user.message", {"content": bedrock({"text": QUESTION})}),
    ("assistant.message", {"content": USE}),
    ("tool.message", {"content": RESULT}),
    ("choice", {"message": bedrock({"text": ANSWER})}),
]
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.input_messages.0.message.role": "user",
    "llm.input_messages.0.message.contents.0.message_content.type": "text",
    "llm.input_messages.0.message.contents.0.message_content.text": QUESTION,
    "llm.input_messages.1.message.role": "assistant",
    "llm.input_messages.1.message.tool_calls.0.tool_call.id": "a",
    "llm.input_messages.1.message.tool_calls.0.tool_call.function.name": "run_sql",
    "llm.input_messages.1.message.tool_calls.0.tool_call.function.arguments": SQL.input,
    "llm.input_messages.2.message.role": "tool",
    "llm.input_messages.2.message.tool_call_id": "a",
    "llm.input_messages.2.message.content": ROWS,
    "llm.output_messages.0.message.role": "assistant",
    "llm.output_messages.0.message.content": ANSWER,
}
NUMBERED = {
    "llm.request.type": "chat",
    "gen_ai.prompt.0.role": "user",
    "gen_ai.prompt.0.content": QUESTION,
    "gen_ai.prompt.1.role": "assistant",
    "gen_ai.prompt.1.tool_calls.0.name": "run_sql",
    "gen_ai.prompt.1.tool_calls.0.arguments": SQL.input,
    "gen_ai.prompt.2.role": "tool",
    "gen_ai.prompt.2.content": ROWS,
    "gen_ai.completion.0.content": ANSWER,
}
TYPED = chat(ASKED + calls("a") + returns("a"), calls("b", tool="final_result", arguments={"answer": ANSWER}))
REVIEW = chat(f"Is this fit to send? {ANSWER}", "Nothing is wrong with it.")
OVERLOADED = chat(ASKED + calls("a") + returns("a"), error="overloaded")

SHAPES = {
    "each call is its own trace": [FIRST, LAST],
    "and so is the tool": LOOP,
    "the provider keeps the history": [FIRST, chat(returns("a"), SAID)],
    "retries with no span around them": [chat(ASKED, error="overloaded"), FIRST, OVERLOADED, LAST],
    "retries in an agent": [agent(chat(ASKED, error="overloaded"), FIRST, tool("a"), OVERLOADED, LAST)],
    "a typed result": [agent(FIRST, tool("a"), TYPED, final_result={"answer": ANSWER})],
    "an output tool": [FIRST, TYPED],
    "a guardrail after the agent": [around(agent(*LOOP, final_result=ANSWER), REVIEW)],
    "a guardrail within the agent": [agent(*LOOP, REVIEW)],
    "a guardrail after bare calls": [around(FIRST, LAST, REVIEW)],
    "a guardrail before": [around(agent(chat(ASKED, "On topic."), name="guard"), agent(*LOOP))],
    "a guardrail in its own trace": [chat(ASKED, "SAFE"), FIRST, LAST],
    "a marked guardrail": [around(*LOOP, span({"openinference.span.kind": "GUARDRAIL"}, chat(ASKED, "Fine, EMEA.")))],
    "a sub-agent in a tool": [agent(FIRST, tool("a", agent(chat("Write SQL", "Here."), name="sub")), LAST)],
    "a handoff": [around(agent(chat(ASKED, "Passing you on."), name="triage"), agent(*LOOP))],
    "a nested handoff": [agent(chat(ASKED, "Passing you on."), agent(*LOOP), name="triage")],
    "a supervisor": [agent(agent(*LOOP[:2], chat(returns("a"), "Found it."), name="sub"), chat(ASKED, SAID))],
    "a stated answer": [around(FIRST, chat(returns("a"), "A draft."), **{"output.value": ANSWER})],
    "another question in the trace": [around(agent(chat("Who are you?", "An analyst.")), agent(*LOOP))],
    "span events": [span({"gen_ai.operation.name": "chat"}, events=EVENTS)],
    "OpenInference": [span(OPENINFERENCE)],
    "numbered attributes": [span(NUMBERED)],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_agents_own_answer_is_one_recording(replay, shape):
    reply = replay(*SHAPES[shape])
    assert (reply.answer, reply.steps) == (ANSWER, (SQL,))
    with pytest.raises(Fault, match="no repeat 2"):
        replay(*SHAPES[shape], repeat=2)


@pytest.mark.parametrize(
    ("roots", "reason"),
    [
        ([FIRST], "ends at a tool call"),
        ([FIRST, OVERLOADED], "overloaded"),
        ([agent(FIRST, tool("a", agent(chat("Write SQL", "Here."))), OVERLOADED)], "overloaded"),
        ([agent(*LOOP, error="the output is invalid")], "the output is invalid"),
        ([around(chat(ASKED, SAID), chat(f"Give a title to: {QUESTION}", "Sales"))], "does not say which"),
        ([around(*LOOP, chat(f"Reword: {ANSWER}", "It was EMEA."))], "does not say which"),
        ([chat(ASKED, **{"gen_ai.output.messages": json.dumps(SAID)[:40], "evalrunner.case": "best"})], "cut off"),
        ([agent(span({"gen_ai.operation.name": "chat"}), tool("a"))], "without message content"),
        ([chat(ASKED)], "without message content"),
        ([span(OPENINFERENCE | {"llm.output_messages.0.message.content": "__REDACTED__"})], "without message content"),
        ([span({"http.request.method": "GET"})], "no span in it is a model call"),
    ],
)
def test_a_trace_that_cannot_be_read_is_a_fault_with_its_reason(replay, roots, reason):
    with pytest.raises(Fault, match=reason):
        replay(*roots)


def test_a_model_that_said_nothing_is_scored(replay):
    assert replay(chat(ASKED, says("assistant", ""))).answer == ""


def test_a_query_and_then_its_result_in_words_are_one_answer(replay):
    assert replay(around(chat(ASKED, "SELECT region FROM sales"), chat(f"Put in words: {ROWS}", SAID))).answer == ANSWER


def test_parallel_calls_keep_their_own_results_and_errors(replay):
    both = ASKED + calls("a", "b")
    last = chat(both + returns("b", "no such table") + returns("a"), SAID)
    reply = replay(agent(chat(ASKED, calls("a", "b")), tool("b", error="no such table"), tool("a"), last))
    assert [(step.output, step.error) for step in reply.steps] == [("no such table", "no such table"), (ROWS, None)]


def test_a_call_that_two_layers_recorded_counts_once(replay):
    assert replay(chat(ASKED, SAID, chat(ASKED, SAID))).usage == Usage(10, 1)


def test_interleaved_attempts_are_told_apart_by_their_tool_calls(replay):
    other = [chat(ASKED, calls("b")), chat(ASKED + calls("b") + returns("b"), "APAC led.")]
    assert [replay(FIRST, *other, LAST, repeat=repeat).answer for repeat in (1, 2)] == [ANSWER, "APAC led."]


def test_messages_are_read_from_log_records(replay):
    def record(name, body):
        ids = {"traceId": f"{1:032x}", "spanId": f"{1:016x}"}
        return ids | {"eventName": f"gen_ai.{name}", "body": {"kvlistValue": {"values": body}}}

    message = [{"key": "message", "value": {"kvlistValue": {"values": pairs({"content": ANSWER})}}}]
    records = [record("user.message", pairs({"content": QUESTION})), record("choice", message)]
    logs = [{"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}, {"resourceMetrics": []}]
    assert replay(span({"gen_ai.operation.name": "chat"}), more=logs).answer == ANSWER


@pytest.mark.parametrize(
    "label", [{}, {"evalrunner.case": "best"}, {"evalrunner.case": "best", "evalrunner.repeat": 1}]
)
@pytest.mark.parametrize("by_id", [False, True])
@pytest.mark.parametrize("one_trace", [False, True])
def test_the_turns_of_a_conversation_are_joined(replay, label, by_id, one_trace):
    def conversation(first, answer, **label):
        history = [] if by_id else says("user", first) + SAID
        label |= {"gen_ai.conversation.id": first} if by_id else {}
        turns = [agent(chat(first, SAID), **label), agent(chat(history + says("user", "Why?"), answer), **label)]
        return [around(*turns)] if one_trace else turns

    roots = [*conversation("Which sold least?", "No stock."), *conversation(QUESTION, "Demand.", **label)]
    history = (Turn(role="user", content=QUESTION), Turn(role="assistant", content=ANSWER))
    assert replay(*roots, turn=0).answer == ANSWER
    assert replay(*roots, question="Why?", turn=1, history=history).answer == "Demand."
    with pytest.raises(Fault, match="no turn that answers"):
        replay(*roots, question="Why?", turn=1, history=(Turn(role="user", content="Costs?"), history[1]))


def test_real_producers_files_pass(shared, tmp_path, cli):
    files = sorted((shared / "data" / "otel").glob("*.jsonl"))
    targets = {path.stem: {"type": "replay", "file": str(path), "rowsFrom": "run_sql"} for path in files}
    (tmp_path / "evals.yaml").write_text(json.dumps({"defaultTargets": list(targets), "targets": targets}))
    case = {"name": "best", "question": QUESTION, "expectedRows": ROWS, "expectedInsightContains": ["EMEA led"]}
    (tmp_path / "sales.eval.yaml").write_text(json.dumps({"name": "sales", "cases": [case]}))
    cli("run", "sales.eval.yaml")
    results = [json.loads(line) for line in cli("export", "latest").stdout.splitlines()]
    assert len(files) >= 8
    assert {each["target"]: each["status"] for each in results} == dict.fromkeys(targets, "PASS")


def test_a_really_instrumented_agent_is_replayed(tmp_path):
    pytest.importorskip("opentelemetry.sdk")
    script = providers.provider(
        providers.reply(calls=[("run_sql", {"sql": "select from sale"})]),
        providers.reply(calls=[("run_sql", {"sql": "select from sales"})]),
        providers.reply(calls=[("final_result", {"answer": ANSWER})]),
        *map(providers.reply, ("Nothing is wrong with it.", "Demand.", "Acme.")),
    )
    path, program = tmp_path / "traces.jsonl", Path(providers.__file__).with_name("traced_agent.py")
    with Server(script) as server:
        subprocess.run([sys.executable, "-P", program, f"{server.url}/v1", path], check=True, timeout=120)
    first = read(path, turn=0)
    assert first.answer == ANSWER
    assert [step.input["sql"] for step in first.steps] == ["select from sale", "select from sales"]
    assert ("no such table" in first.steps[0].error, first.steps[1].output) == (True, ROWS)
    history = (Turn(role="user", content=QUESTION), Turn(role="assistant", content=ANSWER))
    assert read(path, "Why?", turn=1, history=history).answer == "Demand."
    with pytest.raises(Fault, match="without message content"):
        read(path, "Who bought most?", case="private")


def test_a_reply_that_the_provider_broke_off_is_not_scored(replay):
    half = chat(ASKED, "EM", **{"gen_ai.response.finish_reasons": ["error"]})
    for root in (half, agent(half, final_result="EM")):
        with pytest.raises(Fault, match="broke off"):
            replay(root)
    assert replay(agent(half, chat(ASKED, SAID))).answer == ANSWER
