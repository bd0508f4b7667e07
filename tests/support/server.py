"""A scriptable HTTP server on loopback. It runs in a thread, so it serves sync tests and subprocesses alike.

    with Server(lambda request: {"answer": request.json["question"]}) as server:
        ...  # server.url, server.requests, server.peak_in_flight

A handler is a function, plain or async, from a `Request` to a `Response` or to any value to send as JSON.
`script(first, second, ...)` makes a handler that gives those replies in turn, and the last one from then on.
"""

import asyncio
import inspect
import json
import socket
import struct
import threading
import time
from collections.abc import AsyncIterable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    target: str  # as it was sent: the path with its query
    headers: dict[str, str]  # names in lower case
    body: bytes
    number: int  # counts from 1
    at: float  # time.monotonic()

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    body: object = b""  # bytes or text as they are; anything else as JSON
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    chunks: Iterable | AsyncIterable | None = None  # sent one by one, in place of the body
    delay: float = 0
    cut: bool = False  # drop the connection halfway through the body, or before the end of the chunks
    close: bool = False  # close the connection afterwards, without having said so
    framed: bool = True  # if not, the body has no length, and only a closed connection ends it


RESET = Response()  # reset the connection and send nothing
HANG = Response(delay=3600)


def events(*items, **options):
    """A stream of server-sent events. Each item is the data, or a pair of name and data."""

    def frame(item):
        name, data = item if isinstance(item, tuple) else (None, item)
        return (f"event: {name}\n" if name else "") + f"data: {_encode(data).decode()}\n\n"

    return Response(headers={"content-type": "text/event-stream"}, chunks=[frame(item) for item in items], **options)


def endless():
    """A stream that sends keep-alives for ever."""

    async def beats():
        while True:
            yield ": keep-alive\n\n"
            await asyncio.sleep(0.05)

    return Response(headers={"content-type": "text/event-stream"}, chunks=beats())


def script(*replies):
    return lambda request: replies[min(request.number, len(replies)) - 1]


def free_port():
    """A port on which nothing listens."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self, handler, *, tls=None, port=0):
        self.handler = handler
        self.requests = []
        self.in_flight = self.peak_in_flight = self.connections = 0
        self._tls = tls
        self._errors = []
        self._socket = socket.create_server(("127.0.0.1", port), backlog=4096)
        self.port = self._socket.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        started = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(started)), daemon=True)
        self._thread.start()
        started.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        if self._errors:
            raise self._errors[0]

    def wait_for(self, count, timeout=60):
        """Block until so many requests have come."""
        deadline = time.monotonic() + timeout
        while len(self.requests) < count:
            assert time.monotonic() < deadline, f"only {len(self.requests)} of {count} requests came"
            time.sleep(0.01)

    async def _serve(self, started):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._converse, sock=self._socket, ssl=self._tls, backlog=4096)
        started.set()
        await self._stop.wait()
        server.close()

    async def _converse(self, reader, writer):
        self.connections += 1
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                while await _send(await self._answer(await self._receive(reader)), writer):
                    pass
        except Exception as error:  # a handler's failed assertion fails the test
            self._errors.append(error)
        finally:
            writer.close()

    async def _receive(self, reader):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        method, target, _ = first.split()
        request = Request(method, target, headers, body, len(self.requests) + 1, time.monotonic())
        self.requests.append(request)
        return request

    async def _answer(self, request):
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            reply = self.handler(request)
            reply = await reply if inspect.isawaitable(reply) else reply
            response = reply if isinstance(reply, Response) else Response(reply)
            if response.delay:
                await asyncio.sleep(response.delay)
            return response
        finally:
            self.in_flight -= 1


def _encode(value):
    if isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value)).encode()


async def _send(response, writer):
    """Return whether the connection stays open."""
    if response is RESET:
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        writer.transport.abort()
        return False
    body = _encode(response.body)
    framing = {"content-length": len(body)} if response.chunks is None else {"transfer-encoding": "chunked"}
    framing = framing if response.framed else {}
    headers = {"content-type": "application/json", **{k.lower(): v for k, v in response.headers.items()}, **framing}
    head = f"HTTP/1.1 {response.status} Scripted\r\n" + "".join(f"{k}: {v}\r\n" for k, v in headers.items()) + "\r\n"
    writer.write(head.encode() + (body[: len(body) // 2] if response.cut else body))
    if response.chunks is not None:
        async for chunk in _each(response.chunks):
            if data := _encode(chunk):
                writer.write(b"%x\r\n%b\r\n" % (len(data), data))
                await writer.drain()
        if not response.cut:
            writer.write(b"0\r\n\r\n")
    await writer.drain()
    return response.framed and not (response.cut or response.close)


async def _each(chunks):
    if isinstance(chunks, AsyncIterable):
        async for chunk in chunks:
            yield chunk
    else:
        for chunk in chunks:
            yield chunk
