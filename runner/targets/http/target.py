"""Asks a target of type `http`."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from runner.core import jsonio
from runner.core.errors import Fault
from runner.core.reply import Ask, Reply
from runner.core.template import fill
from runner.core.text import clip
from runner.net.client import Client, Request
from runner.net.response import Response
from runner.targets import TargetContext
from runner.targets.http import Extract, HttpConfig
from runner.targets.protocol import to_reply, to_request
from runner.targets.templates import placeholder_values


@asynccontextmanager
async def open_target(settings: HttpConfig, context: TargetContext) -> AsyncIterator["HttpTarget"]:
    async with context.connect(settings, settings.url) as client:
        yield HttpTarget(settings, client)


class HttpTarget:
    def __init__(self, settings: HttpConfig, client: Client) -> None:
        self._body = settings.body
        self._params = settings.params
        self._extract = _extractor(settings.extract) if settings.extract else lambda data: data
        self._client = client

    async def ask(self, ask: Ask) -> Reply:
        if self._body is None:
            body = to_request(ask, self._params)
        else:
            body = fill(self._body, placeholder_values(ask, self._params))
        return await self._client.call(Request(json=body, tokens=len(ask.question) // 4), self._read, ask.call_stats)

    async def _read(self, response: Response) -> Reply:
        if response.is_event_stream:
            fields, first_token_ms = await self._gather(response)
        else:
            fields, first_token_ms = self._extract(await response.json()), None
        try:
            reply = to_reply(fields)
        except Fault as fault:
            raise Fault(f"{fault}; the body starts: {response.excerpt}") from None
        if reply.usage:
            response.tokens = reply.usage.input_tokens + reply.usage.output_tokens
        return reply if first_token_ms is None else replace(reply, first_token_ms=first_token_ms)

    async def _gather(self, response: Response) -> tuple[dict[str, Any], float | None]:
        """Merge events into one reply. Steps and pieces of the answer add up; any other field keeps its last value."""
        fields: dict[str, Any] = {}
        pieces, steps, first_token_ms = [], [], None
        async for event in response.events():
            if event.data == "[DONE]":
                break
            data = _event_data(event.name, event.data)
            part = {name: value for name, value in self._extract(data).items() if value is not None}
            if first_token_ms is None and any(part.get(name) for name in ("delta", "answer", "rows", "refusal")):
                first_token_ms = response.elapsed_ms
            if isinstance(part.get("delta"), str) and part["delta"]:
                pieces.append(part["delta"])
            if isinstance(part.get("steps"), list):
                steps += part["steps"]
                part["steps"] = steps
            fields |= part
        if pieces and not fields.get("answer"):  # a first or last event often holds an empty one
            fields["answer"] = "".join(pieces)
        return fields, first_token_ms


def _event_data(name: str, text: str) -> dict[str, Any]:
    try:
        data = jsonio.loads(text)
    except ValueError:
        data = None
    if name == "error" or (isinstance(data, dict) and data.get("error")):
        raise Fault(f"the stream reported an error: {clip(text)}", "server")
    if name == "ping":
        return {}
    if not isinstance(data, dict):
        raise Fault(f"an event is not a JSON object: {clip(text)}")
    return data


def _extractor(extract: Extract) -> Callable[[Any], dict[str, Any]]:
    import jmespath

    rules = {name: jmespath.compile(rule) for name, rule in extract if rule}

    def apply(data: Any) -> dict[str, Any]:
        fields = {}
        for name, rule in rules.items():
            try:
                fields[name] = rule.search(data)
            except (ValueError, TypeError) as error:
                start = clip(jsonio.dumps(data).decode())
                raise Fault(f"extract.{name} failed: {clip(str(error))}; the body starts: {start}") from None
        return {name: value for name, value in fields.items() if value is not None}

    return apply
