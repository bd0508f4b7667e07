"""A model with no warehouse, through the real command."""

import json
from itertools import pairwise

import pytest

from tests.support.project import case, write_config, write_suite
from tests.support.providers import APIS, provider, reply, seen
from tests.support.server import Response, Server, endless

PRICE = {"input": 3, "output": 15, "cachedInput": 0.3}


def echo(**options):
    return lambda request: reply(seen(request).messages[-1][1], **options)


def target(server, **settings):
    return {"type": "model", "api": "openai-chat", "baseUrl": server.url + "/v1", "model": "m", **settings}


def outcomes(done):
    return [outcome for suite in json.loads(done.stdout)["suites"] for outcome in suite["outcomes"]]


@pytest.fixture
def run(cli, tmp_path):
    def run(*replies, cases=1, flags=(), **settings):
        with Server(provider(*replies)) as server:
            write_config(tmp_path, {"it": target(server, **settings)})
            write_suite(tmp_path, cases)
            return cli("run", "--format", "json", *flags), server.requests

    return run


def test_one_plain_call_carries_the_prompt_and_history(run):
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    done, requests = run(echo(), cases=[case(0, history=history)], systemPrompt="Be brief.", matrix={"api": APIS})
    assert [outcome["status"] for outcome in outcomes(done)] == ["PASS"] * 3
    for request in map(seen, requests):
        assert (request.system, request.tools) == ("Be brief.", {})
        assert request.messages == [("user", "Hi"), ("assistant", "Hello"), ("user", "item 0.")]


CACHED = {
    "choices": [{"message": {"content": "item 0."}}],
    "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 900}},
}


@pytest.mark.parametrize(
    ("body", "price", "cost"),
    [
        (CACHED, PRICE, (100 * 3 + 900 * 0.3 + 100 * 15) / 1e6),
        (CACHED, {"input": 0, "output": 0}, 0),
        (CACHED, None, None),
        ({"choices": CACHED["choices"]}, PRICE, None),
    ],
    ids=["priced", "free", "unpriced", "uncounted"],
)
def test_a_cost_that_is_unknown_is_null(run, body, price, cost):
    done, _ = run(body, **({"price": price} if price else {}))
    assert json.loads(done.stdout)["targets"][0]["cost"] == pytest.approx(cost)


@pytest.mark.parametrize(
    ("said", "settings", "status", "words"),
    [
        (echo(stop="cut-off"), {"maxTokens": 5}, "FAIL", "cut off at maxTokens (5)"),
        (echo(stop="cut-off"), {}, "DEGRADED", "set maxTokens"),
        (echo(stop="cut-off"), {"maxTokens": 4000}, "DEGRADED", "context window"),
        (reply(" "), {}, "DEGRADED", "empty"),
        (reply("No.", stop="refused"), {}, "FAIL", "got no answer"),
    ],
    ids=["our cap", "no cap", "its window", "empty", "refused"],
)
def test_an_unfinished_reply_never_passes(run, said, settings, status, words):
    (outcome,) = outcomes(run(said, **settings)[0])
    assert outcome["status"] == status and words in outcome["mismatches"][0]["message"]


def test_tokens_a_minute_are_paced_by_what_was_really_used(run):
    """Each call is estimated at some twenty tokens and uses 2,000, which is a fifth of a second's worth."""
    limits = {"concurrency": 1, "tokensPerMinute": 600_000}
    done, requests = run(echo(usage=(1500, 500)), cases=6, limits=limits)
    assert done.returncode == 0 and requests[-1].at - requests[1].at > 3 * 0.2


def test_the_output_cap_is_reserved_before_any_usage_is_known(run):
    def slow(request):
        return Response(provider(echo())(request), delay=1)

    _, requests = run(slow, cases=3, maxTokens=3000, limits={"tokensPerMinute": 600_000})
    assert requests[-1].at - requests[0].at > 0.3


def test_the_providers_headers_hold_back_the_next_call(run):
    def exhausted(request):
        headers = {"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "500ms"}
        return Response(provider(echo())(request), headers=headers)

    done, requests = run(exhausted, cases=3, limits={"concurrency": 1})
    assert done.returncode == 0 and all(later.at - first.at > 0.45 for first, later in pairwise(requests))


@pytest.mark.parametrize(
    "refusal",
    [
        Response({"error": {"code": "insufficient_quota"}}, 429),
        Response({"error": {"code": "rate_limit_exceeded"}}, 429, {"Retry-After": "86400"}),
    ],
    ids=["dead quota", "a wait of a day"],
)
def test_a_stopped_target_leaves_the_others_to_finish_and_can_be_resumed(cli, tmp_path, refusal):
    with Server(provider(refusal, echo())) as stopped, Server(provider(echo())) as healthy:
        write_config(tmp_path, {"a": target(stopped, limits={"concurrency": 1}), "b": target(healthy)})
        write_suite(tmp_path, 5)
        done = cli("run", "--format", "json")
        assert [outcome["status"] for outcome in outcomes(done)] == ["DEGRADED"] * 5 + ["PASS"] * 5
        assert (done.returncode, len(stopped.requests)) == (2, 1)
        assert cli("resume", "latest", "--degraded").returncode == 0
        assert len(healthy.requests) == 5


def test_a_rate_limit_in_html_is_waited_out_and_its_tries_are_counted(run, db):
    busy = Response("<html>Slow down</html>", 429, {"retry-after-ms": "20"})
    done, _ = run(busy, busy, echo())
    assert done.returncode == 0 and [row[0] for row in db.execute("SELECT calls FROM results")] == [3]


def test_one_endless_stream_among_forty_costs_one_verdict(run):
    def one_hangs(request):
        return endless() if "item 7." in seen(request).text else echo()

    done, _ = run(one_hangs, cases=40, stream=True, timeout=3, retries=0)
    statuses = [outcome["status"] for outcome in outcomes(done)]
    assert statuses == ["PASS"] * 7 + ["DEGRADED"] + ["PASS"] * 32


def test_repeats_are_real_calls(run):
    done, requests = run(*[echo(), reply("Wrong.")] * 2, flags=("--repeats", 4))
    pass_hat = json.loads(done.stdout)["suites"][0]["passHatK"]
    assert (len(requests), pass_hat["1"], pass_hat["4"]) == (4, 0.5, 0)


def test_a_key_that_the_provider_quotes_is_kept_nowhere(run, tmp_path):
    key = "sk-test-0123456789abcdef"
    done, requests = run(Response({"error": {"message": f"Incorrect API key provided: {key}"}}, 401), apiKey=key)
    assert key in requests[0].headers["authorization"] and "Incorrect API key" in done.stdout
    stored = b"".join(path.read_bytes() for path in (tmp_path / "results").rglob("*") if path.is_file())
    assert key not in done.stdout + done.stderr and key.encode() not in stored
