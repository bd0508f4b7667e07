"""Every recorded reply of a real provider, served over a socket."""

import json

import pytest

from runner.core.errors import Fault
from runner.core.reply import CallStats, Usage
from runner.llm import Prompt, ToolResult
from tests.support.models import HELLO, opened_model
from tests.support.providers import provider, reply
from tests.support.server import Response, Server

pytestmark = pytest.mark.anyio

# By name: how it stopped, how its text starts, the tools that it calls, and its usage.
COMPLETIONS = {
    "anthropic_200_with_retry_after": ("done", "I'll help you find the capital", ["country_source"], Usage(628, 50)),
    "anthropic_cache_read": ("done", "OK", [], Usage(2 + 1590, 4, cached_tokens=1590)),
    "anthropic_parallel_tool_calls": ("done", "I'll help you find out", ["retrieve_entity_info"] * 4, Usage(423, 202)),
    "anthropic_ratelimit_headers": ("done", "I'll check the weather", ["get_weather"], Usage(3182, 237)),
    "anthropic_redacted_thinking": ("done", "I notice that your message", [], Usage(92, 196)),
    "anthropic_stream_max_tokens_in_tool_call": ("cut-off", "I'll create a comprehensive", [], Usage(450, 124)),
    # Its last event counts 0 tokens of output, and counts are cumulative.
    "anthropic_stream_refusal_SYNTHETIC": ("refused", "This request was refused due to policy.", [], Usage(20, 0)),
    "anthropic_stream_thinking": ("done", "Here are the basic steps", [], Usage(43, 282)),
    "anthropic_stream_tool_call": ("done", "I'll check the current weather", ["get_weather"], Usage(377, 65)),
    "anthropic_thinking_tool_call": ("done", "I'll help you find the largest", ["get_user_country"], Usage(398, 155)),
    "azure_chat_filter_annotations": ("done", "The capital of France is **Paris**.", [], Usage(14, 9)),
    "chat_cached_tokens": ("done", "OK", [], Usage(4020, 4, cached_tokens=4012)),
    "chat_ratelimit_headers": ("done", "", ["lookup_population"], Usage(92, 17)),
    "chat_refusal": ("refused", "I'm very sorry, but I can't assist with that.", [], Usage(79, 12)),
    "chat_stream_length": ("cut-off", '{"', [], Usage(79, 1)),
    "chat_stream_parallel_tool_calls": ("done", "", ["GetWeatherArgs", "get_stock_price"], Usage(149, 60)),
    "chat_stream_refusal": ("refused", "I'm sorry, I can't assist with that request.", [], Usage(79, 11)),
    "chat_stream_tool_call": ("done", "", ["get_capital"], Usage(53, 15)),
    "chat_structured_output": ("done", '{"city":"Mexico City","country":"Mexico"}', [], Usage(92, 15)),
    "chat_tool_call": ("done", "", ["get_weather"], Usage(132, 23)),
    "deepseek_reasoning_parallel_tool_calls": ("done", "Let me get", ["get_player_name", "roll_dice"], Usage(875, 79)),
    # It counts 12 tokens of output in a total of 109: the rest is thinking, which is paid for as output.
    "gemini_tool_call_empty_id": ("done", "", ["get_current_time"], Usage(35, 109 - 35)),
    "groq_error_400_tool_use_failed": ("bad-call", "Tool call validation failed", [], None),
    "mistral_content_array": ("done", "4", [], Usage(28, 35)),
    "ollama_structured_output": ("done", '{ "city": "Paris", "country": "France" }', [], Usage(136, 15)),
    "openrouter_tool_call_no_arguments": ("done", "I'll search for", ["find_education_content"], Usage(568, 48)),
    "responses_commentary_phase": ("done", "", ["get_capital"], Usage(63, 72)),  # commentary is not the answer
    "responses_parallel_tool_calls": ("done", "", ["get_location"] * 2, None),  # counts of 0 are unknown, not free
    "responses_reasoning_tool_call": ("done", "", ["get_weather"], Usage(50, 81)),
    "responses_stream_tool_call": ("done", "", ["get_capital"], Usage(255, 16)),
    "responses_structured_output": ("done", '{"city":"Mexico City","country":"Mexico"}', [], Usage(89, 16)),
    "snowflake_stream_no_finish_reason": ("done", "4", [], Usage(22, 5)),
}
# By name: the kind of fault, and words of its message.
FAULTS = {
    "anthropic_error_400": ("request", "effort level 'xhigh'"),
    "chat_error_400_unsupported_value": ("request", "[unsupported_value]"),
    "openrouter_error_429": ("rate-limit", "rate-limited upstream"),
    "openrouter_stream_error_after_200": ("request", "under HTTP 200: Token limit reached"),
    "responses_error_400_orphan_reasoning": ("request", "'reasoning'"),
}


@pytest.fixture
def recorded(shared):
    def read(name):
        found = json.loads((shared / "data" / "provider-replies" / f"{name}.json").read_text(encoding="utf-8"))
        return found["api"].removesuffix("-messages"), Response(found["body"], found["status"], found["headers"])

    return read


async def replayed(api, response):
    """The completion, and what is sent back for it in the next request."""
    with Server(provider(response, reply("Done."))) as server:
        async with opened_model(server.url, api=api) as model:
            completion = await model.complete(HELLO, CallStats())
            assert len(server.requests) == 1
            results = [ToolResult(call, "1") for call in completion.calls]
            await model.complete(Prompt([*HELLO.turns, completion, *results]), CallStats())
    body = server.requests[1].json
    return completion, (body.get("messages") or body["input"])[1:]


def test_no_recording_is_left_out(shared):
    assert {path.stem for path in (shared / "data" / "provider-replies").glob("*.json")} == {*COMPLETIONS, *FAULTS}


@pytest.mark.parametrize("name", COMPLETIONS)
async def test_a_recorded_reply_is_read_and_sent_back_unchanged(recorded, name):
    api, response = recorded(name)
    completion, sent = await replayed(api, response)
    stop, start, tools, usage = COMPLETIONS[name]
    assert (completion.stop, [call.name for call in completion.calls], completion.usage) == (stop, tools, usage)
    assert completion.text.startswith(start) and bool(completion.text) == bool(start)
    assert all(isinstance(call.arguments, dict) for call in completion.calls)
    if "stream" not in name and response.status == 200:
        body = json.loads(response.body)
        turn = body.get("output") or [body.get("choices", [{}])[0].get("message")]
        turn = [{"role": "assistant", "content": body["content"]}] if api == "anthropic" else turn
        assert sent[: len(turn)] == turn


@pytest.mark.parametrize("name", FAULTS)
async def test_a_recorded_error_is_the_right_fault(recorded, name):
    api, response = recorded(name)
    with Server(provider(response)) as server, pytest.raises(Fault) as caught:
        async with opened_model(server.url, api=api, adaptive=False) as model:
            await model.complete(HELLO, CallStats())
    kind, words = FAULTS[name]
    assert type(caught.value) is Fault and caught.value.kind == kind and words in str(caught.value)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("anthropic_stream_tool_call", [{"location": "Paris"}]),
        ("chat_stream_tool_call", [{"country": "UK"}]),
        ("responses_stream_tool_call", [{"country": "France"}]),
        (
            "chat_stream_parallel_tool_calls",
            [{"city": "Edinburgh", "country": "GB", "units": "c"}, {"ticker": "AAPL", "exchange": "NASDAQ"}],
        ),
    ],
)
async def test_streamed_arguments_are_put_together(recorded, name, arguments):
    completion, sent = await replayed(*recorded(name))
    assert [call.arguments for call in completion.calls] == arguments
    assert all(json.dumps(sent).count(call.id) == 2 for call in completion.calls)


async def test_streamed_thinking_goes_back_whole_with_its_signature(recorded):
    api, response = recorded("anthropic_stream_thinking")
    events = [json.loads(line[5:]) for line in response.body.splitlines() if line.startswith("data:")]
    deltas = [event["delta"] for event in events if event["type"] == "content_block_delta"]
    block = {name: "".join(delta.get(name, "") for delta in deltas) for name in ("thinking", "signature")}
    _, sent = await replayed(api, response)
    assert all(block.values()) and sent[0]["content"][0] == {"type": "thinking", **block}
