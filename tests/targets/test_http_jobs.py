"""Jobs that are submitted and then polled."""

import pytest

from runner.core.errors import Fault
from runner.core.reply import Ask
from runner.targets.http import HttpConfig
from tests.support.server import RESET, Response, Server, events, script
from tests.support.targets import opened

pytestmark = pytest.mark.anyio

POLL = {"url": "/jobs/{{reply.id}}", "until": "state == 'DONE'", "failed": "state == 'ERROR'", "every": "1ms"}
RUNNING, DONE = {"state": "RUNNING"}, {"state": "DONE", "answer": "EMEA led."}


async def run_job(server, poll=None, **settings):
    config = HttpConfig(
        type="http", url=f"{server.url}/v1/ask", headers={"X-Key": "k"}, poll=POLL | (poll or {}), **settings
    )
    async with opened(config) as target:
        return await target.ask(Ask(question="Who led?", suite="s", case="c", session="ours"))


def sent(server):
    return [f"{request.method} {request.target}" for request in server.requests]


async def test_a_poll_that_fails_is_retried_as_a_poll():
    replies = ({"id": "a/1", "session": "theirs"}, RUNNING, Response("oops", 500), Response(status=202), RESET, DONE)
    with Server(script(*replies)) as server:
        reply = await run_job(server)
    assert (reply.answer, reply.session) == ("EMEA led.", "theirs")
    assert sent(server) == ["POST /v1/ask"] + ["GET /jobs/a%2F1"] * 5
    assert all(request.headers["x-key"] == "k" for request in server.requests)


@pytest.mark.parametrize(
    ("later", "settings", "message"),
    [
        ({"state": "ERROR", "log": "x" * 900, "error": "no warehouse"}, {}, "the job failed.*no warehouse"),
        (RUNNING, {"timeout": 0.5}, "did not finish within 0.5 s.*RUNNING"),
        (Response("oops", 500), {"retries": 0}, "HTTP 500"),
        (Response("gone", 404), {}, "HTTP 404"),
        ({"state": "DONE"}, {}, "no answer"),
    ],
)
async def test_a_job_that_ends_badly_is_never_submitted_again(later, settings, message):
    with Server(script({"id": 1}, later)) as server, pytest.raises(Fault, match=message):
        await run_job(server, **settings)
    assert sent(server).count("POST /v1/ask") == 1


async def test_the_result_is_read_together_with_the_last_poll():
    done = {"state": "DONE", "text": "Up.", "parts": [{"id": "t"}, {"id": "q", "query": "x"}]}
    result = "jobs/{{reply.id}}/{{last.parts[?query].id | [0]}}?s={{session}}"
    with Server(script({"id": 1}, done, {"data": [{"n": 1}]})) as server:
        reply = await run_job(server, {"result": result}, extract={"answer": "text", "rows": "data"})
    assert (reply.answer, reply.rows, sent(server)[-1]) == ("Up.", [{"n": 1}], "GET /v1/jobs/1/q?s=ours")


async def test_a_result_may_be_a_stream_or_absent():
    with Server(script({"id": 1}, {"state": "DONE", "out": "/out"}, events({"delta": "Up."}))) as server:
        assert (await run_job(server, {"result": "{{last.out}}"})).answer == "Up."
    with Server(script({"id": 1}, DONE)) as server:
        assert (await run_job(server, {"result": "{{last.out}}"})).answer == "EMEA led."


async def test_a_first_reply_without_a_job_is_the_answer_or_a_fault():
    with Server(script(DONE, {"jobId": 1})) as server:
        assert (await run_job(server)).answer == "EMEA led."
        with pytest.raises(Fault, match=r"poll.url needs \{\{reply.id\}\}.*jobId"):
            await run_job(server)


async def test_the_location_header_can_name_the_job():
    with Server(script(Response(status=202, headers={"Location": "/jobs/7?a=b"}), DONE)) as server:
        await run_job(server, {"url": "{{location}}"})
    assert sent(server)[1] == "GET /jobs/7?a=b"


@pytest.mark.parametrize(("url", "gets_headers"), [("{{reply.link}}", False), ("OTHER/{{reply.id}}", True)])
async def test_headers_go_to_another_server_only_if_the_config_names_it(url, gets_headers):
    with Server(script(DONE)) as other, Server(script({"id": 1, "link": f"{other.url}/1"})) as server:
        await run_job(server, {"url": url.replace("OTHER", other.url)}, auth={"command": ["echo", "t"]})
    [request] = other.requests
    assert ("x-key" in request.headers, "authorization" in request.headers) == (gets_headers, gets_headers)
