"""Asks a target of type `saiku`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any
from urllib.parse import quote

from runner.core.config import Limits
from runner.core.errors import Fault
from runner.core.reply import Ask, PossibleOutage, Reply
from runner.core.suite import Cube, Row
from runner.net.client import Client, Request
from runner.net.headers import basic
from runner.net.limiter import Limiter
from runner.targets import TargetContext
from runner.targets.saiku import SaikuConfig
from runner.targets.saiku.replies import read_answer, read_health, read_rows, was_not_executed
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
        request = Request(path=f"{_API}{space}/ask", json=body)
        reply = await self._asks.call(request, partial(read_answer, ask.cube), ask.call_stats)
        if was_not_executed(reply):
            raise PossibleOutage(str(reply.failure), partial(self._rule_out_outage, ask, reply))
        return reply

    async def run_query(self, query: dict[str, Any], cube: Cube | None) -> list[Row]:
        await self._login.ensure()
        return await self._queries.call(_query_request(query, cube), read_rows)

    async def _rule_out_outage(self, ask: Ask, reply: Reply, reference: dict[str, Any] | None) -> Reply:
        """Run a query that should work: the reference, or if that is absent or invalid, one measure's total.

        It is sent once, since a retry could outlast a short outage, and so put the blame on the agent.
        """
        started, asked = perf_counter(), reply.steps[0].input
        measures = asked.get("measures") if isinstance(asked, dict) else None
        total = {"measures": measures[:1]} if isinstance(measures, list) else None
        for name, query in (("the referenceQuery", reference), ("a measure's total", total)):
            try:
                if query:
                    await self._queries.call(replace(_query_request(query, ask.cube), once=True), read_rows)
                    break
            except Fault as fault:
                if fault.kind in ("server", "connection", "timeout"):
                    why = f"the agent's query could not be run, and nor can {name} ({fault})"
                    raise Fault(f"Saiku's warehouse seems to be down: {why}", fault.kind) from None
        ask.call_stats.waited_ms += (perf_counter() - started) * 1000
        return reply


def _query_request(query: dict[str, Any], cube: Cube | None) -> Request:
    body = {**query, "cube": query.get("cube") or (cube and cube.model_dump())}
    return Request(path=f"{_API}/query?format=records", json=body)
