"""Asks a target of type `saiku`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from runner.core.config import Limits
from runner.core.errors import Fault
from runner.core.reply import Ask, Reply
from runner.core.suite import Cube, Row
from runner.net.client import Client, Request
from runner.net.headers import basic
from runner.net.limiter import Limiter
from runner.targets import TargetContext
from runner.targets.saiku import SaikuConfig
from runner.targets.saiku.replies import read_answer, read_health, read_rows
from runner.targets.service import Login

_API = "/rest/saiku/api/ai"


@asynccontextmanager
async def open_target(settings: SaikuConfig, context: TargetContext) -> AsyncIterator["SaikuTarget"]:
    url = settings.url.rstrip("/").removesuffix("/rest")
    headers = basic(settings.username, settings.password)
    # Only asks count against Saiku's rate limit, so other requests need not wait for it.
    unpaced = replace(context, limiter=Limiter(Limits(concurrency=context.limiter.limits.concurrency)))
    async with context.connect(settings, url, headers) as asks, unpaced.connect(settings, url, headers) as queries:
        yield SaikuTarget(asks, queries)


class SaikuTarget:
    def __init__(self, asks: Client, queries: Client) -> None:
        self._asks = asks
        self._queries = queries
        self._login = Login(queries, f"{_API}/ask/health", read_health)  # five bad logins lock the address out

    async def ask(self, ask: Ask) -> Reply:
        if ask.cube is None:
            raise Fault('Saiku needs the suite to have a "cube"', "request")
        # Saiku refuses any field that it does not know.
        body: dict[str, Any] = {"question": ask.question, "cube": ask.cube.model_dump()}
        if ask.history:
            body["history"] = [turn.model_dump() for turn in ask.history]
        if ask.cellset_digest:
            body["cellsetDigest"] = ask.cellset_digest
        space = f"/spaces/{quote(ask.space, safe='')}" if ask.space else ""
        await self._login.ensure(ask.call_stats)
        return await self._asks.call(Request(path=f"{_API}{space}/ask", json=body), read_answer, ask.call_stats)

    async def run_query(self, query: dict[str, Any], cube: Cube | None) -> list[Row]:
        body = {**query, "cube": query.get("cube") or (cube and cube.model_dump())}
        await self._login.ensure()
        return await self._queries.call(Request(path=f"{_API}/query?format=records", json=body), read_rows)
