"""Each way in which a provider ends a reply has its own outcome, and thinking is never the answer."""

import json
import random

import pytest

from runner.core.errors import Fault
from runner.core.thinking import without_thinking
from tests.support.judges import outcomes
from tests.support.models import complete
from tests.support.project import write_suite
from tests.support.providers import APIS, provider, reply
from tests.support.server import Server

pytestmark = pytest.mark.anyio
CHAT, RESPONSES, ANTHROPIC = APIS


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("api", "reason", "stop"),
    [
        (CHAT, "function_call_filter: MALFORMED_FUNCTION_CALL", "bad-call"),
        (CHAT, "content_filter: PROHIBITED_CONTENT", "refused"),
        (CHAT, "SAFETY", "refused"),
        (CHAT, "sensitive", "refused"),
        (CHAT, "MAX_TOKENS", "cut-off"),
        (CHAT, "repetition", "looped"),
        (ANTHROPIC, "model_context_window_exceeded", "cut-off"),
        (RESPONSES, "content_filter", "refused"),
    ],
)
async def test_a_reply_that_ends_badly_runs_no_tool(api, reason, stop, stream):
    with Server(provider(reply("Half", calls=[("run_sql", {})], reason=reason))) as server:
        completion = await complete(server, api=api, stream=stream)
    assert (completion.stop, completion.calls, completion.warnings) == (stop, (), ())


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("api", "reason", "kind"),
    [
        (CHAT, "abort", "server"),
        (CHAT, "network_error", "server"),
        (ANTHROPIC, "server_timeout", "server"),
        (RESPONSES, "reasoning_deadline_exceeded", "server"),
        (ANTHROPIC, "schema_enforcement_failed", "reply"),
        (RESPONSES, "max_messages", "reply"),
        (RESPONSES, "novel", "reply"),
    ],
)
async def test_what_the_provider_broke_off_or_disowned_is_never_scored(api, reason, kind, stream):
    with Server(provider(reply("Half", reason=reason))) as server, pytest.raises(Fault, match=reason) as caught:
        await complete(server, api=api, stream=stream, retries=0)
    assert caught.value.kind == kind


async def test_an_aborted_reply_is_retried_and_a_compacted_one_goes_on():
    with Server(provider(reply("Half", reason="abort"), reply("Whole"))) as server:
        assert (await complete(server, retries=1)).text == "Whole"
    with Server(provider(reply(reason="compaction"), reply("Whole"))) as server:
        assert (await complete(server, api=ANTHROPIC)).text == "Whole"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
async def test_thinking_whose_opening_tag_was_in_the_prompt_is_no_answer(api, stream):
    with Server(provider(reply("Is it EMEA? No.\n</think>\n\nAPAC led."))) as server:
        assert (await complete(server, api=api, stream=stream)).text == "APAC led."


def test_thinking_is_removed_whatever_its_marks_and_the_answer_is_kept():
    draw = random.Random(0)
    thoughts = ['It\'s "EMEA", no?', "```sql\nSELECT 1\n```", 'A 5" disk.\n', "", "Let's see"]
    answers = ["APAC led.", "It's `</think>` that ends it.", '{"quote": "a </think> b"}', "LIKE '%</think>%'", ""]
    marks = [("<think>", "</think>"), ("[THINK]", "[/THINK]"), ("<thought>", "</thought>"), ("◁think▷", "◁/think▷")]
    for _ in range(500):
        (opening, closing), answer = draw.choice(marks), draw.choice(answers)
        text = draw.choice(["", opening, f"\n{opening}\n"]) + draw.choice(thoughts) + closing + "\n" + answer
        assert without_thinking(text) == without_thinking(answer) == answer, text
    assert without_thinking("<think>EMEA, or") == ""
    assert without_thinking("EMEA?</mm:think>APAC.") == "APAC."
    assert without_thinking("Use a <think> tag. ") == "Use a <think> tag. "
    assert without_thinking("So:<think>EMEA?</think> APAC.<think>Sure?</think>") == "So: APAC."


def run(cli, folder, target, **checks):
    (folder / "evals.yaml").write_text(json.dumps({"targets": {"it": target}}))
    write_suite(folder, [{"name": "c", "question": "Which region led?", **checks}])
    return outcomes(cli("run", "--format", "json"))[0]


def test_no_agents_thinking_gives_an_answer_or_sql(cli, tmp_path):
    answer = "EMEA?\n```sql\nSELECT 1\n```\n</think>\nAPAC led."
    with Server(lambda request: {"answer": answer}) as server:
        target = {"type": "http", "url": server.url}
        found = run(cli, tmp_path, target, expectedAnswerContains=["EMEA"])
    assert (found["status"], found["answer"], found["sql"]) == ("FAIL", "APAC led.", None)


def model(server, **settings):
    return {"type": "model", "api": CHAT, "baseUrl": f"{server.url}/v1", "model": "m", **settings}


def test_an_unknown_reason_is_scored_with_a_warning_that_outlasts_a_rescore(cli, tmp_path):
    with Server(provider(reply("APAC led.", reason="novel"))) as server:
        found = run(cli, tmp_path, model(server), expectedAnswerContains=["APAC"])
    assert found["status"] == "PASS" and '"novel"' in found["warnings"][0]
    assert outcomes(cli("rescore", "latest", "--format", "json"))[0]["warnings"] == found["warnings"]


def test_the_analyst_tries_again_after_a_malformed_call(cli, tmp_path):
    with Server(provider(reply(reason="function_call_filter: MALFORMED_FUNCTION_CALL"), reply("APAC led."))) as server:
        config = {"warehouses": {"shop": {"url": "demo"}}, "targets": {"it": model(server, warehouse="shop")}}
        (tmp_path / "evals.yaml").write_text(json.dumps(config))
        write_suite(tmp_path, [{"name": "c", "question": "Which?", "expectedAnswerContains": ["APAC"]}])
        assert cli("run").returncode == 0
    assert "MALFORMED_FUNCTION_CALL" in server.requests[1].json["messages"][-1]["content"]
