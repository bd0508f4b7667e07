"""Calls to one server, under its limits, with a deadline and retries."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

import httpx
from anyio import CancelScope, to_thread

from runner.core import jsonio
from runner.core.config import EndpointConfig
from runner.core.errors import Fault
from runner.core.exchange import Exchange
from runner.core.reply import CallStats, StreamTiming
from runner.core.secrets import Secrets
from runner.net import transport
from runner.net.caller import Caller, TryAgain
from runner.net.headers import allowances, bearer
from runner.net.limiter import Limiter, Permit
from runner.net.open_files import make_room
from runner.net.response import Response
from runner.net.retry import RetryState
from runner.net.tokens import TokenCache
from runner.net.transport import Transport

T = TypeVar("T")
Reader = Callable[[Response], Awaitable[T]]


@dataclass(slots=True)
class Request:
    method: str = "POST"
    path: str = ""  # added to the client's URL; it may end in a query, and must be percent-encoded
    json: Any = None
    tokens: int = 0  # an estimate, reserved against tokensPerMinute until the reader sets `Response.tokens`
    once: bool = False  # never send it again if the server may have acted on it
    on_send: Callable[[], Awaitable[None]] | None = None  # awaited just before each try leaves
    url: httpx.URL | None = None  # in place of the client's
    headers: httpx.Headers | None = None  # in place of the client's
    content: bytes = b""  # a body that is not JSON
    token: TokenCache | None = None  # sent as the bearer token, and renewed once if it is refused


@asynccontextmanager
async def connect(
    settings: EndpointConfig,
    url: str,
    limiter: Limiter,
    *,
    folder: Path = Path(),
    headers: Mapping[str, str] | None = None,
    secrets: Secrets | None = None,
) -> AsyncIterator["Client"]:
    """Open a client for the server at `url`. The headers in `settings` win over `headers`."""
    base = transport.parse_url(url)
    all_headers = transport.request_headers(base, {**(headers or {}), **settings.headers})
    tls = None
    if base.scheme == "https" or settings.ca_file:
        ca_file = folder / settings.ca_file if settings.ca_file else None
        tls = await to_thread.run_sync(transport.tls_context, ca_file)
    make_room(limiter.limits.concurrency)
    pool = Transport(tls, Secrets() if secrets is None else secrets, use_proxy=settings.use_proxy)
    try:
        yield Client(settings, base.copy_with(userinfo=b""), all_headers, pool, limiter)
    finally:
        with CancelScope(shield=True):
            await pool.close()


class Client:
    def __init__(
        self, settings: EndpointConfig, url: httpx.URL, headers: httpx.Headers, pool: Transport, limiter: Limiter
    ) -> None:
        self._settings = settings
        self._url = url
        self._headers = headers
        self._pool = pool
        self._limiter = limiter
        self._caller = Caller(settings, limiter)

    def with_headers(self, headers: Mapping[str, str]) -> "Client":
        """A client on the same connections and limits, which sends these headers in place of any of the same name."""
        other = copy(self)
        other._headers = transport.request_headers(self._url, {**self._headers, **headers})
        return other

    async def call(self, request: Request, read: Reader[T], call_stats: CallStats | None = None) -> T:
        """Send a request until `read` makes a value of the response, or raise `Fault`.

        `read` gets every response, whatever its status, and runs within the deadline. The fault that it raises decides
        what follows, as `Caller.call` describes.
        """
        stats = call_stats or CallStats()
        url = _join(self._url, request.path) if request.path else self._url
        if request.url:
            url = request.url.copy_with(userinfo=b"") if request.url.userinfo else request.url
        body = request.content if request.json is None else jsonio.dumps(request.json)
        outgoing = transport.new_request(request.method, url, request.headers or self._headers, body)

        async def one_try(permit: Permit, tries: RetryState) -> T:
            if request.on_send:
                await request.on_send()
            reader = read
            if request.token:
                reader = await _authorize(outgoing, request.token, read, tries)
                stats.waited_ms += (perf_counter() - permit.at) * 1000
                permit.at = perf_counter()
            return await self._try(outgoing, reader, permit, tries, stats)

        return await self._caller.call(one_try, stats, request.tokens, once=request.once)

    async def _try(
        self, request: httpx.Request, read: Reader[T], permit: Permit, tries: RetryState, call_stats: CallStats
    ) -> T:
        exchange = None if call_stats.exchanges is None else _record(request, call_stats.exchanges)
        try:
            async with asyncio.timeout(self._settings.timeout) as deadline:
                raw = await self._pool.send(request)
                try:
                    response = tries.response = Response(raw, self._settings.max_reply_bytes, permit.at, deadline)
                    if exchange:
                        exchange.status = f"HTTP {response.status} {response.media_type}".strip()
                        exchange.failed, response.copy = not response.ok, exchange.reply
                    self._limiter.observe(permit, allowances(response.headers))
                    value = await read(response)
                finally:
                    await raw.aclose()
        except TimeoutError:
            raise Fault(f"no complete reply within {self._settings.timeout:g} s", "timeout") from None
        except transport.ERRORS as error:
            raise transport.explain(error) from None
        call_stats.handled(response.received_at)
        if response.pieces:
            call_stats.stream = (call_stats.stream or StreamTiming()).plus(response.pieces, response.streaming_ms)
        if response.tokens is not None:
            self._limiter.settle(permit, response.tokens)
        return value


async def _authorize(request: httpx.Request, cache: TokenCache, read: Reader[T], tries: RetryState) -> Reader[T]:
    """Put a token on the request. The reader that is returned asks for one more try if it meets the first 401."""
    token = await cache.get()
    request.headers.update(bearer(token.value))

    async def read_unless_refused(response: Response) -> T:
        if response.status == 401 and not tries.renewed:
            tries.renewed = True
            cache.discard(token)
            raise TryAgain
        return await read(response)

    return read_unless_refused


def _record(request: httpx.Request, exchanges: list[Exchange]) -> Exchange:
    headers = {name.decode(): value.decode() for name, value in request.headers.raw}
    body = jsonio.loads(request.content) if request.content else None
    exchanges.append(exchange := Exchange(f"{request.method} {request.url}", body, headers))
    return exchange


@lru_cache(maxsize=256)
def _join(base: httpx.URL, path: str) -> httpx.URL:
    """Add a path, and keep the query of both."""
    start, _, first_query = base.raw_path.decode().partition("?")
    rest, _, second_query = path.partition("?")
    query = "&".join(filter(None, (first_query, second_query)))
    return base.join(f"{start.rstrip('/')}/{rest.lstrip('/')}{'?' if query else ''}{query}")
