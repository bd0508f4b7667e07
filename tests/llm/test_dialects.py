"""What is sent and what is read, in each dialect, against the stand-in."""

import json

import pytest

from runner.core.config import ProviderConfig
from runner.core.errors import Fault
from runner.core.reply import CallStats, Usage
from runner.core.suite import Turn
from runner.llm import OutputSchema, Prompt, Tool, ToolResult, chat
from tests.support.models import HELLO, complete, opened_model
from tests.support.providers import APIS, MODEL, provider, reply, seen
from tests.support.server import Server, events, script

pytestmark = pytest.mark.anyio

SCHEMA = {"type": "object", "properties": {"a": {"enum": [0, 1]}}, "required": ["a"], "additionalProperties": False}
TOOL = Tool("sql", "Run it.", SCHEMA)


@pytest.fixture(params=[(api, stream) for api in APIS for stream in (False, True)], ids=str)
def dialect(request):
    return dict(zip(("api", "stream"), request.param, strict=True))


async def test_a_conversation_goes_out_and_text_comes_back(dialect):
    turns = [Turn(role="user", content="a"), Turn(role="assistant", content="b"), Turn(role="user", content="c")]
    with Server(provider(reply("Zürich\u2028leads.", usage=(12, 3)))) as server:
        completion = await complete(
            server, Prompt(turns, "Be brief.", schema=OutputSchema("s", SCHEMA), max_tokens=99), **dialect
        )
    request = seen(server.requests[0])
    assert (request.system, request.schema, request.max_tokens, request.model) == ("Be brief.", SCHEMA, 99, "m")
    assert request.messages == [("user", "a"), ("assistant", "b"), ("user", "c")]
    assert "temperature" not in server.requests[0].json
    assert (completion.text, completion.stop, completion.model) == ("Zürich\u2028leads.", "done", MODEL)
    assert completion.usage == Usage(12, 3)
    assert (completion.first_token_ms is not None) == dialect["stream"]


async def test_calls_are_answered_and_usage_adds_up(dialect):
    call_stats = CallStats()
    with Server(provider(reply(calls=[("sql", {"a": 0}), ("sql", {"a": 1})]), reply("Done."))) as server:
        async with opened_model(server.url, **dialect) as model:
            first = await model.complete(Prompt(HELLO.turns, tools=[TOOL]), call_stats)
            results = [ToolResult(call, f"got {call.arguments['a']}") for call in first.calls]
            await model.complete(Prompt([*HELLO.turns, first, *results], tools=[TOOL]), call_stats)
    request = seen(server.requests[1])
    assert request.tools == {"sql": "Run it."}
    assert request.messages[-2:] == [("tool", "got 0"), ("tool", "got 1")]
    assert server.requests[1].body.count(b'"call_1"') == 2  # the call, and its result
    assert (call_stats.calls, call_stats.usage) == (2, Usage(20, 10))


async def test_anthropic_gets_the_results_of_a_turn_in_one_message():
    with Server(provider(reply(calls=[("sql", {}), ("sql", {})]))) as server:
        first = await complete(server, api="anthropic")
        results = [ToolResult(first.calls[0], "1"), ToolResult(first.calls[1], "no", is_error=True)]
        await complete(server, Prompt([*HELLO.turns, first, *results, first, *results]), api="anthropic")
    messages = server.requests[1].json["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant", "user", "assistant", "user"]
    assert [block["is_error"] for block in messages[2]["content"]] == [False, True]


async def test_a_cut_off_turn_has_no_calls_to_run(dialect):
    with Server(provider(reply("So far", calls=[("sql", {"a": 1})], stop="cut-off"))) as server:
        completion = await complete(server, **dialect)
    assert (completion.stop, completion.text, completion.calls) == ("cut-off", "So far", ())


async def test_a_refusal_is_told_apart(dialect):
    with Server(provider(reply("I will not.", stop="refused"))) as server:
        completion = await complete(server, **dialect)
    assert (completion.stop, completion.text) == ("refused", "I will not.")


@pytest.mark.parametrize("api", APIS)
async def test_a_stream_without_its_last_event_is_tried_again(api):
    def unfinished(request):
        response = provider(reply("Half"))(request)
        response.chunks.pop()
        return response

    with Server(provider(unfinished, reply("Whole"))) as server:
        assert (await complete(server, api=api, stream=True)).text == "Whole"


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("body", [{}, [], "<html>", {"choices": []}, {"content": 3}, {"output": [None]}])
async def test_a_reply_of_another_shape_is_a_fault_that_quotes_it(api, body):
    with Server(script(body)) as server, pytest.raises(Fault) as caught:
        await complete(server, api=api)
    assert (body if isinstance(body, str) else json.dumps(body)) in str(caught.value)


@pytest.mark.parametrize(
    ("api", "expected"),
    [
        ("openai-chat", {"authorization": "Bearer k"}),
        ("openai-responses", {"authorization": "Bearer k"}),
        ("anthropic", {"x-api-key": "k", "anthropic-version": "2023-06-01"}),
    ],
)
async def test_the_key_goes_in_the_dialects_header_and_the_query_is_kept(api, expected):
    with Server(provider(reply("Hi"))) as server:
        await complete(server, api=api, api_key="k", base_url=server.url + "/deployments/d/?api-version=1")
        await complete(server, api=api)
    with_key, without = server.requests
    assert expected.items() <= with_key.headers.items()
    assert with_key.path.startswith("/deployments/d/") and with_key.query == {"api-version": "1"}
    assert not {"authorization", "x-api-key"} & without.headers.keys()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {}),
        ({"max_tokens": 7}, {"max_tokens": 7}),
        ({"max_tokens": 7, "max_tokens_field": "max_completion_tokens"}, {"max_completion_tokens": 7}),
        ({"params": {"max_completion_tokens": 7}}, {"max_completion_tokens": 7}),
        ({"api": "openai-responses", "max_tokens": 7}, {"max_output_tokens": 7}),
        ({"api": "anthropic"}, {"max_tokens": 8192}),
    ],
)
async def test_the_output_cap_has_the_name_that_the_endpoint_reads(settings, expected):
    with Server(provider(reply("Hi"))) as server:
        await complete(server, **settings)
    assert {name: value for name, value in server.requests[0].json.items() if name.startswith("max_")} == expected


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://api.openai.com/v1", "max_completion_tokens"),
        ("https://mine.openai.azure.com/openai/v1", "max_completion_tokens"),
        ("https://openrouter.ai/api/v1", "max_tokens"),
    ],
)
def test_the_host_decides_the_default_name_of_the_cap(url, expected):
    assert chat.cap_field(ProviderConfig(api="openai-chat", base_url=url, model="m")) == expected


async def test_a_call_can_ask_for_more_room_than_params_gives():
    with Server(provider(reply("Hi"))) as server:
        await complete(server, Prompt(HELLO.turns, max_tokens=50), params={"max_tokens": 7})
    assert server.requests[0].json["max_tokens"] == 50


async def test_params_merge_with_the_request_and_null_removes():
    params = {"temperature": 0, "text": {"verbosity": "low"}, "store": None, "tools": [{"type": "web_search"}]}
    prompt = Prompt(HELLO.turns, tools=[TOOL], schema=OutputSchema("s", SCHEMA))
    with Server(provider(reply("Hi"))) as server:
        await complete(server, prompt, api="openai-responses", params=params)
    body = server.requests[0].json
    assert body["temperature"] == 0 and "store" not in body
    assert body["text"].keys() == {"format", "verbosity"}
    assert [tool["type"] for tool in body["tools"]] == ["function", "web_search"]


async def test_a_paused_turn_is_sent_back_to_go_on():
    blocks = [{"type": "text", "text": "One, "}]
    paused = {"content": blocks, "stop_reason": "pause_turn", "usage": {"input_tokens": 1, "output_tokens": 1}}
    with Server(provider(paused, reply("two."))) as server:
        completion = await complete(server, api="anthropic")
    assert server.requests[1].json["messages"][-1] == {"role": "assistant", "content": blocks}
    assert (completion.text, completion.stop, completion.usage) == ("One, two.", "done", Usage(11, 6))
    with Server(provider(paused)) as server, pytest.raises(Fault, match="paused"):
        await complete(server, api="anthropic")


def chunks(*deltas):
    return events(*({"choices": [{"delta": delta}]} for delta in deltas), "[DONE]")


@pytest.mark.parametrize("marks", [[{"id": ""}] * 2, [{"id": "a", "index": 0}, {"id": "b", "index": 0}]])
async def test_streamed_calls_without_an_index_of_their_own_stay_apart(marks):
    signed = {"extra_content": {"google": {"thought_signature": "sig"}}}
    pieces = [
        {**mark, **signed, "function": {"name": "sql", "arguments": f'{{"a":{n}}}'}} for n, mark in enumerate(marks)
    ]
    with Server(script(chunks(*({"tool_calls": [piece]} for piece in pieces)))) as server:
        completion = await complete(server, stream=True)
    assert [call.arguments for call in completion.calls] == [{"a": 0}, {"a": 1}]
    assert completion.raw[0]["tool_calls"][0]["extra_content"] == signed["extra_content"]


@pytest.mark.parametrize(("given", "read"), [("", {}), (None, {}), ({"a": 1}, {"a": 1}), ('{"a":', '{"a":')])
async def test_arguments_in_every_form(given, read):
    piece = {"index": 0, "id": "c", "function": {"name": "sql", "arguments": given}}
    with Server(script(chunks({"tool_calls": [piece]}))) as server:
        assert (await complete(server, stream=True)).calls[0].arguments == read


async def test_streamed_reasoning_is_joined_to_be_sent_back_and_is_not_the_answer():
    def thought(text, **more):
        return {"reasoning_content": text, "reasoning_details": [{"type": "reasoning.text", "text": text, **more}]}

    with Server(script(chunks(thought("Hm"), thought("m.", signature="s"), {"content": "4"}))) as server:
        completion = await complete(server, stream=True)
    details = [{"type": "reasoning.text", "text": "Hmm.", "signature": "s"}]
    assert completion.raw[0] == {
        "role": "assistant",
        "content": "4",
        "reasoning_content": "Hmm.",
        "reasoning_details": details,
    }
    assert completion.text == "4"


async def test_thinking_in_tags_is_not_the_answer():
    with Server(provider(reply("<think>EMEA? No.</think>\nAPAC led."))) as server:
        assert (await complete(server)).text == "APAC led."


async def test_unknown_events_are_passed_over():
    def noisy(request):
        response = provider(reply("Hi"))(request)
        response.chunks[1:1] = [": comment\n\n", "event: keepalive\ndata: tick\n\n", 'data: {"type":"new"}\n\n']
        return response

    for api in APIS:
        with Server(noisy) as server:
            assert (await complete(server, api=api, stream=True)).text == "Hi"


async def test_reasoning_that_nothing_follows_is_not_sent_back():
    body = {"status": "incomplete", "output": [{"type": "reasoning", "id": "rs_1"}]}
    with Server(script(body)) as server:
        completion = await complete(server, api="openai-responses")
    assert (completion.stop, list(completion.raw), completion.usage) == ("cut-off", [], None)
