"""Bearer tokens that expire: where they come from, and when they are renewed."""

import math
import time
from base64 import urlsafe_b64decode
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import anyio

from runner.core import jsonio
from runner.core.errors import FatalTargetError, Fault
from runner.core.secrets import Secrets

_EARLY_SHARE = 0.25  # of its lifetime that a token has left when it is renewed
_EARLIEST = 60  # seconds


class Token(NamedTuple):
    value: str
    lifetime: float = math.inf  # seconds


class TokenCache:
    """Holds one token for all calls. However many of them wait for a new one, it is fetched once."""

    def __init__(self, fetch: Callable[[], Awaitable[Token]], secrets: Secrets) -> None:
        self._fetch = fetch
        self._secrets = secrets
        self._lock = anyio.Lock()
        self._token = Token("")
        self._renew_at = -math.inf
        self._fault: Fault | None = None

    async def get(self) -> Token:
        if time.monotonic() < self._renew_at:
            return self._token
        token, fault = self._token, self._fault
        async with self._lock:
            if self._fault and (self._fault is not fault or isinstance(fault, FatalTargetError)):
                raise type(self._fault)(str(self._fault), self._fault.kind)
            if self._token is token:
                await self._renew()
            return self._token

    def discard(self, token: Token) -> None:
        """Note that the server refused this token. Another call may have replaced it already."""
        if token is self._token:
            self._renew_at = -math.inf

    async def _renew(self) -> None:
        started = time.monotonic()
        try:
            token = await self._fetch()
        except Fault as fault:
            self._fault = type(fault)(f"cannot get a token: {fault}", fault.kind)
            raise self._fault from None
        self._secrets.add(token.value)
        self._token, self._fault = token, None
        self._renew_at = started + token.lifetime - min(token.lifetime * _EARLY_SHARE, _EARLIEST)


def read_token(data: Any) -> Token:
    """From the token itself or from an object that holds it. No message quotes the data, as it may be the secret."""
    fields = data if isinstance(data, dict) else {"token": data}
    value = fields.get("access_token") or fields.get("accessToken") or fields.get("token")
    if not isinstance(value, str) or not (value := value.strip().removeprefix("Bearer ")):
        raise FatalTargetError("expected a token, or a JSON object with access_token", "credentials")
    if not value.isprintable() or " " in value:
        raise FatalTargetError("expected a token alone, but got several words or lines", "credentials")
    return Token(value, _lifetime(value, fields.get("expires_in")))


def _lifetime(token: str, stated: Any) -> float:
    """As stated, or else until the `exp` of a JWT. If neither is usable, the token is kept until it is refused."""
    try:
        if stated is None:
            stated = jsonio.loads(urlsafe_b64decode(token.split(".")[1] + "=="))["exp"] - time.time()
        return float(stated) if float(stated) > 0 else math.inf
    except (ValueError, LookupError, TypeError, OverflowError):
        return math.inf
