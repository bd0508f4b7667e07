"""What every request must pass before a route sees it, and the headers that every response carries."""

import binascii
import hmac
import re
from base64 import b64decode
from collections.abc import Callable
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address

import anyio
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runner.core.text import clip
from runner.web.errors import HTTPError

USER = "admin"
MAX_BODY = 2**20  # bytes
BODY_TIMEOUT = 30  # seconds
# They say only that the server is up. The last two are where Saiku's scripts wait for it.
HEALTH_PATHS = ("/health", "/rest/saiku/info", "/saiku/api/info")

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d{1,5})?", re.ASCII)
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, our own forms would send the Origin "null"
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Access:
    """The password and host names that a request must have."""

    password: str | None = field(default=None, repr=False)
    names: frozenset[str] = frozenset()  # the host's other names, as `host_name` gives them

    def check(self, request: Request) -> None:
        self._check_host(request.headers.get("host", ""))
        _check_origin(request)
        if self.password and request.scope["path"] not in HEALTH_PATHS:
            given = _credentials(request.headers.get("authorization", ""))
            if not hmac.compare_digest(given, f"{USER}:{self.password}".encode(errors="surrogateescape")):
                challenge = {"WWW-Authenticate": 'Basic realm="evalrunner", charset="UTF-8"'}
                raise HTTPError(401, f"sign in as {USER}, with the server's EVALRUNNER_PASSWORD", challenge)

    def _check_host(self, host: str) -> None:
        """Prevents DNS rebinding: anyone can point their own domain at this machine, and so share our origin."""
        name = host_name(host)
        address = _address(name)
        if not (name == "localhost" or name in self.names or (address and (address.is_loopback or self.password))):
            raise HTTPError(
                403, f'this server does not answer to "{clip(host)}"; to allow that name, give --allow-host'
            )


def _check_origin(request: Request) -> None:
    headers = request.headers
    origin = headers.get("origin")
    foreign = origin is not None and origin.partition("://")[2].lower() != headers["host"].lower()
    follows_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    if foreign or (headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_link):
        raise HTTPError(403, "a page from another origin may not use this server")


def host_name(host: str) -> str:
    """A Host header without its port, or nothing where it is malformed."""
    found = _HOST.fullmatch(host.lower())
    return (found[1] or found[2]) if found else ""


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def _credentials(authorization: str) -> bytes:
    scheme, _, token = authorization.partition(" ")
    try:
        return b64decode(token.encode()) if scheme.lower() == "basic" else b""
    except binascii.Error:
        return b""


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    access: Access
    refuse: Callable[[Request, HTTPError], Response]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        request = Request(scope, receive)
        try:
            self.access.check(request)
            unread: list[Message] = [{"type": "http.request", "body": await _body(request)}]
        except HTTPError as error:
            await self.refuse(request, error)(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        else:
            await self.app(scope, receive_again, send_with_headers)


async def _body(request: Request) -> bytes:
    body = bytearray()
    with anyio.move_on_after(BODY_TIMEOUT):
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise HTTPError(413, f"a request's body may be {MAX_BODY:,} bytes at most")
        return bytes(body)
    raise HTTPError(408, f"the request's body did not arrive within {BODY_TIMEOUT} s", {"Connection": "close"})
