"""Server-sent events, as the WHATWG standard frames them, and JSON lines read as events."""

from codecs import BOM_UTF8
from typing import NamedTuple

UNNAMED = "message"  # the name of an event to which the server gave none


class Event(NamedTuple):
    name: str
    data: str


class EventParser:
    """Takes a stream in pieces of any size. Comments, ids and events without data are skipped, but never an error."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._after_cr = False
        self._name = b""
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> list[Event]:
        pieces = chunk.removeprefix(b"\n") if self._after_cr else chunk
        self._after_cr = chunk.endswith(b"\r")
        events = []
        for piece in pieces.splitlines(keepends=True):  # unlike text, bytes do not split at U+2028
            self._line += piece
            if piece.endswith((b"\n", b"\r")) and (event := self._end_line()):
                events.append(event)
        return events

    @property
    def is_mid_line(self) -> bool:
        """Whether the stream so far stops within a line, other than one that JSON or `[DONE]` shows to be whole."""
        return bool(line := self._line.strip()) and not line.endswith((b"}", b"]"))

    def finish(self) -> list[Event]:
        """The last event, since some servers leave out the blank line that should end it."""
        return self.feed(b"\r\r")

    def _end_line(self) -> Event | None:
        line = bytes(self._line).rstrip(b"\r\n").removeprefix(BOM_UTF8)
        self._line.clear()
        field, _, value = line.partition(b":")
        if field == b"data":
            self._data.append(value.removeprefix(b" "))
        elif field == b"event":
            self._name = value.strip()
        elif field == b'{"error"':  # a gateway's usual error body, written into a stream that had already begun
            return Event("error", line.decode(errors="replace"))
        elif not line:
            name, data = self._name or UNNAMED.encode(), b"\n".join(self._data)
            self._name, self._data = b"", []
            if data or name == b"error":
                return Event(name.decode(errors="replace"), data.decode(errors="replace"))
        return None


class LineParser(EventParser):
    """Each line that is not blank is an event."""

    def _end_line(self) -> Event | None:
        line = bytes(self._line).removeprefix(BOM_UTF8).strip(b" \t\r\n\x1e")  # RFC 7464 starts a record with 1E
        self._line.clear()
        return Event(UNNAMED, line.decode(errors="replace")) if line else None
