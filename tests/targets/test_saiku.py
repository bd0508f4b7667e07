import json
from contextlib import asynccontextmanager
from itertools import chain, repeat

import anyio
import pytest

from runner.core.errors import FatalTargetError, Fault
from runner.core.reply import Ask
from runner.core.suite import Cube, Turn
from runner.targets.saiku import SaikuConfig
from tests.support.saiku import API, LOCKED_OUT, PASSWORD, POLICY, USERNAME, Saiku, answered, degraded, result
from tests.support.server import Response, Server
from tests.support.targets import opened

pytestmark = pytest.mark.anyio

CUBE = {"connectionName": "unknown_foodmart", "catalog": "FoodMart", "schema": "FoodMart", "cubeName": "Sales"}
GOOD = answered(result({"City": "Lyon", "Revenue": 1204.5}))


def question(**fields):
    return Ask(question="orders by city", suite="s", case="c", cube=Cube(**CUBE), **fields)


def in_turn(*replies):
    queue = chain(replies, repeat(replies[-1]))
    return lambda body: next(queue)


@asynccontextmanager
async def saiku(handler, *, suffix="", **settings):
    with Server(handler) as server:
        usual = {"username": USERNAME, "password": PASSWORD, "limits": {"requestsPerMinute": None}, "retries": 1}
        async with opened(SaikuConfig(type="saiku", url=server.url + suffix, **usual | settings)) as target:
            yield target, server


async def reply_to(*replies):
    async with saiku(Saiku(ask=in_turn(*replies))) as (target, _):
        return await target.ask(question())


def asks(server):
    return [request for request in server.requests if request.path.endswith("/ask")]


def test_thirty_asks_a_minute_is_the_default_even_beside_other_limits():
    settings = SaikuConfig(type="saiku", url="u", username="a", password="b", limits={"concurrency": 2})
    assert (settings.limits.concurrency, settings.limits.requests_per_minute) == (2, 30)


@pytest.mark.parametrize("suffix", ["", "/", "/rest/"])
async def test_an_ask_carries_only_what_saiku_knows(suffix):
    history = (Turn(role="user", content="hello"),)
    async with saiku(Saiku(ask=in_turn(GOOD)), suffix=suffix) as (target, server):
        await target.ask(question())
        await target.ask(question(history=history, cellset_digest="| a |", space="fin/ance"))
    plain, full = asks(server)
    assert (plain.path, plain.json) == (f"{API}/ask", {"question": "orders by city", "cube": CUBE})
    assert full.path == f"{API}/spaces/fin%2Fance/ask"
    assert full.json == {**plain.json, "history": [{"role": "user", "content": "hello"}], "cellsetDigest": "| a |"}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (GOOD, {"intent": "QUERY", "rows": [{"City": "Lyon", "Revenue": 1204.5}], "model": "m1", "failure": None}),
        (degraded("OFF_TOPIC: Only cube questions. "), {"intent": "REFUSED", "refusal": "Only cube questions."}),
        ({"insight": {"markdown": "Up.", "headline": "H"}}, {"intent": "INSIGHT", "answer": "Up.", "rows": None}),
        ({"viewChange": {"viewMode": "chart", "chartType": "bar"}}, {"intent": "VIEW_CHANGE", "chart": "bar"}),
        ({"viewChange": {"viewMode": "grid", "reason": "Easier."}}, {"chart": "grid", "answer": "Easier."}),
        ({"emailDraft": {"subject": "Sales"}}, {"intent": "EMAIL_DRAFT"}),
        ({"response": result({"Sales": 3}, source="certified", certifiedId="monthly")}, {"rows": [{"Sales": 3}]}),
        (answered(result()), {"rows": []}),
    ],
)
async def test_the_intent_is_read_from_the_reply(body, expected):
    reply = await reply_to(body)
    assert {name: getattr(reply, name) for name in expected} == expected


async def test_cells_are_flattened():
    row = {"Year": "1997", "Zero": 0, "Few": {"value": None, "formatted": "—"}, "None": {"value": None}}
    assert (await reply_to(answered(result(row)))).rows == [{"Year": "1997", "Zero": 0, "Few": "—", "None": ""}]


@pytest.mark.parametrize(
    "reason",
    [
        "provider emitted unknown chartType 'donut'",
        "provider emitted invalid viewMode",
        "provider emitted invalid JSON for QUERY",
        "provider emitted empty insight",
        "no tool_calls",
        "empty tool_use input",
        "empty view_change tool arguments",
        "tool_calls did not include a recognised tool",
        'HTTP 400: {"error": {"code": "tool_use_failed"}}',
    ],
)
async def test_a_reply_that_saikus_model_got_wrong_is_the_agents_failure(reason):
    assert reason in (await reply_to(degraded(reason))).failure


async def test_a_query_that_the_agent_got_wrong_is_its_failure():
    reply = await reply_to(answered(result(status="VALIDATION_ERROR", error="Unknown measure")))
    assert reply.failure == "its query failed with VALIDATION_ERROR: Unknown measure"
    assert reply.rows is None
    assert reply.steps[0].input == {"measures": [{"name": "Store Sales"}]}


@pytest.mark.parametrize(
    ("response", "stops", "tries", "says"),
    [
        (degraded("HTTP 529: busy"), False, 2, "provider failed: HTTP 529"),
        (degraded("Transport error: reset"), False, 2, "Transport error"),
        (degraded("Unexpected error: null"), False, 1, "Unexpected error"),
        (degraded("HTTP 401: bad key"), True, 1, "provider failed: HTTP 401"),
        (degraded('HTTP 429: {"code": "insufficient_quota"}'), True, 1, "insufficient_quota"),
        (degraded("failed to load cube schema"), False, 1, '^Saiku cannot load the cube "unknown_foodmart/.*/Sales"'),
        (degraded("schema serialisation failed"), False, 1, "^Saiku gave no answer"),
        (degraded("Too many history messages", 400), False, 1, "history"),
        (degraded("The question is too long", 413), False, 1, "too long"),
        (degraded("No such space", 404), False, 1, "No such space"),
        (degraded("Cube not allowed", 403), False, 1, "Cube not allowed"),
        (POLICY, True, 1, "SAIKU_AI_POLICY=aggregated"),
        (degraded("Daily AI request budget reached", 429), True, 1, "after midnight UTC"),
        (degraded("The server is at its daily capacity", 429), True, 1, "after midnight UTC"),
        (LOCKED_OUT, True, 1, "locked this address out"),
        (degraded("AI ask is not configured.", 503), True, 1, "not configured"),
        (Response("", 401), True, 1, "credentials"),
        (Response("<html>Not Found</html>", 404), True, 1, "the part before /rest"),
        (Response("<html>Bad Gateway</html>", 502), False, 2, "HTTP 502"),
        ({"degraded": False}, False, 1, "no query, insight"),
        ({"response": {"status": "SUCCESS"}}, False, 1, "no data"),
        ({"response": {"status": "SUCCESS", "data": [1]}}, False, 1, "unexpected shape"),
        ([], False, 1, "unexpected shape"),
    ],
)
async def test_faults(response, stops, tries, says):
    async with saiku(Saiku(ask=in_turn(response))) as (target, server):
        with pytest.raises(Fault, match=says) as caught:
            await target.ask(question())
    assert (isinstance(caught.value, FatalTargetError), len(asks(server))) == (stops, tries)


async def test_the_limit_for_a_minute_is_waited_out():
    assert (await reply_to(degraded("Too many AI ask requests", 429), GOOD)).rows


@pytest.mark.parametrize(
    ("stand_in", "password", "says"),
    [(Saiku(), "wrong", "credentials were refused"), (Saiku(configured=False), PASSWORD, "not configured")],
)
async def test_one_request_finds_that_none_can_work(stand_in, password, says):
    async def stopped(call, *arguments):
        with pytest.raises(FatalTargetError, match=says):
            await call(*arguments)

    async with saiku(stand_in, password=password) as (target, server), anyio.create_task_group() as tasks:
        for _ in range(8):
            tasks.start_soon(stopped, target.ask, question())
            tasks.start_soon(stopped, target.run_query, {}, Cube(**CUBE))
    assert len(server.requests) == 1


async def test_reference_queries_do_not_wait_for_the_limit_on_asks():
    stand_in = Saiku(ask=in_turn(GOOD), query=in_turn(result({"Sales": 1})))
    async with saiku(stand_in, limits={"requestsPerMinute": 0.001}) as (target, _):
        await target.ask(question())
        assert await target.run_query({}, Cube(**CUBE)) == [{"Sales": 1}]


async def test_the_maintainers_examples(shared):
    def example(name):
        return json.loads((shared / "data/saiku" / f"{name}.json").read_text())

    own_cube, no_cube = example("doc-query.request"), example("golden-04-cross-hier-rows.request")
    replies = in_turn(example("doc-query.response-200"), Response(example("doc-query.response-400"), 400))
    async with saiku(Saiku(query=replies)) as (target, server):
        rows = await target.run_query(own_cube, Cube(**CUBE))
        with pytest.raises(Fault, match=r"Unknown measure 'Made Up Measure' \(available: Unit Sales, "):
            await target.run_query(no_cube, Cube(**CUBE))
    assert len(rows) == 3
    assert rows[0] == {"Product Family": "Food", "Store Sales": 409035.59, "Unit Sales": 191940}
    assert [request.json for request in server.requests[1:]] == [own_cube, {**no_cube, "cube": CUBE}]


async def test_an_unavailable_cell_is_a_phantom_or_a_broken_reference():
    row = {"Profit": {"value": None, "formatted": None, "unavailable": "no join path"}}
    async with saiku(Saiku(query=in_turn(result(row, totalRows=0), result(row)))) as (target, _):
        assert await target.run_query({}, Cube(**CUBE)) == []
        with pytest.raises(Fault, match="no join path"):
            await target.run_query({}, Cube(**CUBE))
