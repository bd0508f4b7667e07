"""Sends requests directly through httpx's aiohttp transport.

`httpx.AsyncClient` would double the CPU of a call, so its other jobs are done here: proxies, TLS and redirects.
"""

import errno
import re
import ssl
from collections.abc import Mapping
from pathlib import Path
from urllib.request import getproxies

import aiohttp
import certifi
import httpx
from httpx_aiohttp import AiohttpTransport

from runner.core.errors import EvalError, FatalTargetError, Fault, Unreachable
from runner.core.secrets import Secrets
from runner.net.headers import basic
from runner.net.proxies import is_exempt

# Seconds. Shorter than the keep-alive of common servers (gunicorn's is 2), so that no request races a closing socket.
_KEEP_ALIVE = 1.5
_MAX_REDIRECTS = 5
_LONGEST_HEADER = 2**16  # bytes. A gateway's cookie or content policy can exceed aiohttp's default of 8,190.
_OUR_HEADERS = {
    "User-Agent": "evalrunner",
    "Accept": "application/json, text/event-stream",
    "Accept-Encoding": "gzip",
    "Content-Type": "application/json",
}


def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 2**16:
        raise EvalError("the URL must start with http:// or https://, and name a host")  # unquoted: it may hold a key
    return url


def tls_context(ca_file: Path | None) -> ssl.SSLContext:
    """Trust the system's authorities, certifi's and the user's own. This reads files, so call it in a thread."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    if ca_file:
        try:
            context.load_verify_locations(ca_file)
        except OSError as error:
            raise EvalError(f"caFile {ca_file} cannot be read as PEM certificates: {error.strerror}") from None
    return context


def request_headers(url: httpx.URL, given: Mapping[str, str]) -> httpx.Headers:
    headers = httpx.Headers(_OUR_HEADERS, encoding="utf-8")
    if url.userinfo:
        headers.update(basic(url.username, url.password))
    for name, value in given.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not value.strip().isprintable():
            raise EvalError(f"the header {name!r} has a character that HTTP does not allow in its name or value")
        headers[name] = value.strip()
    return headers


class Transport:
    """One pool of connections. The limiter bounds it, so it has no limit or queue of its own."""

    def __init__(self, tls: ssl.SSLContext | None, secrets: Secrets, *, use_proxy: bool) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE, ssl=tls or True),
            cookie_jar=aiohttp.DummyCookieJar(),  # a session cookie could carry one case's state into the next
            max_field_size=_LONGEST_HEADER,
        )
        self._secrets = secrets
        self._proxies = getproxies() if use_proxy else {}
        self._routes: dict[tuple[str, bytes], AiohttpTransport] = {}

    async def close(self) -> None:
        await self._session.close()

    async def send(self, request: httpx.Request) -> httpx.Response:
        """Follow redirects, and return a response that the caller must close."""
        for _ in range(_MAX_REDIRECTS + 1):
            response = await self._route(request.url).handle_async_request(request)
            if response.status_code < 300 or not response.has_redirect_location:
                return response
            await response.aclose()
            request = self._redirected(request, response)
        raise Fault(f"more than {_MAX_REDIRECTS} redirects", "request")

    def _route(self, url: httpx.URL) -> AiohttpTransport:
        origin = url.scheme, url.netloc
        if origin not in self._routes:
            # The session's connector verifies certificates. `verify` only spares the building of an unused context.
            self._routes[origin] = AiohttpTransport(client=self._session, proxy=self._proxy(url), verify=False)
        return self._routes[origin]

    def _proxy(self, url: httpx.URL) -> httpx.Proxy | None:
        address = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not address or is_exempt(url, self._proxies.get("no", "")):
            return None
        try:
            return httpx.Proxy(parse_url(address if "://" in address else f"http://{address}"))
        except EvalError:
            raise FatalTargetError(
                "the proxy set in the environment is not an http:// or https:// URL", "connection"
            ) from None

    def _redirected(self, request: httpx.Request, response: httpx.Response) -> httpx.Request:
        try:
            url = parse_url(str(request.url.join(response.headers["location"]))).copy_with(userinfo=b"")
        except (EvalError, httpx.InvalidURL, ValueError):
            raise Fault("redirected to something that is not an HTTP address", "request") from None
        method, body = ("GET", b"") if response.status_code == 303 else (request.method, request.read())
        if same_server(request.url, url):
            return new_request(method, url, request.headers, body)
        if self._secrets.may_be_in(body):
            raise Fault(f"redirected to {url.host}, but the body holds a secret; set the URL to go there", "request")
        return new_request(method, url, httpx.Headers(_OUR_HEADERS), body)  # any header given may be a credential


def new_request(method: str, url: httpx.URL, headers: httpx.Headers, body: bytes) -> httpx.Request:
    request = httpx.Request(method, url, headers=headers, stream=httpx.ByteStream(body))  # aiohttp adds Host and length
    request.read()
    return request


def same_server(old: httpx.URL, new: httpx.URL) -> bool:
    upgraded = (old.scheme, old.port, new.scheme, new.port) == ("http", None, "https", None)
    return old.host == new.host and (upgraded or (old.scheme, old.port) == (new.scheme, new.port))


# What httpx's transport raises, and what it lets through from aiohttp.
ERRORS = (httpx.HTTPError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


def explain(error: Exception) -> Fault:
    """Turn one of ERRORS into a fault. Their own texts are used sparingly, as some quote the URL and its keys."""
    cause = error.__cause__ if isinstance(error, httpx.TransportError) and error.__cause__ else error
    match cause:
        case aiohttp.ClientConnectorCertificateError():
            why = getattr(cause.certificate_error, "verify_message", "")
            advice = "for a private authority, set caFile"
            return FatalTargetError(f"the certificate of {cause.host} is not trusted ({why}); {advice}", "connection")
        case aiohttp.ClientConnectorError(errno=errno.EMFILE):
            return Fault("out of open files; raise the limit with `ulimit -n`, or lower concurrency", "connection")
        case aiohttp.ClientConnectorError():
            proxy = "the proxy " if isinstance(cause, aiohttp.ClientProxyConnectionError) else ""
            why = "connection refused" if cause.errno == errno.ECONNREFUSED else cause.strerror or "no route"
            return Unreachable(f"cannot connect to {proxy}{cause.host}:{cause.port}: {why}", "connection")
        case aiohttp.ClientHttpProxyError():
            return Unreachable(f"the proxy answered HTTP {cause.status}", "connection")
        case httpx.DecodingError():
            return Fault(f"the reply cannot be decompressed: {cause}")
        case aiohttp.ClientResponseError():
            return Fault("the reply is not valid HTTP", "connection")
    return Fault("the connection was lost before the reply was complete", "connection")
