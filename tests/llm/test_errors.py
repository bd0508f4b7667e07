"""Whose doing each of a provider's errors is, and whether it is tried again."""

import pytest

from runner.core.errors import FatalTargetError, Fault
from runner.llm import ContextOverflow
from tests.support.models import complete
from tests.support.providers import APIS, overflow, provider, reply
from tests.support.server import Response, Server, endless, events

pytestmark = pytest.mark.anyio

SOON = {"retry-after-ms": "10"}


def openai(status, code, message="No.", kind="error", **headers):
    return Response({"error": {"message": message, "type": kind, "param": None, "code": code}}, status, headers)


def anthropic(status, kind, message="No.", **more):
    return Response({"type": "error", "error": {"type": kind, "message": message, **more}}, status)


def gemini(code, message, **more):
    return Response([{"error": {"code": code, "message": message, **more}}], code)


def soon(response):
    response.headers |= SOON
    return response


SPENT = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
)
STOPS_THE_TARGET = {
    **{code: (openai(429, code), "quota") for code in SPENT},
    "quota in the type": (openai(429, None, kind="insufficient_quota"), "quota"),
    "quota under a 200": (events(("error", {"type": "error", "error": {"code": "insufficient_quota"}})), "quota"),
    "spend limit": (
        anthropic(429, "rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
        "quota",
    ),
    "own limit": (anthropic(400, "invalid_request_error", "You have reached your specified API usage limits"), "quota"),
    "billing": (anthropic(402, "billing_error"), "quota"),
    "no credits": (openai(402, 402), "quota"),
    "a wait of a day": (openai(429, "rate_limit_exceeded", **{"retry-after": "86400"}), "quota"),
    "bad key": (openai(401, "invalid_api_key"), "credentials"),
    "Gemini's bad key": (gemini(400, "Bad key.", details=[{"reason": "API_KEY_INVALID"}]), "credentials"),
    "Gemini's bad key, with no code": (gemini(400, "Please pass a valid API key"), "credentials"),
    "Gemini's no such model": (gemini(404, "models/gemini-9 is not found for API version v1main"), "request"),
    "Gemini's retired model": (gemini(404, "This model models/gemini-1 is no longer available."), "request"),
    "vLLM's no such model": (openai(404, 404, "The model `m` does not exist.", "NotFoundError"), "request"),
    "wrong region": (openai(200, "data_residency_mismatch"), "request"),
    "billing is off": (openai(429, "billing_not_active"), "quota"),
    "no such model": (openai(404, "model_not_found"), "request"),
    "Anthropic's no such model": (anthropic(404, "not_found_error", "model: m"), "request"),
}
ENDS_THE_CALL = {
    "bad parameter": (openai(400, "unsupported_value", "No temperature."), "No temperature. [unsupported_value]"),
    "told not to retry": (openai(500, None, **{"x-should-retry": "false"}), "HTTP 500"),
    "larger than a minute": (openai(429, "rate_limit_exceeded", "Request too large for m on tokens"), "whole minute"),
    "wrong path": (Response("<html>Not Found</html>", 404), "check baseUrl"),
    "flat error": (Response({"object": "error", "message": "Enable tools.", "code": 400}, 400), "Enable tools."),
    "array": (gemini(400, "Unknown name."), "HTTP 400: Unknown name."),
    "bad image": (openai(200, "invalid_image"), "invalid_image"),
    "under a 200": (openai(200, 400, "Bad input."), "under HTTP 200: Bad input."),
}
PASSES = {
    **{str(status): soon(openai(status, None)) for status in (408, 409, 500, 503)},
    "overloaded": soon(anthropic(529, "overloaded_error")),
    "told to retry": openai(400, None, **{"x-should-retry": "true"}),
    "upstream, under a 200": openai(200, 502),
    "overloaded, in a stream": events(("error", {"type": "error", "error": {"type": "overloaded_error"}})),
    "broken off": Response({"choices": [{"message": {"content": "Half"}, "finish_reason": "error"}]}),
}
RATE_LIMITS = {
    "429": openai(429, "rate_limit_exceeded"),
    "slow down": openai(429, "slow_down"),
    "HTML": Response("<html>Too Many Requests</html>", 429),
    "Gemini": gemini(429, "You exceeded your current quota.", status="RESOURCE_EXHAUSTED"),
    "402 with a wait": openai(402, 402, **{"retry-after": "1"}),
    "flat event": events(("error", {"type": "error", "code": "rate_limit_exceeded", "message": "Wait."})),
    "nested event": events(("error", {"type": "error", "error": {"code": "rate_limit_exceeded"}})),
    "failed response": events({"type": "response.failed", "response": {"error": {"code": "too_many_requests"}}}),
}


@pytest.mark.parametrize("name", STOPS_THE_TARGET)
async def test_what_every_call_would_meet_stops_the_target(name):
    response, kind = STOPS_THE_TARGET[name]
    with Server(provider(response, reply("Hi"))) as server, pytest.raises(FatalTargetError) as caught:
        await complete(server)
    assert (caught.value.kind, len(server.requests)) == (kind, 1)


@pytest.mark.parametrize("name", ENDS_THE_CALL)
async def test_what_is_wrong_with_one_request_is_not_tried_again(name):
    response, words = ENDS_THE_CALL[name]
    with Server(provider(response, reply("Hi"))) as server, pytest.raises(Fault) as caught:
        await complete(server)
    assert type(caught.value) is Fault and words in str(caught.value)
    assert len(server.requests) == 1


@pytest.mark.parametrize("name", PASSES)
async def test_a_passing_fault_is_tried_again(name):
    with Server(provider(PASSES[name], reply("Hi"))) as server:
        assert (await complete(server, retries=1)).text == "Hi"


@pytest.mark.parametrize("name", RATE_LIMITS)
async def test_a_rate_limit_is_waited_out_and_uses_no_retry(name):
    with Server(provider(soon(RATE_LIMITS[name]), reply("Hi"))) as server:
        assert (await complete(server, api="openai-responses", retries=0)).text == "Hi"


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("response", [overflow(), openai(400, 400, kind="exceed_context_size_error")])
async def test_a_prompt_that_does_not_fit_is_told_apart(api, response):
    with Server(provider(response)) as server, pytest.raises(ContextOverflow):
        await complete(server, api=api)


@pytest.mark.parametrize(
    ("api", "response"),
    [
        ("openai-chat", openai(400, "content_filter")),
        ("openai-chat", openai(400, "cyber_policy")),
        ("openai-chat", openai(400, "invalid_prompt", "It was flagged as potentially violating our usage policy.")),
        ("openai-responses", {"status": "failed", "error": {"code": "bio_policy", "message": "No."}, "output": []}),
        ("openai-responses", events(("error", {"type": "error", "code": "misalignment_policy_violation"}))),
        ("openai-chat", {"choices": [{"finish_reason": "content_filter"}]}),
        (
            "openai-responses",
            {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}, "output": []},
        ),
    ],
)
async def test_a_content_filter_is_a_refusal(api, response):
    with Server(provider(response)) as server:
        completion = await complete(server, api=api)
    assert completion.stop == "refused" and "filter" in completion.text


async def test_a_rejected_call_in_a_stream_is_the_models_own():
    error = {"code": "tool_use_failed", "message": "Bad call.", "failed_generation": "{oops"}
    with Server(provider(events(("error", {"error": error})))) as server:
        completion = await complete(server, stream=True)
    assert completion.stop == "bad-call" and "{oops" in completion.text


@pytest.mark.parametrize("api", APIS)
async def test_keep_alives_do_not_put_off_the_deadline(api):
    with Server(lambda _: endless()) as server, pytest.raises(Fault) as caught:
        await complete(server, api=api, stream=True, timeout=0.3, retries=0)
    assert caught.value.kind == "timeout"
