"""Calls to one server, under its limits, with a deadline and retries."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from time import perf_counter
from typing import Any, Literal, TypeVar

import httpx
from anyio import CancelScope, to_thread

from runner.core import jsonio
from runner.core.config.common import Endpoint
from runner.core.errors import Fault, Outage
from runner.core.reply import Meter
from runner.core.secrets import Secrets
from runner.net import transport
from runner.net.headers import allowances, retry_after
from runner.net.health import Health
from runner.net.limiter import Lane, Limiter, Ticket
from runner.net.response import Response
from runner.net.transport import Transport, Unreachable

T = TypeVar("T")
Reader = Callable[[Response], Awaitable[T]]

_PASSING = ("timeout", "connection", "server")  # the kinds of fault that are worth a retry
_OVERLOADED = (503, 529)
_FIRST_BACKOFF = 0.5
_LONGEST_BACKOFF = 8
_FEWEST_REFUSALS = 5  # before one call is given up while others get through


@dataclass(slots=True)
class Request:
    method: Literal["GET", "POST"] = "POST"
    path: str = ""  # added to the client's URL; it may end in a query, and must be percent-encoded
    json: Any = None
    tokens: int = 0  # an estimate, reserved against tokensPerMinute until the reader sets `Response.tokens`
    once: bool = False  # never send it again if the server may have acted on it


@dataclass(slots=True)
class _Tries:
    """What has gone wrong with one call so far."""

    faults: int = 0
    refusals: int = 0
    first_refused_at: float = 0


@asynccontextmanager
async def connect(
    settings: Endpoint,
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
    pool = Transport(tls, secrets or Secrets(), use_proxy=settings.use_proxy)
    try:
        yield Client(settings, base.copy_with(userinfo=b""), all_headers, pool, limiter)
    finally:
        with CancelScope(shield=True):
            await pool.close()


class Client:
    def __init__(
        self, settings: Endpoint, url: httpx.URL, headers: httpx.Headers, pool: Transport, limiter: Limiter
    ) -> None:
        self._settings = settings
        self._url = url
        self._headers = headers
        self._pool = pool
        self._limiter = limiter
        self._lane = Lane()
        self._health = Health(limiter.limits.concurrency)
        self._outage: Outage | None = None
        self._stopped = asyncio.Event()

    async def call(self, request: Request, read: Reader[T], meter: Meter | None = None) -> T:
        """Send a request until `read` makes a value of the response, or raise `Fault`.

        `read` gets every response, whatever its status, and runs within the deadline. The fault that it raises decides
        what follows. Kinds "timeout", "connection" and "server" are retried; "rate-limit" is waited out; an `Outage`
        ends this call and all later ones; any other ends this call. `Response.json` is the plainest reader.
        """
        meter = meter or Meter()
        body = b"" if request.json is None else jsonio.dumps(request.json)
        url = _join(self._url, request.path) if request.path else self._url
        outgoing = transport.new_request(request.method, url, self._headers, body)
        tries = _Tries()
        since = perf_counter()
        while True:
            if self._outage:
                raise Outage(str(self._outage), self._outage.kind)
            ticket = await self._limiter.acquire(self._lane, request.tokens)
            meter.waited_ms += (ticket.at - since) * 1000
            meter.calls += 1
            since, response, tokens = ticket.at, None, None
            try:
                try:
                    async with asyncio.timeout(self._settings.timeout):
                        raw = await self._pool.send(outgoing)
                        try:
                            response = Response(raw, self._settings.max_reply_bytes, ticket.at)
                            self._limiter.observe(ticket, allowances(response.headers))
                            value = await read(response)
                        finally:
                            await raw.aclose()
                except TimeoutError:
                    raise Fault(f"no complete reply within {self._settings.timeout:g} s", "timeout") from None
                except transport.ERRORS as error:
                    raise transport.explain(error) from None
            except Fault as fault:
                meter.failed_calls += 1
                tokens = 0 if fault.kind == "rate-limit" else None
                wait = self._plan(fault, request, tries, ticket, response)
            else:
                self._health.worked()
                tokens = response.tokens
                return value
            finally:
                self._limiter.release(ticket, tokens)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), wait)

    def _plan(self, fault: Fault, request: Request, tries: _Tries, ticket: Ticket, response: Response | None) -> float:
        """Return the seconds to wait before the next try, or raise if there is to be none."""
        if isinstance(fault, Outage):
            raise self._stop(fault)
        if not self._limiter.adaptive:
            raise fault
        if fault.kind not in (*_PASSING, "rate-limit", "credentials"):
            self._health.worked()
            raise fault
        now = perf_counter()
        self._health.failed(now)
        asked = retry_after(response.headers) if response else None
        patience = self._settings.timeout
        if fault.kind == "rate-limit":
            if asked and asked > patience:
                raise self._stop(Outage(f"told to wait {asked:,.0f} s, longer than the timeout ({fault})", "quota"))
            if self._health.failing_for(now) > patience:
                raise self._stop(Outage(f"every request was refused for {patience:g} s ({fault})", "quota"))
            tries.refusals += 1
            tries.first_refused_at = tries.first_refused_at or now
            if tries.refusals >= _FEWEST_REFUSALS and now - tries.first_refused_at > patience:
                raise fault
            self._limiter.refused(ticket, asked)
            return asked or min(_backoff(tries.refusals), patience)
        tries.faults += 1
        unsafe = request.once and not isinstance(fault, Unreachable)
        if fault.kind == "credentials" or unsafe or tries.faults > self._settings.retries or (asked or 0) > patience:
            outage = self._health.lost(fault, now)
            raise self._stop(outage) if outage else fault
        if response and response.status in _OVERLOADED and asked:
            self._limiter.refused(ticket, asked)
        return max(asked or 0, _backoff(tries.faults))

    def _stop(self, outage: Outage) -> Outage:
        self._outage = self._outage or outage
        self._stopped.set()
        self._limiter.dismiss(self._lane, self._outage)
        return self._outage


def _backoff(failures: int) -> float:
    return min(_FIRST_BACKOFF * 2.0 ** min(failures - 1, 10), _LONGEST_BACKOFF) * random.uniform(0.5, 1)


@lru_cache(maxsize=256)
def _join(base: httpx.URL, path: str) -> httpx.URL:
    """Add a path, and keep the query of both."""
    start, _, first_query = base.raw_path.decode().partition("?")
    rest, _, second_query = path.partition("?")
    query = "&".join(filter(None, (first_query, second_query)))
    return base.join(f"{start.rstrip('/')}/{rest.lstrip('/')}{'?' if query else ''}{query}")
