"""Fetches the bearer token that `auth` describes."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import quote_plus, urlencode

from runner.core import jsonio
from runner.core.config import Limits
from runner.core.errors import FatalTargetError, Fault
from runner.core.secrets import MASK, Secrets
from runner.net.client import Client, Request
from runner.net.headers import basic
from runner.net.limiter import Limiter
from runner.net.response import Response
from runner.net.tokens import Token, TokenCache, read_token
from runner.net.transport import parse_url, request_headers
from runner.targets import TargetContext, process
from runner.targets.http import Auth, HttpConfig

_LONGEST_OUTPUT = 2**20  # bytes
_TOKEN_LIKE = re.compile(r"[\w.~+-]{20,}")
_FORM = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}


@asynccontextmanager
async def open_tokens(settings: HttpConfig, context: TargetContext) -> AsyncIterator[TokenCache | None]:
    auth = settings.auth
    if auth is None:
        yield None
    elif auth.token_url is None:
        yield TokenCache(partial(_run_command, auth.command, context.folder, settings.timeout), context.secrets)
    else:
        # This client never retries, because the call that needs the token does.
        once = replace(context, limiter=Limiter(Limits(), adaptive=False))
        async with once.connect(settings, auth.token_url) as client:
            yield TokenCache(ClientCredentials(client, auth, context.secrets).fetch, context.secrets)


class ClientCredentials:
    """OAuth 2's grant. The secret goes by Basic auth, or in the form to a server that refuses that."""

    def __init__(self, client: Client, auth: Auth, secrets: Secrets) -> None:
        form = {"grant_type": "client_credentials", "scope": auth.scope, "audience": auth.audience}
        client_id, secret = auth.client_id or "", auth.client_secret or ""
        login = basic(quote_plus(client_id), quote_plus(secret))
        secrets.add(login["Authorization"].removeprefix("Basic "))
        self._client = client
        self._requests = [
            _request(auth, form, login),
            _request(auth, form | {"client_id": client_id, "client_secret": secret}, {}),
        ]

    async def fetch(self) -> Token:
        for request in self._requests:
            answer = await self._client.call(request, _read)
            if isinstance(answer, Token):
                self._requests = [request]
                return answer
            refusal = answer
        raise refusal


def _request(auth: Auth, form: dict[str, str | None], headers: dict[str, str]) -> Request:
    content = urlencode({name: value for name, value in form.items() if value}).encode()
    return Request(headers=request_headers(parse_url(auth.token_url or ""), _FORM | headers), content=content)


async def _read(response: Response) -> Token | Fault:
    """A refusal is returned and not raised, so that the client stays open for the other way of logging in."""
    if not response.ok:
        fault = await response.fault()
        if fault.kind in ("server", "rate-limit"):
            raise fault
        return FatalTargetError(f"tokenUrl answered HTTP {response.status}: {response.excerpt}", "credentials")
    try:
        return read_token(jsonio.loads(await response.body()))
    except ValueError:
        raise FatalTargetError("tokenUrl did not answer with JSON", "credentials") from None


def _error_output(done: process.Output) -> str:
    """A failing command may print a token that we never received, so every long word with a digit is masked."""
    return _TOKEN_LIKE.sub(lambda word: MASK if re.search(r"\d", word[0]) else word[0], process.tail(done.stderr))


async def _run_command(command: tuple[str, ...], folder: Path, seconds: float) -> Token:
    done = process.Output(_LONGEST_OUTPUT)
    try:
        async with asyncio.timeout(seconds):
            await process.run(command, b"", folder, done)
    except TimeoutError:
        raise Fault(f"{command[0]} did not end within {seconds:g} s{_error_output(done)}", "timeout") from None
    except OSError as error:
        raise FatalTargetError(f"cannot run {command[0]}: {error.strerror}", "credentials") from None
    if done.status or done.too_large:
        message = f"{command[0]} exited with status {done.status}{_error_output(done)}"
        raise FatalTargetError(message, "credentials")
    try:
        data = jsonio.loads(bytes(done.stdout))
    except ValueError:
        data = None
    return read_token(data if isinstance(data, dict | str) else done.stdout.decode(errors="replace"))
