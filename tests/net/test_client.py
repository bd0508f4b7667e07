import asyncio
import gzip
import os
import ssl
import subprocess
import sys
from contextlib import ExitStack

import pytest
import trustme

from runner.core.config import EndpointConfig, Limits
from runner.core.errors import EvalError, FatalTargetError, Fault
from runner.core.reply import CallStats
from runner.core.secrets import Secrets
from runner.net.client import Request, connect
from runner.net.headers import basic, bearer
from runner.net.limiter import Limiter
from runner.net.response import Response as Incoming
from tests.support.server import HANG, RESET, Response, Server, endless, events, free_port, script

pytestmark = pytest.mark.anyio

OK = {"answer": "fine"}


@pytest.fixture(autouse=True)
def quick_backoff(monkeypatch):
    monkeypatch.setattr("runner.net.retry._FIRST_BACKOFF", 0.002)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *replies, **options: stack.enter_context(Server(script(*replies), **options))


async def call(url, request=None, read=Incoming.json, call_stats=None, secrets=None, **settings):
    async with connect(EndpointConfig(**settings), url, Limiter(Limits()), secrets=secrets) as client:
        return await client.call(request or Request(json={"q": 1}), read, call_stats)


async def fault(*arguments, **options):
    with pytest.raises(Fault) as raised:
        await call(*arguments, **options)
    return raised.value


async def test_a_path_is_added_to_the_url_and_both_queries_are_kept(serve):
    server = serve(OK)
    assert await call(f"{server.url}/v1/?api-version=7", Request("GET", "/jobs/a%2Fb?x=1")) == OK
    [request] = server.requests
    assert (request.method, request.target, request.body) == ("GET", "/v1/jobs/a%2Fb?api-version=7&x=1", b"")


async def test_credentials_in_the_url_are_basic_auth_unless_a_header_is_given(serve):
    server = serve(OK)
    url = server.url.replace("//", "//me:p%40ss@")
    await call(url)
    await call(url, headers={"authorization": "Bearer token\n"})
    sent = [{"Authorization": request.headers["authorization"]} for request in server.requests]
    assert sent == [basic("me", "p@ss"), bearer("token")]


@pytest.mark.parametrize("url", ["", "localhost:8000/ask", "ftp://host/x", "http://", "http://host:port/", "/ask"])
async def test_a_bad_url_is_the_users_to_mend(url):
    with pytest.raises(EvalError, match="must start with http"):
        await call(url)


async def test_a_header_cannot_smuggle_another(serve):
    with pytest.raises(EvalError, match="X-Key"):
        await call(serve(OK).url, headers={"X-Key": "a\r\nX-Other: b"})


async def test_a_refusal_is_classified_by_status_before_its_body_is_parsed(serve):
    busy, call_stats = Response("<html>Slow down</html>", 429, {"retry-after": "0.05"}), CallStats()
    assert await call(serve(busy, busy, OK).url, call_stats=call_stats, retries=0) == OK
    assert (call_stats.calls, call_stats.failed_calls) == (3, 2)
    assert call_stats.waited_ms >= 90


@pytest.mark.parametrize("trouble", [RESET, Response(OK, cut=True), Response("", 500), Response("", 408)])
async def test_a_passing_fault_is_retried_as_often_as_allowed(serve, trouble):
    assert await call(serve(trouble, trouble, OK).url, retries=2) == OK
    server = serve(trouble)
    await fault(server.url, retries=2)
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("response", "kind", "shown"),
    [
        (Response("no such\n route", 404), "request", "HTTP 404: no such route"),
        (Response("blocked", 403), "credentials", "HTTP 403: blocked"),
        (Response("<html>Sign in</html>"), "reply", "not JSON: <html>Sign in"),
        (Response(""), "reply", "(empty body)"),
        (Response("plain", headers={"content-encoding": "gzip"}), "reply", "cannot be decompressed"),
        (Response("x", headers={"content-encoding": "gzip, gzip"}), "reply", "not asked for"),
    ],
)
async def test_other_faults_are_not_retried(serve, response, kind, shown):
    server = serve(response)
    found = await fault(server.url)
    assert (type(found), found.kind, len(server.requests)) == (Fault, kind, 1)
    assert shown in str(found)


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (Response("", 401), "credentials"),
        (Response("", 402), "quota"),
        (Response({"error": {"code": "insufficient_quota"}}, 429), "quota"),
        (Response("", 429, {"retry-after": "86400"}), "quota"),
    ],
)
async def test_an_outage_ends_the_calls_that_wait_and_those_to_come(serve, response, kind):
    server = serve(response, OK)
    async with connect(EndpointConfig(), server.url, Limiter(Limits(requests_per_minute=0.01))) as client:
        calls = [client.call(Request(), Incoming.json) for _ in range(4)]
        errors = await asyncio.gather(*calls[:3], return_exceptions=True)
        errors += await asyncio.gather(calls[3], return_exceptions=True)
    assert [(type(error), error.kind) for error in errors] == [(FatalTargetError, kind)] * 4
    assert len(server.requests) == 1


async def test_a_server_that_cannot_be_reached_is_an_outage_only_after_a_while(monkeypatch):
    url = f"http://127.0.0.1:{free_port()}/ask?key=hidden"
    assert not isinstance(await fault(url, retries=0), FatalTargetError)
    monkeypatch.setattr("runner.net.retry._SHORTEST_OUTAGE", 0)
    found = await fault(url)
    assert isinstance(found, FatalTargetError)
    assert "connection refused" in str(found)
    assert "hidden" not in str(found)


@pytest.mark.parametrize("response", [lambda: HANG, endless])
async def test_the_deadline_covers_the_whole_reply(serve, response):
    assert (await fault(serve(response()).url, timeout=0.2, retries=0)).kind == "timeout"


@pytest.mark.parametrize(("trouble", "sent"), [(RESET, 1), (Response("", 500), 1), (Response("", 429), 2)])
async def test_a_request_that_may_have_been_acted_on_is_sent_once(serve, trouble, sent):
    server = serve(trouble, Response("", 400))
    await fault(server.url, Request(json={}, once=True))
    assert len(server.requests) == sent


async def test_a_reader_can_find_an_error_under_a_200(serve):
    async def read(response):
        if "error" in (data := await response.json()):
            raise Fault(data["error"], "rate-limit")
        return data

    assert await call(serve({"error": "busy"}, OK).url, read=read, retries=0) == OK


async def test_a_stream_is_read_as_it_comes_and_retried_if_it_breaks(serve):
    async def read(response):
        return [(event.name, event.data) async for event in response.events()]

    server = serve(events("a", cut=True), events("a", ("end", "b")))
    assert await call(server.url, read=read) == [("message", "a"), ("end", "b")]


async def test_a_connection_is_kept_and_one_that_the_server_closed_costs_no_call(serve):
    server = serve(OK, OK, Response(OK, close=True))
    async with connect(EndpointConfig(), server.url, Limiter(Limits())) as client:
        assert [await client.call(Request(json={}), Incoming.json) for _ in range(10)] == [OK] * 10
    assert server.connections == 8


async def test_the_cap_counts_decompressed_bytes(serve):
    body = gzip.compress(b'"' + b"x" * 100_000 + b'"')
    url = serve(Response(body, headers={"content-encoding": "gzip"})).url
    assert len(await call(url)) == 100_000
    assert "larger than maxReplyBytes" in str(await fault(url, max_reply_bytes=10 * len(body)))


async def test_a_redirect_keeps_headers_only_on_the_same_server(serve):
    other = serve(OK)
    first = serve(Response("", 307, {"location": "/ask/"}), Response("", 308, {"location": other.url}))
    assert await call(first.url, headers={"Authorization": "a", "X-Api-Key": "b"}) == OK
    assert (first.requests[1].path, first.requests[1].headers["x-api-key"]) == ("/ask/", "b")
    assert other.requests[0].json == {"q": 1}
    assert not {"authorization", "x-api-key"} & other.requests[0].headers.keys()


async def test_a_body_with_a_secret_is_not_redirected_to_another_server(serve):
    other = serve(OK)
    url = serve(Response("", 307, {"location": other.url})).url
    await fault(url, Request(json={"key": "very-secret"}), secrets=Secrets(["very-secret"]))
    assert not other.requests


@pytest.mark.parametrize(("location", "shown"), [("/", "more than 5 redirects"), ("mailto:x", "not an HTTP address")])
async def test_a_redirect_that_leads_nowhere(serve, location, shown):
    assert shown in str(await fault(serve(Response("", 302, {"location": location})).url))


async def test_a_proxy_from_the_environment(serve, monkeypatch):
    proxy, server = serve({"via": "proxy"}), serve(OK)
    monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//me:pass@"))
    monkeypatch.setenv("no_proxy", "")
    assert await call(f"{server.url}/ask") == {"via": "proxy"}
    assert proxy.requests[0].target == f"{server.url}/ask"
    assert proxy.requests[0].headers["proxy-authorization"] == basic("me", "pass")["Authorization"]
    assert await call(server.url, use_proxy=False) == OK
    for exempt in ("127.0.0.1", "127.0.0.0/8"):
        monkeypatch.setenv("no_proxy", exempt)
        assert await call(server.url) == OK


async def test_a_private_authority(serve, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    url = serve(OK, tls=tls).url
    untrusted = await fault(url)
    assert isinstance(untrusted, FatalTargetError)
    assert "set caFile" in str(untrusted)
    assert await call(url, ca_file=str(tmp_path / "ca.pem")) == OK
    with pytest.raises(EvalError, match="caFile"):
        await call(url, ca_file=str(tmp_path / "missing.pem"))


def test_the_open_file_limit_is_raised_as_far_as_it_may_be():
    program = """
import resource
from runner.net.open_files import make_room
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 900))
make_room(500)
print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
make_room(5000)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "900\n"
    assert "raise the hard limit" in done.stderr


def test_a_command_does_not_import_httpxs_command_line(cli):
    cli("init")
    imports = cli("run", "suites/maps.eval.yaml", fresh=True, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "httpx._client" in imports
    assert "rich.progress" not in imports
