"""A response whose body is still to be read, and what its status means."""

import asyncio
import re
import time
from codecs import BOM_UTF8
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

import httpx

from runner.core import jsonio
from runner.core.errors import FatalTargetError, Fault
from runner.core.offload import LARGE_BYTES, ReplySlot, offload
from runner.core.text import clip
from runner.net.compression import decompressed
from runner.net.events import Event, EventParser, LineParser

_SHOWN = 300  # characters of a body that a message quotes
_JSON_LINES = re.compile(r"ndjson|jsonl|json-?lines|json-seq|stream\+json")
_TWO_OBJECTS = re.compile(rb"[^\n{]{0,3}\{.*\}\r?\n\s*\{")
QUOTA_USED_UP = re.compile(
    r"insufficient_quota|credit_balance_exhausted|(?:spend|usage)_limit_(?:exceeded|reached)|billing_error"
)


class Response:
    """Read it with one of `json`, `events` or `body`. The first two raise the usual fault unless the status is 2xx."""

    def __init__(
        self, raw: httpx.Response, max_bytes: int, sent_at: float, deadline: asyncio.Timeout | None = None
    ) -> None:
        self.status = raw.status_code
        self.headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in raw.headers.raw}
        self.tokens: int | None = None  # set by the reader to what the call really used, to replace the estimate
        self.received_at = time.perf_counter()  # when the latest part came. The time after the last is ours.
        self.copy: bytearray | None = None  # if set, it receives all that is read
        self.pieces = 0  # of a streamed answer
        self.streaming_ms = 0.0  # from the first piece to the last
        self._first_piece_ms = 0.0
        self._raw = raw
        self._deadline = deadline
        self._max_bytes = max_bytes
        self._sent_at = sent_at
        self._body: bytes | None = None
        self._start = b""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def is_event_stream(self) -> bool:
        return self.media_type.startswith("text/event-stream")

    @property
    def is_json_lines(self) -> bool:
        return bool(_JSON_LINES.search(self.media_type))

    async def holds_json_lines(self) -> bool:
        """Whether the body is JSON lines, whatever its type says. This reads all of it."""
        return bool(_TWO_OBJECTS.match(await self.body()))

    @property
    def elapsed_ms(self) -> float:
        """Since the request was sent. Taken at an event, it is the time to that event."""
        return (time.perf_counter() - self._sent_at) * 1000

    def count_piece(self, at_ms: float) -> None:
        """Note that some text of a streamed answer arrived at this `elapsed_ms`."""
        if not self.pieces:
            self._first_piece_ms = at_ms
        self.pieces += 1
        self.streaming_ms = at_ms - self._first_piece_ms

    @property
    def excerpt(self) -> str:
        """The start of what has been read, on one line."""
        return clip(" ".join(self._start.decode(errors="replace").split()), _SHOWN) or "(empty body)"

    async def body(self) -> bytes:
        """The whole body, whatever the status. It may be asked for again, unless `json` has consumed it."""
        if self._body is None:
            self._body = b"".join([chunk async for chunk in self._chunks()])
        return self._body

    async def text(self) -> str:
        """In the charset that the server states, or else UTF-8."""
        return (await self.body()).decode(self._raw.encoding or "utf-8", "replace").removeprefix("\ufeff")

    async def json(self) -> Any:
        if not self.ok:
            raise await self.fault()
        body = bytearray(self._body or b"")
        if self._body is None:
            async for chunk in self._chunks():
                body += chunk
        if body.startswith(BOM_UTF8):
            del body[: len(BOM_UTF8)]
        try:
            if len(body) <= LARGE_BYTES:
                self._body = bytes(body)
                return jsonio.loads(self._body)
            if self._deadline:
                self._deadline.reschedule(None)  # the agent has answered, however long we take to read it
            await ReplySlot.admit(len(body))
            return await offload(jsonio.consume, body)
        except ValueError as error:
            why = f" ({error})" if self.excerpt.startswith("{") else ""  # the excerpt alone looks valid
            raise Fault(f"the reply is not JSON{why}: {self.excerpt}") from None

    async def events(self, *, lines: bool = False) -> AsyncIterator[Event]:
        """With `lines`, the body is JSON lines and not server-sent events."""
        if not self.ok:
            raise await self.fault()
        parser = LineParser() if lines else EventParser()
        async for chunk in self._chunks():
            for event in parser.feed(chunk):
                yield event
        # Where only a closed connection ends the body, nothing else shows that it was cut.
        if parser.is_mid_line and self.headers.keys().isdisjoint(("content-length", "transfer-encoding")):
            raise Fault("the connection closed in the middle of an event", "connection")
        for event in parser.finish():
            yield event

    async def fault(self) -> Fault:
        """What a status other than 2xx usually means."""
        body = await self.body()
        return status_fault(self.status, f"HTTP {self.status}: {self.excerpt}", body.decode(errors="replace"))

    async def _chunks(self) -> AsyncIterator[bytes]:
        if self._body is not None:
            yield self._body
            return
        size = 0
        async for chunk in self._decoded():
            self.received_at = time.perf_counter()
            if size < 8 * _SHOWN:
                self._start += chunk[: 8 * _SHOWN]
            size += len(chunk)
            if size > self._max_bytes:
                raise Fault(f"the reply is larger than maxReplyBytes ({self._max_bytes:,}): {self.excerpt}")
            if self.copy is not None:
                self.copy += chunk
            yield chunk
        self.received_at = time.perf_counter()

    def _decoded(self) -> AsyncIterable[bytes]:
        stream: AsyncIterable[bytes] = self._raw.stream  # type: ignore[assignment]
        if "content-encoding" not in self.headers:
            return stream
        encoding = self._raw.headers["content-encoding"].lower()  # of every header with that name
        if encoding not in ("gzip", "deflate", "identity"):
            raise Fault(f"the reply has an encoding that was not asked for: {clip(encoding)}")
        return stream if encoding == "identity" else decompressed(stream, encoding)


def status_fault(status: int, message: str, body: str = "") -> Fault:
    """The one classification of HTTP statuses. A target handles its service's exceptions first, then calls this."""
    if status in (401, 407):
        return FatalTargetError(f"the credentials were refused ({message})", "credentials")
    if status == 402 or (status in (400, 403, 429) and QUOTA_USED_UP.search(body)):
        return FatalTargetError(f"the quota is used up ({message})", "quota")
    if status == 403:  # may be about this one question, so one of them does not stop the target
        return Fault(message, "credentials")
    if status == 429:
        return Fault(message, "rate-limit")
    return Fault(message, "server" if status >= 500 or status == 408 else "request")
