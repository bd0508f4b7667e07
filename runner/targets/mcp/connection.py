"""One connection to an MCP server, and what its failures mean."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import INTERNAL_ERROR, CallToolResult

from runner.core.errors import FatalTargetError, Fault, FaultKind, Unreachable, ungrouped
from runner.core.text import clip, suggest
from runner.net.response import status_fault
from runner.net.retry import RetryState
from runner.targets import process
from runner.targets.mcp import McpConfig

SHORTEST_START = 30  # seconds that a server gets to start, however short the timeout of a call
_MOST_PAGES = 100  # of a server's list of tools

# The SDK hides HTTP statuses, but it sends each request in its caller's context, where a hook can report them.
_tries: ContextVar[RetryState] = ContextVar("tries")


class Address(NamedTuple):
    command: list[str]
    url: str | None
    headers: dict[str, str]


class _Refusal(NamedTuple):
    status: int
    headers: dict[str, str]


class Connection:
    """It lives in a task of its own, because the SDK must be closed by the task that opened it."""

    def __init__(self, settings: McpConfig, address: Address, folder: Path, tls: ssl.SSLContext | None) -> None:
        self.is_lost = False
        self.parameters: frozenset[str] = frozenset()  # of the tool
        self._settings, self._address, self._folder, self._tls = settings, address, folder, tls
        self._stderr = TemporaryFile("a+") if address.command else None  # noqa: SIM115 (`close` closes it)
        self._client: Client | None = None
        self._fault: Fault | None = None
        self._connecting = RetryState(once=False)
        self._settled = asyncio.Event()
        self._scope = anyio.CancelScope()
        self._task = asyncio.create_task(self._hold())

    async def ready(self, tries: RetryState) -> None:
        await self._settled.wait()
        if self._fault:
            tries.response = self._connecting.response
            raise type(self._fault)(str(self._fault), self._fault.kind)

    async def call(self, arguments: dict[str, Any], tries: RetryState) -> CallToolResult:
        assert self._client
        _tries.set(tries)
        try:
            async with asyncio.timeout(self._settings.timeout):
                return await self._client.call_tool(self._settings.tool, arguments)
        except TimeoutError:
            raise Fault(f"no complete reply within {self._settings.timeout:g} s", "timeout") from None
        except Exception as error:
            closed = isinstance(error, ConnectionClosedError) and bool(self._address.command)
            self.is_lost |= closed or isinstance(error, SessionNotFoundError)
            raise self._explain(error, tries) from None

    async def close(self) -> None:
        self._scope.cancel()
        with anyio.CancelScope(shield=True):
            await self._task  # the SDK bounds every wait of its shutdown
        if self._stderr:
            self._stderr.close()

    async def _hold(self) -> None:
        _tries.set(self._connecting)
        limit = max(self._settings.timeout, SHORTEST_START)
        try:
            with ungrouped(), self._scope, anyio.fail_after(limit) as starting:
                async with self._connect() as client:
                    self.parameters = await self._find_tool(client)
                    self._client, starting.deadline = client, float("inf")
                    self._settled.set()
                    await anyio.sleep_forever()
        except TimeoutError:
            self._fault = Unreachable(f"the MCP server was not ready in {limit:g} s{self._tail()}", "timeout")
        except Exception as error:
            self._fault = fault = self._explain(error, self._connecting)
            if not self._client and (self._address.command or fault.kind == "request"):
                self._fault = FatalTargetError(f"cannot use the MCP server: {fault}", fault.kind)
        finally:
            self.is_lost = True
            self._fault = self._fault or Fault("the connection to the MCP server was closed", "connection")
            self._settled.set()

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[Client]:
        command, url, headers = self._address
        async with AsyncExitStack() as stack:
            if self._stderr:
                server = StdioServerParameters(
                    command=command[0], args=command[1:], env=dict(os.environ), cwd=self._folder
                )
                transport = stdio_client(server, self._stderr)
            else:
                http = httpx2.AsyncClient(
                    headers=headers,
                    verify=self._tls or False,  # there is none only for a URL that is not https
                    trust_env=self._settings.use_proxy,
                    timeout=None,  # the deadline and the limiter are ours
                    limits=httpx2.Limits(max_connections=None),
                    event_hooks={"response": [_note_refusal]},
                )
                transport = streamable_http_client(
                    url or "",
                    http_client=await stack.enter_async_context(http),
                    max_sse_event_size=self._settings.max_reply_bytes,
                    keep_open_on_network_error=True,
                )
            yield await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))

    async def _find_tool(self, client: Client) -> frozenset[str]:
        wanted, names, cursor = self._settings.tool, [], None
        for _ in range(_MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                if tool.name == wanted:
                    return frozenset(tool.input_schema.get("properties") or ())
                names.append(tool.name)
            if not (cursor := page.next_cursor):
                break
        advice = suggest(wanted, names) or f"; it has {clip(', '.join(names)) or 'none'}"
        raise Fault(f'it has no tool "{wanted}"{advice}', "request")

    def _explain(self, error: Exception, tries: RetryState) -> Fault:
        if isinstance(error, Fault):
            return error
        if isinstance(error, SessionNotFoundError):
            return Fault("the MCP server has ended the session", "connection")
        if tries.response:
            return status_fault(tries.response.status, f"HTTP {tries.response.status}: {clip(str(error))}", str(error))
        if isinstance(error.__cause__, httpx2.ConnectError):
            return Unreachable(f"cannot connect to the MCP server: {error.__cause__}", "connection")
        if isinstance(error, ConnectionClosedError):
            return Fault(f"the MCP server closed the connection{self._tail()}", "connection")
        if isinstance(error, MCPError):
            kind: FaultKind = "server" if error.code == INTERNAL_ERROR else "request"
            return Fault(f"MCP error {error.code}: {clip(error.message, 500)}", kind)
        return Fault(f"{type(error).__name__}: {clip(str(error), 500)}")

    def _tail(self) -> str:
        if not self._stderr or self._stderr.closed:
            return ""
        size = os.fstat(descriptor := self._stderr.fileno()).st_size
        return process.tail(os.pread(descriptor, process.ERROR_TAIL, max(0, size - process.ERROR_TAIL)))


async def _note_refusal(response: httpx2.Response) -> None:
    if response.request.method == "POST" and (tries := _tries.get(None)):
        tries.response = _Refusal(response.status_code, dict(response.headers)) if response.is_error else None
