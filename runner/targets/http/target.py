"""Asks a target of type `http`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from runner.core.reply import Ask, Reply
from runner.core.template import fill, placeholders, with_samples
from runner.net.client import Client, Request
from runner.net.tokens import TokenCache
from runner.net.transport import request_headers
from runner.targets import TargetContext
from runner.targets.http import HttpConfig
from runner.targets.http.auth import open_tokens
from runner.targets.http.polling import PolledJob
from runner.targets.http.reading import ReplyReader
from runner.targets.http.urls import fill_url
from runner.targets.protocol import to_request
from runner.targets.templates import placeholder_values


@asynccontextmanager
async def open_target(settings: HttpConfig, context: TargetContext) -> AsyncIterator["HttpTarget"]:
    async with context.connect(settings, with_samples(settings.url)) as client, open_tokens(settings, context) as token:
        yield HttpTarget(settings, client, token)


class HttpTarget:
    def __init__(self, settings: HttpConfig, client: Client, token: TokenCache | None) -> None:
        self._settings = settings
        self._client = client
        self._token = token
        self._reader = ReplyReader(settings)
        self._address_varies = bool(settings.poll) or any(placeholders([settings.url, settings.headers]))

    async def ask(self, ask: Ask) -> Reply:
        settings = self._settings
        values = placeholder_values(ask, settings.params) if self._address_varies or settings.body is not None else {}
        request = Request(settings.method or "POST", tokens=len(ask.question) // 4, token=self._token)
        if settings.body is not None:
            request.json = fill(settings.body, values)
        elif request.method != "GET":
            request.json = to_request(ask, settings.params)
        if self._address_varies:
            request.url = fill_url(settings.url, values)
            request.headers = request_headers(request.url, fill(settings.headers, values, "header"))
        if settings.poll:
            job = PolledJob(self._client, self._reader, settings.poll, request, values, ask.call_stats)
            return await job.run(settings.timeout)
        return await self._client.call(request, self._reader.read, ask.call_stats)
