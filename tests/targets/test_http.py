from datetime import UTC, datetime
from pathlib import Path

import pytest
from pydantic import ValidationError

from runner.core.config import Limits
from runner.core.errors import EvalError, Fault
from runner.core.reply import Ask, Reply, Step, Usage
from runner.core.secrets import Secrets
from runner.core.suite import Cube, Turn
from runner.net.limiter import Limiter
from runner.targets import TargetContext, open_target
from runner.targets.http import HttpConfig
from tests.support.server import Response, Server, events, script

pytestmark = pytest.mark.anyio

QUESTION = 'Is "{{case}}" \\ up?\n'


async def exchange(response, fields=None, **settings):
    """The reply as the target reads it, and the body that it sent."""
    with Server(script(response)) as server:
        config = HttpConfig(**{"type": "http", "url": server.url, "retries": 0, **settings})
        async with open_target(config, TargetContext("staging", Limiter(Limits()), Secrets(), None, Path())) as target:
            reply = await target.ask(Ask(question=QUESTION, suite="s", case="c", **fields or {}))
        return reply, server.requests[0].json


async def test_the_default_protocol():
    reply, sent = await exchange(
        {
            "intent": "QUERY",
            "answer": "EMEA led.",
            "refusal": None,
            "model": "m1",
            "rows": [{"id": 2**70 + 1}],
            "steps": [{"tool": "run_sql", "input": {"sql": "..."}, "output": "...", "error": None}],
            "usage": {"inputTokens": 900, "outputTokens": 80},
            "failure": "not a field of the protocol",
        }
    )
    assert sent == {"question": QUESTION, "history": [], "suite": "s", "case": "c"}
    assert reply == Reply(
        intent="QUERY",
        answer="EMEA led.",
        model="m1",
        rows=[{"id": 2**70 + 1}],
        steps=(Step("run_sql", {"sql": "..."}, "..."),),
        usage=Usage(900, 80),
    )


async def test_what_is_set_is_sent():
    cube = {"connectionName": "a", "catalog": "b", "schema": "c", "cubeName": "d"}
    fields = {"cube": Cube(**cube), "as_of": datetime(2025, 1, 2, tzinfo=UTC)}
    _, sent = await exchange({"answer": "a"}, fields, params={"model": "m"})
    assert (sent["cube"], sent["params"], sent["asOf"]) == (cube, {"model": "m"}, "2025-01-02T00:00:00+00:00")


@pytest.mark.parametrize(
    ("body", "intent"),
    [({"refusal": "No."}, "REFUSED"), ({"rows": []}, "QUERY"), ({"answer": 42, "refusal": False}, "INSIGHT")],
)
async def test_an_absent_intent_is_inferred(body, intent):
    assert (await exchange(body))[0].actual_intent == intent


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            {"error": "boom", "model": "m", "steps": []},
            'no answer, rows, sql, refusal, intent or steps.*"error": "boom"',
        ),
        ([1, 2], r"not a JSON object.*\[1, 2\]"),
        ({"answer": {"text": "a"}}, '"answer" should be text'),
        ({"rows": "none"}, '"rows" should be a list of objects'),
        ({"rows": [[1, 2]]}, 'names in "columns"'),
        ({"rows": [[1, 2]], "columns": ["a"]}, 'as long as "columns"'),
        ({"answer": "a", "steps": [{"name": "sql"}]}, 'each with a "tool"'),
        ({"answer": "a", "usage": {"inputTokens": -1}}, "counts of tokens"),
    ],
)
async def test_a_reply_of_another_shape_is_a_fault_that_shows_it(body, message):
    with pytest.raises(Fault, match=message):
        await exchange(body)


async def test_a_template_keeps_values_as_values():
    body = {"q": "{{question}}", "input": ["{{ messages }}"], "n": "{{params.n}}", "id": "{{suite}}/{{repeat}}", "k": 1}
    history = {"history": (Turn(role="user", content="Hi"),)}
    _, sent = await exchange({"answer": "a"}, history, body=body, params={"n": 0})
    messages = [{"role": "user", "content": "Hi"}, {"role": "user", "content": QUESTION}]
    assert sent == {"q": QUESTION, "input": [messages], "n": 0, "id": "s/1", "k": 1}


async def test_extract_rules_with_rows_as_arrays():
    body = {
        "out": {"text": "Up.", "cols": [{"name": "id"}, {"name": "id"}], "data": [[1, 2]]},
        "calls": [{"name": "sql", "args": "select"}],
        "usage": {"prompt_tokens": 5, "completion_tokens": 2},
    }
    extract = {
        "answer": "out.text",
        "columns": "out.cols[].name",
        "rows": "out.data",
        "steps": "calls[].{tool: name, input: args}",
        "usage": "usage",
    }
    reply, _ = await exchange(body, extract=extract)
    assert reply == Reply(answer="Up.", rows=[{"id": 1, "id_2": 2}], steps=(Step("sql", "select"),), usage=Usage(5, 2))


@pytest.mark.parametrize("rule", ["data.text", "join(', ', total)"])
async def test_a_rule_that_does_not_fit_shows_the_body(rule):
    with pytest.raises(Fault, match=r'body starts: \{"total"'):
        await exchange({"total": 3}, extract={"answer": rule})


async def test_a_stream_is_folded_into_one_reply():
    stream = events(
        {"steps": [{"tool": "a"}]}, {"delta": "EMEA"}, ("ping", "-"), {"delta": " led.", "steps": [{"tool": "b"}]}
    )
    reply, _ = await exchange(stream)
    assert (reply.answer, reply.steps) == ("EMEA led.", (Step("a"), Step("b")))
    assert reply.first_token_ms > 0


@pytest.mark.parametrize("wrap", [Response, events])
@pytest.mark.parametrize(
    ("body", "rule", "unknown"),
    [
        ({}, "calls", True),
        ({"calls": None}, "calls", True),
        ({"calls": []}, "calls", False),
        ({}, "calls || `[]`", False),
    ],
)
async def test_no_trace_is_told_from_an_empty_one(wrap, body, rule, unknown):
    reply, _ = await exchange(wrap({"text": "Hi", **body}), extract={"answer": "text", "steps": rule})
    assert (reply.steps, reply.steps_unknown) == ((), unknown)


@pytest.mark.parametrize("place", [0, 2])
async def test_an_empty_answer_in_a_stream_does_not_replace_its_pieces(place):
    stream = [{"delta": "EM"}, {"delta": "EA"}]
    stream.insert(place, {"answer": "", "model": "m1"})
    reply, _ = await exchange(events(*stream))
    assert reply.answer == "EMEA"


async def test_a_long_header_is_read():
    reply, _ = await exchange(Response('{"answer": "EMEA"}', headers={"Set-Cookie": "a=" + "x" * 20_000}))
    assert reply.answer == "EMEA"


async def test_json_that_breaks_beyond_what_is_shown_says_where():
    with pytest.raises(Fault, match=r"not JSON \(.* line \d column \d+\)"):
        await exchange(Response('{"answer": "' + "x" * 400 + '\n"}'))


async def test_extract_rules_apply_to_each_event():
    stream = events({"d": {"t": "a"}}, {"d": {"t": "b"}}, {"table": [{"x": 1}]}, "[DONE]")
    reply, _ = await exchange(stream, extract={"delta": "d.t", "rows": "table"})
    assert (reply.answer, reply.rows) == ("ab", [{"x": 1}])


@pytest.mark.parametrize("last", [("error", "overloaded"), {"error": "overloaded"}])
async def test_half_an_answer_and_an_error_is_no_answer(last):
    with pytest.raises(Fault, match="overloaded"):
        await exchange(events({"delta": "EMEA"}, last))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"body": {"q": "{{questoin}}"}}, 'did you mean "question"'),
        ({"body": {"q": "{{params.model}}"}}, "not set under params"),
        ({"body": '{"q": "{{question}}"}'}, "YAML mapping"),
        ({"extract": {"answer": "$.data[0"}}, "not a JMESPath"),
    ],
)
def test_mistakes_are_found_in_the_config(settings, message):
    with pytest.raises(ValidationError, match=message):
        HttpConfig(type="http", url="http://127.0.0.1", **settings)


async def test_an_error_on_opening_names_the_target():
    with pytest.raises(EvalError, match='target "staging": the URL'):
        await exchange({}, url="staging/ask")
