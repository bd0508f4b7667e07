"""Asks a target of type `mcp`."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from time import perf_counter
from typing import Any

from anyio import to_thread
from mcp.types import ContentBlock, EmbeddedResource, TextContent, TextResourceContents

from runner.core import jsonio
from runner.core.errors import FatalTargetError, Fault
from runner.core.offload import run_sized
from runner.core.reply import Ask, Reply
from runner.core.template import fill, placeholders
from runner.core.text import clip
from runner.net.caller import Caller
from runner.net.retry import RetryState
from runner.net.transport import tls_context
from runner.targets import TargetContext
from runner.targets.mcp import McpConfig
from runner.targets.mcp.connection import Address, Connection
from runner.targets.output import parsed_rows, read_output
from runner.targets.protocol import to_request
from runner.targets.templates import placeholder_values


@asynccontextmanager
async def open_target(settings: McpConfig, context: TargetContext) -> AsyncIterator["McpTarget"]:
    ca_file = context.folder / settings.ca_file if settings.ca_file else None
    target = McpTarget(settings, context, await to_thread.run_sync(tls_context, ca_file) if settings.url else None)
    try:
        await target.start()
        yield target
    finally:
        await target.close()


class McpTarget:
    """All calls share one connection, unless the server's address depends on the question."""

    def __init__(self, settings: McpConfig, context: TargetContext, tls: ssl.SSLContext | None) -> None:
        self._settings, self._folder, self._tls = settings, context.folder, tls
        self._caller = Caller(settings, context.limiter)
        used = placeholders([settings.command, settings.url, settings.headers])
        self._variables = {name.partition(".")[0] for name in used} - {"params"}
        self._is_shared = self._variables <= {"run"}
        self._shared: Connection | None = None

    async def start(self) -> None:
        """Connect before the first question, so that a load test does not time the server's start."""
        if not self._variables:
            async with self._connection({"params": self._settings.params}) as connection:
                with suppress(Fault):  # the first call meets it again, under the rules for retries
                    await connection.ready(RetryState(once=False))

    async def ask(self, ask: Ask) -> Reply:
        return await self._caller.reply(ask, lambda tries: self._try(ask, tries))

    async def close(self) -> None:
        if self._shared:
            await self._shared.close()

    async def _try(self, ask: Ask, tries: RetryState) -> Reply:
        values, started = placeholder_values(ask, self._settings.params), perf_counter()
        async with self._connection(values) as connection:
            await connection.ready(tries)
            connected = perf_counter()
            arguments = self._arguments(ask, values, connection.parameters)
            result = await connection.call(arguments, tries)
            answered = perf_counter()
        texts = [text for each in result.content if (text := _text_of(each)) is not None]
        data = _unwrapped(result.structured_content)
        raw = "\n".join(texts) if data is None else data
        ask.call_stats.record(f"tool {self._settings.tool}", arguments, "its result", raw, failed=result.is_error)
        reply = await run_sized([*texts, data], self._read, texts, data, result.is_error)
        ask.call_stats.waited_ms += (connected - started) * 1000
        ask.call_stats.handled(answered)
        return reply

    @asynccontextmanager
    async def _connection(self, values: dict[str, Any]) -> AsyncIterator[Connection]:
        settings, connection = self._settings, self._shared
        if connection is None or connection.is_lost:
            address = Address(
                fill(settings.command, values, "argument"),
                fill(settings.url, values, "url"),
                fill(settings.headers, values, "header"),
            )
            lost, connection = connection, Connection(settings, address, self._folder, self._tls)
            self._shared = connection if self._is_shared else None
            if lost:
                await lost.close()
        try:
            yield connection
        finally:
            if not self._is_shared:
                await connection.close()

    def _arguments(self, ask: Ask, values: dict[str, Any], parameters: frozenset[str]) -> dict[str, Any]:
        settings = self._settings
        if settings.arguments is not None:
            return {name: value for name, value in fill(settings.arguments, values).items() if value is not None}
        if "question" not in parameters:
            takes = ", ".join(sorted(parameters)) or "nothing"
            advice = 'set arguments, as in {query: "{{question}}"}'
            raise FatalTargetError(f'the tool "{settings.tool}" takes {takes} and no "question"; {advice}', "request")
        if ask.history and "history" not in parameters and not (ask.turn and "session" in parameters):
            advice = "set arguments, with {{history}} or {{session}}"
            raise Fault(f'the tool "{settings.tool}" takes no "history", so it cannot follow up; {advice}', "request")
        request = to_request(ask, settings.params) | {"session": ask.session}
        return {name: value for name, value in request.items() if name in parameters}

    def _read(self, texts: list[str], data: Any, is_error: bool) -> Reply:
        settings, text = self._settings, "\n".join(texts)
        if is_error:
            raise Fault(f'the tool "{settings.tool}" failed: {clip(text, 1000)}', "crash")
        if max(len(text), len(jsonio.dumps(data))) > settings.max_reply_bytes:
            raise Fault(f"the reply is larger than maxReplyBytes ({settings.max_reply_bytes:,})")
        if data is None and not settings.extract:
            data = parsed_rows(texts)
        if not settings.extract and isinstance(data, list) and all(isinstance(row, dict) for row in data):
            data = {"rows": data}
        return read_output(text, settings.extract, data)


def _text_of(block: ContentBlock) -> str | None:
    content = block.resource if isinstance(block, EmbeddedResource) else block
    return content.text if isinstance(content, TextContent | TextResourceContents) else None


def _unwrapped(structured: Any) -> Any:
    """The SDK wraps a value that is no object as `result`. Wrapped text only repeats the tool's text."""
    if not (isinstance(structured, dict) and structured.keys() == {"result"}):
        return structured
    return None if isinstance(structured["result"], str) else structured["result"]
