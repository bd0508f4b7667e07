import json
from contextlib import asynccontextmanager

import anyio
import jsonschema
import pytest

from runner.core.errors import FatalTargetError, Fault
from runner.core.reply import Ask, Job, Usage
from runner.core.suite import Turn
from runner.targets.omni import OmniConfig
from runner.targets.omni.queries import MAX_ROWS
from runner.targets.omni.trace import JobResult
from tests.support.omni import BLOCKED, BRANCH, KEY, MODEL, Omni, error, lines, query_action, trace
from tests.support.server import HANG, RESET, Response, Server
from tests.support.targets import opened

pytestmark = pytest.mark.anyio

ROWS = [{"Region": "EMEA", "Revenue": "1,204.50"}]
HISTORY = (Turn(role="user", content="Revenue?"), Turn(role="assistant", content="Here it is."))
QUERY = {"table": "orders", "fields": ["orders.revenue"]}
SLOW = Response({"detail": "Query timed out", "timed_out": True, "remaining_job_ids": ["a", "b"]}, 408)
SAMPLED = "N\n# FIRST 1 ROWS:\n1\n# SAMPLED 1 ROWS FROM MIDDLE (rows 3-3):\n3\n# LAST 1 ROWS:\n5"


class Memory:
    """The store's part in a job."""

    place = None

    async def remember(self, place):
        self.place = place

    @property
    def job(self):
        return Job(self.place, self.remember)


def question(**fields):
    return Ask(question="By region?", suite="s", case="c", **fields)


@asynccontextmanager
async def omni(stand_in, **settings):
    usual = {"apiKey": KEY, "modelId": MODEL, "pollInterval": 0.005, "limits": {"requestsPerMinute": None}}
    with Server(stand_in) as server:
        async with opened(OmniConfig(type="omni", url=f"{server.url}/api/", **usual | settings)) as target:
            yield target


async def ask(stand_in, asked=None, **settings):
    async with omni(stand_in, **settings) as target:
        return await target.ask(asked or question())


async def reference(stand_in, query=QUERY, **settings):
    async with omni(stand_in, **settings) as target:
        return await target.run_query(query, None)


async def stop_when(condition, stand_in, asked):
    async with omni(stand_in) as target, anyio.create_task_group() as tasks:
        tasks.start_soon(target.ask, asked)
        while not condition():
            await anyio.sleep(0.005)
        tasks.cancel_scope.cancel()


def states(stand_in):
    return [job.state for job in stand_in.jobs.values()]


async def test_a_job_is_created_polled_and_read():
    stand_in = Omni()
    reply = await ask(stand_in, branchId=BRANCH, topic="orders")
    assert [route for route, *_ in stand_in.log] == ["whoami", "create", "status", "status", "result"]
    sent = stand_in.calls("create")[0].json
    assert sent == {"modelId": MODEL, "branchId": BRANCH, "topicName": "orders", "prompt": "By region?"}
    assert (reply.answer, reply.rows, reply.rows_truncated, reply.duration_ms) == ("EMEA led.", ROWS, False, 12_500)
    assert [step.tool for step in reply.steps] == ["generate_query", "summarize"]
    assert (reply.usage, reply.model) == (None, None)


async def test_both_sides_keep_to_the_published_spec(shared):
    spec = json.loads((shared / "data/omni/omni-openapi-ai.json").read_text())
    done, failed, held = Omni(), Omni(outcome="FAILED"), Omni(held=True, cancel=[error(409, "Try again")])
    await ask(done, question(history=HISTORY), branchId=BRANCH, topic="orders")
    with pytest.raises(Fault):
        await ask(failed)
    await stop_when(lambda: held.calls("status"), held, question())

    def validate(value, part):
        schema = {**part["content"]["application/json"]["schema"], "components": spec["components"]}
        jsonschema.validate(value, schema, format_checker=jsonschema.FormatChecker())

    paths = {"create": "", "status": "/{jobId}", "result": "/{jobId}/result", "cancel": "/{jobId}/cancel"}
    seen = [entry for stand_in in (done, failed, held) for entry in stand_in.log if entry[0] != "whoami"]
    assert {route for route, *_ in seen} == paths.keys()
    for route, request, response in seen:
        operation = spec["paths"]["/api/v1/ai/jobs" + paths[route]][request.method.lower()]
        validate(response.body, operation["responses"][str(response.status)])
        if route == "create":
            validate(request.json, operation["requestBody"])
            assert request.json.keys() <= spec["components"]["schemas"]["AiJobSubmitBody"]["properties"].keys()


async def test_a_live_result_that_leaves_the_spec():
    failed = {"status": "error", "query": QUERY, "error": {"message": "Unknown field", "detail": "orders.sales"}}
    tokens = {"inputTokens": 900, "cacheReadTokens": 40_000, "cacheWriteTokens": 5, "outputTokens": 310}
    result = trace(
        {"type": "search_model", "message": "", "result": {"status": 3}},
        {"type": "failure", "message": "No such view", "isError": True, "toolName": "inspect_model"},
        query_action("Revenue\n1", 1),
        query_action("Revenue\n2", 1),
        {"type": "generate_query", "message": "Once more.", "isError": True, "result": failed},
        metrics={"tokenBuckets": {name: {"tokensByModel": {name: {"tokens": tokens}}} for name in ("small", "big")}},
    )
    reply = await ask(Omni(result))
    assert reply.rows == [{"Revenue": 2}]
    assert [(step.tool, step.error) for step in reply.steps if step.error] == [
        ("inspect_model", "No such view"),
        ("generate_query", "Unknown field: orders.sales"),
    ]
    assert (reply.model, reply.usage) == ("big+small", Usage(81_810, 620, 80_000, 10))


async def test_metrics_of_another_shape_cost_no_verdict():
    assert (await ask(Omni(trace(metrics={"tokenBuckets": []})))).usage is None


@pytest.mark.parametrize(
    ("csv", "rows"),
    [
        (
            'Zip,N,Note\r\n00742,41,"a\nb"\r\n9,,x\r\n',
            [{"Zip": "00742", "N": 41, "Note": "a\nb"}, {"Zip": 9, "N": None, "Note": "x"}],
        ),
        ("Count,Count\n1,2", [{"Count": 1, "Count_2": 2}]),
        ("Region\n\nEMEA", [{"Region": None}, {"Region": "EMEA"}]),
        ("", []),
    ],
)
async def test_rows_come_from_the_csv(csv, rows):
    reply = await ask(Omni(trace(query_action(csv, len(rows)))))
    assert (reply.rows, reply.rows_truncated) == (rows, False)


async def test_a_truncated_result_is_fetched_whole():
    stand_in = Omni(trace(query_action(SAMPLED, 5, truncated=True)), rows=[{"N": n} for n in range(1, 6)])
    reply = await ask(stand_in)
    assert (reply.rows, reply.rows_truncated) == (stand_in.rows, False)


@pytest.mark.parametrize("again", [error(403, "Feature not enabled"), Response([{"N": 1}])])
@pytest.mark.parametrize("action", [query_action(SAMPLED, 5, truncated=True), query_action("N\n1\n3\n5", 5)])
async def test_a_part_is_never_passed_off_as_the_whole(action, again):
    reply = await ask(Omni(trace(action), run=[again]))
    assert (reply.rows, reply.rows_truncated) == ([{"N": 1}, {"N": 3}, {"N": 5}], True)


async def test_earlier_questions_are_jobs_of_one_conversation():
    stand_in = Omni()
    await ask(stand_in, question(history=HISTORY))
    first, second = stand_in.jobs.values()
    assert (first.body["prompt"], second.body["prompt"]) == ("Revenue?", "By region?")
    assert second.body["conversationId"] == first.conversation


async def test_a_live_turn_is_one_more_job_of_the_same_conversation():
    stand_in = Omni()
    reply = await ask(stand_in, question(turn=0, session="ours"))
    await ask(stand_in, question(turn=1, session=reply.session, history=HISTORY))
    first, second = stand_in.jobs.values()
    assert "conversationId" not in first.body
    assert second.body["conversationId"] == first.conversation


@pytest.mark.parametrize(
    ("stand_in", "settings", "stops", "says"),
    [
        (Omni(), {"apiKey": "wrong"}, True, "refused the API key"),
        (Omni(whoami=[error(400, "Bad authorization header")]), {}, True, "refused the API key"),
        (Omni(), {"modelId": BRANCH}, True, "check url, modelId"),
        (Omni(create=[error(403, "Feature not enabled")]), {}, True, "may not create AI jobs"),
        (Omni(create=[error(400, "Prompt is empty")]), {}, False, r"Prompt is empty.*}$"),
        (Omni(create=[error(500, "Oops")]), {}, False, "not sent again"),
        (Omni(create=[RESET]), {}, False, "not sent again"),
        (Omni(outcome="FAILED"), {}, False, "ended as FAILED: The model provider is down"),
        (Omni(outcome="CANCELLED"), {}, False, "ended as CANCELLED"),
        (Omni(result={"topic": "orders"}), {}, False, "no message and no actions"),
        (Omni(trace(query_action("A,B\n1", 1))), {}, False, "not a table"),
        (Omni(trace(query_action(7, 1))), {}, False, "unexpected shape"),
    ],
)
async def test_faults_never_lead_to_a_second_job(stand_in, settings, stops, says):
    with pytest.raises(Fault, match=says) as caught:
        await ask(stand_in, **settings)
    assert isinstance(caught.value, FatalTargetError) == stops
    assert len(stand_in.calls("create")) <= 1


async def test_what_is_safe_to_repeat_is_repeated():
    stand_in = Omni(create=[BLOCKED], status=[error(500, "Oops")])
    stand_in.before["result"] = [error(404, "Not yet")] * 7
    assert (await ask(stand_in)).rows == ROWS
    assert states(stand_in) == ["COMPLETE"]


async def test_a_result_is_read_eight_times_at_most():
    stand_in = Omni()
    stand_in.before["result"] = [error(404, "Gone")] * 9
    with pytest.raises(Fault, match="14 days"):
        await ask(stand_in)
    assert len(stand_in.calls("result")) == 8


async def test_a_job_past_its_deadline_is_cancelled():
    stand_in = Omni(held=True)
    with pytest.raises(Fault, match="did not finish within 1 s"):
        await ask(stand_in, timeout=1, pollInterval=0.1)
    assert states(stand_in) == ["CANCELLED"]


async def test_a_stop_cancels_the_job_and_a_resume_begins_another():
    stand_in, memory = Omni(held=True, cancel=[error(409, "Try again")]), Memory()
    await stop_when(lambda: stand_in.calls("status"), stand_in, question(job=memory.job))
    assert states(stand_in) == ["CANCELLED"]
    stand_in.held = False
    assert (await ask(stand_in, question(job=memory.job))).rows == ROWS
    assert states(stand_in) == ["CANCELLED", "COMPLETE"]


async def test_a_resume_goes_on_from_the_stored_turn():
    stand_in, memory = Omni(held=True, cancel=[error(403, "Not yours")]), Memory()
    await stop_when(lambda: stand_in.calls("status"), stand_in, question(history=HISTORY, job=memory.job))
    stand_in.held = False
    await ask(stand_in, question(history=HISTORY, job=memory.job))
    assert [job.body["prompt"] for job in stand_in.jobs.values()] == ["Revenue?", "By region?"]


async def test_a_resume_does_not_repeat_a_create_in_doubt():
    stand_in, memory = Omni(create=[HANG]), Memory()
    await stop_when(lambda: stand_in.calls("create"), stand_in, question(job=memory.job))
    with pytest.raises(Fault, match="not sent again"):
        await ask(stand_in, question(job=memory.job))
    assert len(stand_in.calls("create")) == 1


async def test_a_resume_repeats_a_create_that_was_refused():
    stand_in, memory = Omni(create=[Response("", 429, {"Retry-After": "60"})]), Memory()
    asked = question(job=memory.job)
    await stop_when(lambda: asked.call_stats.failed_calls, stand_in, asked)
    assert (await ask(stand_in, question(job=memory.job))).rows == ROWS


async def test_every_request_shares_one_limit():
    stand_in = Omni()
    async with omni(stand_in, limits={"requestsPerMinute": 1200}) as target, anyio.create_task_group() as tasks:
        started = anyio.current_time()
        for _ in range(3):
            tasks.start_soon(target.ask, question())
    assert len(stand_in.log) == 13
    assert anyio.current_time() - started >= 12 * 0.05  # a floor, which a busy machine cannot break


async def test_a_reference_query():
    stand_in = Omni(rows=[{"Revenue": "1204.5"}])
    assert await reference(stand_in, branchId=BRANCH) == stand_in.rows
    assert stand_in.calls("run")[0].json == {
        "query": {**QUERY, "modelId": MODEL, "limit": MAX_ROWS, "version": 9},
        "branchId": BRANCH,
        "resultType": "json",
        "formatResults": False,
        "cache": "SkipCache",
    }


async def test_a_slow_reference_is_waited_for():
    stand_in = Omni(rows=[{"N": 1}], run=[SLOW], wait=[lines(remaining=["b"])])
    assert await reference(stand_in) == [{"N": 1}]
    assert [request.query for request in stand_in.calls("wait")] == [{"jobIds": "a,b"}, {"jobIds": "b"}]
    assert [request.json["cache"] for request in stand_in.calls("run")] == ["SkipCache", "SkipRequery"]


@pytest.mark.parametrize(
    ("stand_in", "says"),
    [
        (Omni(plan=[lines({"status": "PLANNED", "summary": {"missing_fields": ["orders.x"]}})]), "no field orders.x"),
        (Omni(plan=[lines({"status": "PLANNED", "summary": {"display_sql": "Failed to plan query"}})]), "to plan"),
        (Omni(plan=[error(403, "Feature not enabled")]), "Feature not enabled"),
        (Omni(run=[SLOW], wait=[lines({"status": "ERROR", "error_message": "Division by zero"})]), "by zero"),
        (Omni(run=[SLOW, SLOW]), "did not keep its rows"),
        (Omni(run=[Response({"status": "ERROR"})]), "not a list of rows"),
        (Omni(rows=[{"N": 1}] * (MAX_ROWS + 1)), "50,000 rows or more"),
    ],
)
async def test_a_broken_reference_does_not_stop_the_target(stand_in, says):
    async with omni(stand_in) as target:
        with pytest.raises(Fault, match=says):
            await target.run_query(QUERY, None)
        assert (await target.ask(question())).rows == ROWS


@pytest.mark.parametrize(
    ("csv", "count", "values"),
    [("N\n1\n\n", 1, [1]), ("N\n1\n\n", 2, [1, None]), ("\ufeffN\r\n1\r\n", 1, [1])],
)
def test_a_blank_line_or_a_byte_order_mark_is_not_a_wrong_answer(csv, count, values):
    assert JobResult.model_validate(trace(query_action(csv, count))).reply().rows == [{"N": each} for each in values]


def test_a_null_field_is_an_absent_one():
    action = query_action("N\n1", 1, truncated=None) | {"isError": None}
    assert JobResult.model_validate(trace(action)).reply().rows == [{"N": 1}]


async def test_a_plan_in_an_unknown_form_leaves_the_columns_to_be_counted():
    assert await reference(Omni(rows=[{"N": 1}], plan=[Response([])])) == [{"N": 1}]
    with pytest.raises(Fault, match="2 fields, but gave 1 column"):
        await reference(Omni(rows=[{"N": 1}], plan=[Response([])]), {"fields": ["orders.n", "orders.x"]})
