"""Every dialect against a real server, llama.cpp. Its model is tiny: these prove protocols, and not answers."""

import json
import os

import pytest

from runner.core.reply import CallStats
from runner.core.suite import Turn
from runner.llm import ContextOverflow, OutputSchema, Prompt, Tool, ToolResult
from tests.support.models import complete, opened_model
from tests.support.project import write_config, write_suite
from tests.support.providers import APIS, provider, reply
from tests.support.server import Server

URL = os.environ.get("EVALRUNNER_TEST_LLM")
SETTINGS = {"model": "smollm2", "timeout": 600, "params": {"temperature": 0}}
COLOUR = {
    "type": "object",
    "properties": {"colour": {"enum": ["red", "blue"]}},
    "required": ["colour"],
    "additionalProperties": False,
}

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(not URL, reason="needs a model server at EVALRUNNER_TEST_LLM")]
each_api = pytest.mark.parametrize("api", APIS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


def user(text):
    return Turn(role="user", content=text)


async def ask(prompt, **settings):
    async with opened_model(URL, **(SETTINGS | settings)) as model:
        return await model.complete(prompt, CallStats())


@each_api
@streamed_or_not
async def test_a_conversation_is_answered_and_its_turn_can_be_sent_back(api, stream):
    turns = [user("Hi"), Turn(role="assistant", content="Hello."), user("What is the capital of France?")]
    first = await ask(Prompt(turns, "Answer in one short sentence.", max_tokens=40), api=api, stream=stream)
    assert "Paris" in first.text and (first.stop, first.model) == ("done", "smollm2")
    assert (first.first_token_ms is not None) == stream
    assert 30 < first.usage.input_tokens < 60 and 0 < first.usage.output_tokens < 40
    again = Prompt([*turns, first, user("Thanks.")], "Answer in one short sentence.", max_tokens=2)
    second = await ask(again, api=api, stream=stream)
    assert second.usage.input_tokens > first.usage.input_tokens + first.usage.output_tokens


async def test_every_dialect_counts_the_same_prompt_alike_though_it_is_cached():
    prompt = Prompt([user("Tell me a long story about a lighthouse.")], max_tokens=3)
    found = [await ask(prompt, api=api, stream=stream) for api in APIS for stream in (False, True)]
    assert len({each.usage.input_tokens for each in found}) == 1
    assert {(each.stop, each.usage.output_tokens) for each in found} == {("cut-off", 3)}


@streamed_or_not
async def test_a_schema_constrains_the_reply(stream):
    """This server reads a schema on Chat alone."""
    prompt = Prompt([user("Name a colour.")], schema=OutputSchema("colour", COLOUR), max_tokens=40)
    assert json.loads((await ask(prompt, stream=stream)).text)["colour"] in ("red", "blue")


@each_api
@streamed_or_not
async def test_tools_and_their_results_are_accepted(api, stream):
    """This model cannot call a tool, so the call is the stand-in's."""
    with Server(provider(reply("Looking.", calls=[("paint", {"colour": "red"})]))) as server:
        called = await complete(server, api=api, stream=stream)
    tools, turns = [Tool("paint", "Paint it.", COLOUR)], [user("Paint it."), called]
    short, long = [
        await ask(
            Prompt([*turns, ToolResult(called.calls[0], text)], tools=tools, max_tokens=2), api=api, stream=stream
        )
        for text in ("red", "red red red red")
    ]
    assert long.usage.input_tokens == short.usage.input_tokens + 3


@each_api
@streamed_or_not
async def test_a_prompt_past_the_window_is_told_apart(api, stream):
    with pytest.raises(ContextOverflow):
        await ask(Prompt([user("word " * 20_000)], max_tokens=1), api=api, stream=stream)


def test_one_command_runs_one_suite_against_the_model_and_the_demo(cli, tmp_path):
    model = {"type": "model", "api": "openai-chat", "baseUrl": URL, "maxTokens": 8, **SETTINGS}
    targets = {"demo": {"type": "demo"}, "plain": model, "analyst": model | {"warehouse": "shop", "stream": True}}
    write_config(tmp_path, targets, warehouses={"shop": {"url": "demo"}})
    reference = "SELECT channel, SUM(amount) AS revenue FROM orders GROUP BY channel"
    write_suite(tmp_path, [{"name": "revenue", "question": "Revenue by channel", "referenceSql": reference}])
    done = cli("run", "--format", "json")
    found = {suite["target"]: suite["outcomes"][0] for suite in json.loads(done.stdout)["suites"]}
    assert (done.returncode, found.pop("demo")["status"], list(found)) == (1, "PASS", ["plain", "analyst"])
    for outcome in found.values():  # it writes no query, which is its own failure
        assert (outcome["status"], outcome["actualModel"]) == ("FAIL", "smollm2")
        assert outcome["answer"] and outcome["usage"]["outputTokens"] > 0


def test_a_provider_swap_on_sql_ends_in_a_comparison(tmp_path, cli):
    """The model is too small to be right often. Each of its answers must still get a verdict."""
    questions = {"How many stores are there?": "stores", "How many orders are there?": "orders"}
    cases = [{"name": t, "question": q, "referenceSql": f"SELECT count(*) FROM {t}"} for q, t in questions.items()]
    write_suite(tmp_path, cases)
    model = SETTINGS | {"type": "model", "baseUrl": URL, "runSql": True, "maxTokens": 60}
    targets = {"chat": model | {"api": "openai-chat"}, "messages": model | {"api": "anthropic"}}
    write_config(tmp_path, targets, warehouses={"shop": {"url": "demo"}})
    done = cli("run", "--no-fail-on-regression", "--format", "json")
    outcomes = [each for suite in json.loads(done.stdout)["suites"] for each in suite["outcomes"]]
    assert done.returncode == 0 and len(outcomes) == 4
    assert {each["status"] for each in outcomes} <= {"PASS", "FAIL"}
    compared = cli("compare", "latest:chat", "latest:messages")
    assert compared.returncode in (0, 1) and "messages" in compared.stdout, compared.stderr
