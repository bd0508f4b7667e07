"""Reads a response as a reply, whether it is one JSON document, a stream or plain text."""

from dataclasses import replace
from typing import Any

from runner.core.errors import Fault
from runner.core.offload import LARGE_BYTES, offload, run_sized
from runner.core.reply import Reply
from runner.net.events import Event
from runner.net.response import Response
from runner.targets.http import HttpConfig
from runner.targets.http.rules import Extractor, search
from runner.targets.http.stream import StreamFolder
from runner.targets.protocol import to_reply


class ReplyReader:
    def __init__(self, settings: HttpConfig) -> None:
        self._extractor = Extractor(settings.extract) if settings.extract else None
        self._by_name = {name: Extractor(rules, f"events.{name}") for name, rules in (settings.events or {}).items()}
        self._rules = self._extractor.rules if self._extractor else {}
        self._expects_stream = bool(self._by_name) or not self._rules.keys().isdisjoint(("delta", "moreRows"))

    async def read(self, response: Response, status: Any = None) -> Reply:
        """`status` is a job's last poll. The rules see its fields too, where the response has none of that name."""
        if response.is_event_stream or response.is_json_lines:
            return await self._read_stream(response)
        is_text = response.ok and response.media_type in ("text/plain", "text/markdown")
        if is_text and "@" in (self._rules.get("answer"), self._rules.get("delta")):
            return _reply({"answer": await response.text() or None}, response)
        if (is_text or self._expects_stream) and await response.holds_json_lines():
            return replace(await self._read_stream(response), first_token_ms=None)  # it was read all at once
        data = await response.json()
        data = status | data if isinstance(status, dict) and isinstance(data, dict) else data
        return await run_sized(data, self.read_data, data, response)

    def read_data(self, data: Any, response: Response) -> Reply:
        return _reply(self._extractor.whole_reply(data) if self._extractor else data, response)

    def session(self, data: Any) -> str | None:
        found = search(self._rules.get("session", "session"), data, "extract.session")
        return str(found) if type(found) in (str, int) else None

    async def _read_stream(self, response: Response) -> Reply:
        """From the first large event on, events wait for the stream's end, so that folding them is not timed."""
        folder = StreamFolder(self._by_name, self._extractor)
        first_token_ms: float | None = None
        waiting: list[tuple[Event, float]] = []

        def add(event: Event, at_ms: float) -> None:
            nonlocal first_token_ms
            if folder.add(event) and first_token_ms is None:
                first_token_ms = at_ms
            if folder.deltas > response.pieces:
                response.count_piece(at_ms)

        def finish() -> Reply:
            for each in waiting:
                add(*each)
            reply = _reply(folder.fields(), response)
            return replace(reply, first_token_ms=first_token_ms, steps_unknown=not folder.has_trace)

        async for event in response.events(lines=not response.is_event_stream):
            if event.data == "[DONE]":
                break
            if waiting or len(event.data) > LARGE_BYTES:
                waiting.append((event, response.elapsed_ms))
            else:
                add(event, response.elapsed_ms)
        return await offload(finish) if waiting else finish()


def _reply(fields: Any, response: Response) -> Reply:
    try:
        reply = to_reply(fields)
    except Fault as fault:
        raise Fault(f"{fault}; the body starts: {response.excerpt}") from None
    if reply.usage:
        response.tokens = reply.usage.input_tokens + reply.usage.output_tokens
    return reply
