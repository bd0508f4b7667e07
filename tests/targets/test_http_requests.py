"""Methods, placeholders and tokens."""

import base64
import json
import sys
import time
from urllib.parse import parse_qsl

import anyio
import pytest
from pydantic import ValidationError

from runner.core.errors import FatalTargetError, Fault
from runner.core.reply import Ask
from runner.net.tokens import read_token
from runner.targets.http import HttpConfig
from tests.support.project import case, echo, report, write_config, write_suite
from tests.support.server import Response, Server
from tests.support.targets import opened

pytestmark = pytest.mark.anyio

AWKWARD = "a/b?c=d&é #\r\nX-Evil: 1"


def target(url, **settings):
    return opened(HttpConfig(type="http", url=url, **settings))


def ask(**fields):
    return Ask(**{"question": "Sales?", "suite": "s", "case": "c", **fields})


async def test_a_get_carries_each_value_in_its_place():
    with Server(lambda request: {"answer": "a"}) as server:
        url = "http://me:pw@127.0.0.1:{{vars.port}}/{{question}}/ask?q={{question}}"
        async with target(url, method="GET", headers={"X-Q": "{{question}}"}) as agent:
            await agent.ask(ask(question=AWKWARD, vars={"port": server.port}))
    [sent] = server.requests
    assert (sent.method, sent.body, sent.query, sent.path.count("/")) == ("GET", b"", {"q": AWKWARD}, 2)
    assert (sent.headers["x-q"], sent.headers["authorization"]) == ("a/b?c=d&é #%0D%0AX-Evil: 1", "Basic bWU6cHc=")
    assert "x-evil" not in sent.headers


async def test_a_value_cannot_climb_out_of_its_path():
    with Server(echo) as server:
        async with target(server.url + "/spaces/{{vars.space}}/ask") as agent:
            with pytest.raises(Fault, match="would lead elsewhere"):
                await agent.ask(ask(vars={"space": ".."}))
    assert not server.requests


def test_every_attempt_of_every_run_has_its_own_session(tmp_path, cli):
    with Server(echo) as server:
        write_config(tmp_path, {"a": (server, {"headers": {"X-Session": "{{session}}", "X-Run": "{{run}}"}})})
        write_suite(tmp_path, 2)
        ids = [json.loads(cli("run", "--repeats", 2, "--format", "json").stdout)["runId"] for _ in range(2)]
    assert len({request.headers["x-session"] for request in server.requests}) == 8
    assert [request.headers["x-run"] for request in server.requests] == [ids[0]] * 4 + [ids[1]] * 4


def test_vars_are_checked_wherever_they_are_used(tmp_path, cli):
    poll = {"url": "/{{vars.c}}", "until": "done"}
    agent = {"type": "http", "url": "http://127.0.0.1/{{vars.a}}", "headers": {"B": "{{vars.b}}"}, "poll": poll}
    write_config(tmp_path, {"a": agent})
    write_suite(tmp_path, 1)
    done = cli("validate")
    assert all(f"{{{{vars.{name}}}}}, which is not set" in done.stdout + done.stderr for name in "abc")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": "http://h/{{sesion}}"}, 'did you mean "session"'),
        ({"url": "http://h/{{reply.id}}"}, "not a placeholder"),
        ({"headers": {"A": "{{params.x}}"}}, "not set under params"),
        ({"method": "GET"}, "put the question in the url"),
        ({"auth": {"tokenUrl": "http://h"}}, "clientId and clientSecret"),
        ({"auth": {"command": ["x"], "scope": "all"}}, "or else a command"),
        ({"poll": {"url": "/{{repy.id}}", "until": "done"}}, "not a placeholder"),
        ({"poll": {"url": "/{{reply.a[}}", "until": "done"}}, "not a JMESPath"),
        ({"poll": {"url": "/", "until": 'state == "DONE"'}}, "write 'DONE'"),
        ({"poll": {"url": "/", "until": "a && done == true"}}, "write `true`"),
        ({"events": {"token": {"delta": "["}}}, "not a JMESPath"),
    ],
)
def test_mistakes_are_found_in_the_config(settings, message):
    with pytest.raises(ValidationError, match=message):
        HttpConfig(**{"type": "http", "url": "http://h", **settings})


class Guarded:
    """An agent with its own token server."""

    def __init__(self, lifetime=3600, in_form=False):
        self.lifetime, self.in_form, self.issued, self.valid, self.refused = lifetime, in_form, 0, {}, 0

    def __call__(self, request):
        if request.path == "/token":
            return self.issue(request, dict(parse_qsl(request.body.decode())))
        token = request.headers["authorization"].removeprefix("Bearer ")
        if self.valid.get(token, 0) < time.monotonic():
            self.refused += 1
            return Response("expired", 401)
        return {"answer": f"{request.json['question']} {token}"}

    def issue(self, request, form):
        assert (form["grant_type"], form["scope"]) == ("client_credentials", "a b")
        assert "x-tenant" not in request.headers
        by_basic = request.headers.get("authorization") == "Basic " + base64.b64encode(b"me:open-sesame").decode()
        if not (form.get("client_secret") == "open-sesame" if self.in_form else by_basic):
            return Response({"error": "invalid_client"}, 401)
        self.issued += 1
        token = f"fetched-token-{self.issued}"
        self.valid[token] = time.monotonic() + self.lifetime
        return Response({"access_token": token, "expires_in": self.lifetime}, delay=0.05)


def oauth(server, secret="open-sesame"):
    auth = {"tokenUrl": f"{server.url}/token", "clientId": "me", "clientSecret": secret, "scope": "a b"}
    return {"auth": auth, "headers": {"X-Tenant": "t"}}


async def ask_together(agent, count=8):
    outcomes = []

    async def one():
        try:
            outcomes.append((await agent.ask(ask())).answer)
        except Fault as fault:
            outcomes.append(fault)

    async with anyio.create_task_group() as tasks:
        for _ in range(count):
            tasks.start_soon(one)
    return outcomes


@pytest.mark.parametrize("in_form", [False, True])
async def test_one_request_renews_a_refused_token_however_many_wait(in_form):
    with Server(guard := Guarded(in_form=in_form)) as server:
        async with target(server.url, retries=0, **oauth(server)) as agent:
            assert await ask_together(agent) == ["Sales? fetched-token-1"] * 8
            guard.valid.clear()
            assert await ask_together(agent) == ["Sales? fetched-token-2"] * 8
    assert sum(request.path == "/token" for request in server.requests) == 2 + in_form


async def test_a_token_is_renewed_before_it_expires_and_that_is_not_the_agents_time():
    with Server(guard := Guarded(lifetime=1)) as server:
        async with target(server.url, **oauth(server)) as agent:
            await agent.ask(ask())
            await anyio.sleep(0.8)
            await agent.ask(second := ask())
    assert (guard.issued, guard.refused) == (2, 0)
    assert second.call_stats.waited_ms >= 45


async def test_a_new_token_that_is_refused_too_stops_the_target():
    with Server(guard := Guarded(lifetime=-1)) as server:
        async with target(server.url, **oauth(server)) as agent:
            with pytest.raises(FatalTargetError, match="credentials were refused"):
                await agent.ask(ask())
    assert (guard.issued, guard.refused) == (2, 2)


async def test_a_wrong_secret_is_tried_once_in_each_way():
    with Server(Guarded()) as server:
        async with target(server.url, **oauth(server, "wrong")) as agent:
            outcomes = await ask_together(agent)
    assert all(isinstance(each, FatalTargetError) and "invalid_client" in str(each) for each in outcomes)
    assert len(server.requests) == 2


async def test_a_token_server_that_stumbles_is_asked_again():
    guard = Guarded()
    with Server(lambda request: Response("busy", 500) if request.number == 1 else guard(request)) as server:
        async with target(server.url, **oauth(server)) as agent:
            assert await ask_together(agent) == ["Sales? fetched-token-1"] * 8


@pytest.mark.parametrize("printed", ["abc.def", '{"access_token": "abc.def"}', "Bearer abc.def"])
async def test_a_command_prints_the_token(printed):
    with Server(echo) as server:
        async with target(server.url, auth={"command": [sys.executable, "-S", "-c", f"print({printed!r})"]}) as agent:
            await agent.ask(ask())
    assert server.requests[0].headers["authorization"] == "Bearer abc.def"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["sh", "-c", "echo log in first >&2; exit 3"], "status 3: log in first"),
        (["sh", "-c", "echo cannot save ya29.a0AfH6SMBx-3kq9Zr7Lw here >&2; exit 1"], r"cannot save \*\*\* here$"),
        (["true"], "expected a token"),
        (["no-such-program"], "cannot run no-such-program"),
    ],
)
async def test_a_command_that_gives_no_token_stops_the_target(command, message):
    with Server(echo) as server:
        async with target(server.url, auth={"command": command}) as agent:
            with pytest.raises(FatalTargetError, match=message):
                await agent.ask(ask())
    assert not server.requests


def test_a_jwt_tells_its_own_lifetime():
    claims = base64.urlsafe_b64encode(json.dumps({"exp": time.time() + 500}).encode()).decode().rstrip("=")
    assert 400 < read_token(f"head.{claims}.mark").lifetime <= 500


def test_a_fetched_token_is_masked_like_any_secret(tmp_path, cli):
    with Server(Guarded()) as server:
        write_config(tmp_path, {"a": (server, oauth(server))})
        write_suite(tmp_path, [case(0), case(1, expectedAnswerContains=["absent"])])
        done = cli("run")
    assert done.returncode == 1
    printed = done.stdout + done.stderr + cli("show", "latest", "case-0").stdout + json.dumps(report(cli))
    stored = b"".join(path.read_bytes() for path in (tmp_path / "results").rglob("*") if path.is_file())
    assert "item 0. ***" in printed
    for secret in ("fetched-token", "open-sesame"):
        assert secret not in printed and secret.encode() not in stored
