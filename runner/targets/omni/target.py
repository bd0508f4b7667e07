"""Asks a target of type `omni`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

from anyio import to_thread

from runner.core.config import Limits
from runner.core.errors import Fault
from runner.core.reply import Ask, Reply
from runner.core.suite import Cube, Row
from runner.net.client import Client
from runner.net.headers import bearer
from runner.targets import TargetContext
from runner.targets.omni import OmniConfig
from runner.targets.omni.conversation import OmniConversation
from runner.targets.omni.errors import read_whoami
from runner.targets.omni.jobs import JobClient
from runner.targets.omni.queries import QueryClient
from runner.targets.omni.trace import QueryResult
from runner.targets.service import Login


@asynccontextmanager
async def open_target(settings: OmniConfig, context: TargetContext) -> AsyncIterator["OmniTarget"]:
    url = settings.url.rstrip("/").removesuffix("/api")
    async with context.connect(settings, url, bearer(settings.api_key)) as client:
        yield OmniTarget(settings, client, context.limiter.limits)


class OmniTarget:
    def __init__(self, settings: OmniConfig, client: Client, limits: Limits) -> None:
        self._login = Login(client, "/api/v1/whoami", read_whoami)
        self._jobs = JobClient(client, settings, limits)
        self._queries = QueryClient(client, settings)

    async def ask(self, ask: Ask) -> Reply:
        await self._login.ensure(ask.call_stats)
        status, result = await OmniConversation(self._jobs, ask).finish()
        reply = replace(
            await to_thread.run_sync(result.reply),
            usage=ask.call_stats.usage,
            duration_ms=status.duration_ms,
            session=status.conversation_id,
        )
        if reply.rows_truncated and (shown := result.last_query):
            return await self._with_all_rows(reply, shown)
        return reply

    async def run_query(self, query: dict[str, Any], cube: Cube | None) -> list[Row]:
        await self._login.ensure()
        return await self._queries.reference(query)

    async def _with_all_rows(self, reply: Reply, shown: QueryResult) -> Reply:
        """Run the agent's query again for all rows. If that fails, they stay truncated and get no verdict."""
        with suppress(Fault):
            rows = await self._queries.rows(shown.query or {})
            if len(rows) == shown.total_row_count:
                return replace(reply, rows=rows, rows_truncated=False)
        return reply
