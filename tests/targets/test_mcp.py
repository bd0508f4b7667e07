import os
import signal
import socket
import sys
from contextlib import asynccontextmanager

import anyio
import pytest
import uvicorn
from starlette.responses import PlainTextResponse

from runner.core.errors import FatalTargetError, Fault
from runner.core.reply import Ask
from runner.core.suite import Turn
from runner.targets.mcp import McpConfig
from tests.support.judges import outcomes
from tests.support.project import started, until, write_config, write_suite
from tests.support.targets import opened
from tests.targets.test_command import TREE, all_ended, python

pytest.importorskip("mcp", reason="needs the extra mcp")
from tests.support import mcp_server

pytestmark = pytest.mark.anyio
STDIO = [sys.executable, mcp_server.__file__]


@asynccontextmanager
async def listening(refusals=(), seen=None):
    """The server over streamable HTTP. Each of `refusals` is taken out and sent in place of one response."""
    app = mcp_server.build().streamable_http_app()

    async def gateway(scope, receive, send):
        if scope["type"] == "http" and seen is not None:
            seen.append(dict(scope["headers"]))
        await (refusals.pop() if refusals and scope["type"] == "http" else app)(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(gateway, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(server._serve, [listener])
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            server.should_exit = True


@asynccontextmanager
async def agent(**settings):
    async with opened(McpConfig(**{"type": "mcp", "tool": "ask", "retries": 0, **settings})) as target:
        yield lambda question, **fields: target.ask(Ask(question=question, suite="s", case="c", **fields))


async def fault_of(asking):
    with pytest.raises(Fault) as raised:
        await asking
    return raised.value


def test_a_run_over_stdio_passes_fails_and_holds_a_conversation(cli, tmp_path):
    write_config(tmp_path, {"a": {"type": "mcp", "command": STDIO, "tool": "ask"}})
    turns = ["Hello", {"question": "More", "expectedAnswerContains": "More after 2"}]
    right = {"name": "right", "question": "Sales", "expectedRows": mcp_server.ROWS}
    wrong = {**right, "name": "wrong", "expectedRows": [{"total": 6}]}
    write_suite(tmp_path, [right, wrong, {"name": "talk", "turns": turns}])
    found = outcomes(cli("run", "--format", "json"))
    assert [each["status"] for each in found] == ["PASS", "FAIL", "PASS"]
    [pid] = {int(each["actualModel"]) for each in found}
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


async def test_a_server_that_dies_is_started_again():
    async with agent(command=STDIO) as ask:
        assert "out of memory" in str(await fault_of(ask("exit")))
        assert (await ask("Sales")).rows == mcp_server.ROWS


async def test_a_server_that_cannot_start_stops_the_target():
    async with agent(command=[sys.executable, "-c", "raise SystemExit('no key')"]) as ask:
        fault = await fault_of(ask("Sales"))
    assert isinstance(fault, FatalTargetError) and "no key" in str(fault)


async def test_what_a_tool_may_return():
    async with listening() as url:
        async with agent(url=url, tool="say", arguments={"text": "{{question}}"}) as ask:
            assert (await ask("Up 4%")).answer == "Up 4%"
            assert (await ask('{"sql": "SELECT 1"}')).sql == "SELECT 1"
            assert len((await ask("x" * 2**21)).answer) == 2**21
        async with agent(url=url, tool="table") as ask:
            assert (await ask("Sales")).rows == mcp_server.ROWS
        async with agent(url=url, extract={"answer": "rows[0].region"}) as ask:
            assert (await ask("Sales")).answer == "EMEA"


async def test_an_error_or_a_timeout_costs_only_that_call():
    async with listening() as url, agent(url=url, timeout=1) as ask:
        assert 'the tool "ask" failed' in str(await fault_of(ask("raise")))
        assert (await fault_of(ask("slow"))).kind == "timeout"
        assert (await ask("Sales")).answer == "Sales after 0"


@pytest.mark.parametrize(("tool", "message"), [("asks", 'did you mean "ask"'), ("say", "takes text and no")])
async def test_a_tool_that_does_not_fit_stops_the_target(tool, message):
    async with listening() as url, agent(url=url, tool=tool) as ask:
        fault = await fault_of(ask("Sales"))
    assert isinstance(fault, FatalTargetError) and message in str(fault)


async def test_http_statuses_mean_what_they_do_for_an_http_target():
    refusals = []
    async with listening(refusals) as url, agent(url=url, retries=1) as ask:
        await ask("Sales")
        refusals += [PlainTextResponse("", 502), PlainTextResponse("", 429, {"Retry-After": "0.1"})]
        assert (await ask("Sales")).rows and not refusals
        refusals += [PlainTextResponse("", 401)]
        assert (await fault_of(ask("Sales"))).kind == "credentials"


async def test_credentials_that_are_refused_at_the_start_stop_the_target():
    async with listening([PlainTextResponse("", 401)] * 9) as url, agent(url=url) as ask:
        fault = await fault_of(ask("Sales"))
    assert isinstance(fault, FatalTargetError) and fault.kind == "credentials"


async def test_a_server_that_is_down_is_a_fault_of_the_connection():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        async with agent(url=f"http://127.0.0.1:{bound.getsockname()[1]}/mcp") as ask:
            fault = await fault_of(ask("Sales"))
    assert (fault.kind, "cannot connect" in str(fault)) == ("connection", True)


async def test_a_header_may_differ_from_case_to_case():
    seen = []
    async with listening(seen=seen) as url, agent(url=url, headers={"X-Tenant": "{{vars.tenant}}"}) as ask:
        for tenant in "ab":
            await ask("Sales", vars={"tenant": tenant})
    assert list(dict.fromkeys(headers[b"x-tenant"] for headers in seen)) == [b"a", b"b"]


async def test_rows_and_resources_that_come_only_as_text_are_read():
    async with listening() as url, agent(url=url, tool="untyped") as ask:
        assert (await ask("blocks")).rows == (await ask("array")).rows == mcp_server.ROWS * 2
        assert (await ask("resource")).answer == "See:\nEMEA led."


async def test_a_follow_up_is_not_sent_to_a_tool_that_cannot_know_what_came_before():
    async with listening() as url, agent(url=url, tool="table") as ask:
        fault = await fault_of(ask("And by region?", history=(Turn(role="user", content="Sales"),)))
    assert 'takes no "history"' in str(fault)


def test_a_server_ends_with_a_process_that_exits_at_once(tmp_path):
    write_config(tmp_path, {"a": {"type": "mcp", "command": python(TREE, "pids"), "tool": "ask"}})
    write_suite(tmp_path, 1)
    with started(tmp_path, "run") as process:
        until((tmp_path / "pids").exists)
        until(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)
    until(lambda: all_ended(tmp_path / "pids"), timeout=10)
