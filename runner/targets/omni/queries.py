"""Semantic queries, run through `query/run`."""

from typing import Any
from urllib.parse import urlencode

import anyio
from pydantic import ConfigDict, Field, ValidationError

from runner.core.errors import Fault
from runner.core.suite import Row
from runner.core.text import clip, count
from runner.net.client import Client, Request
from runner.net.response import Response
from runner.targets.omni import OmniConfig
from runner.targets.omni.errors import check
from runner.targets.service import ServiceModel, parse_error

MAX_ROWS = 50_000  # a query that names no limit would be cut at 1,000 silently
_VERSION = 9


class QuerySummary(ServiceModel):
    model_config = ConfigDict(alias_generator=None)

    missing_fields: list[str] | None = None
    display_sql: str | None = None


class QueryResponseLine(ServiceModel):
    """One line of a streamed response, or the body of a 408."""

    model_config = ConfigDict(alias_generator=None)

    status: str | int | None = None
    error_message: str | None = None
    summary: QuerySummary = Field(default_factory=QuerySummary)
    remaining_job_ids: list[str] = Field(default_factory=list)

    @property
    def failure(self) -> str | None:
        if self.status in ("ERROR", "FAILED"):
            return self.error_message or "the query failed"
        if self.summary.missing_fields:
            return f"the model has no field {', '.join(self.summary.missing_fields)}"
        return self.summary.display_sql if "Failed to plan query" in (self.summary.display_sql or "") else None


class QueryClient:
    def __init__(self, client: Client, settings: OmniConfig) -> None:
        self._client = client
        self._settings = settings

    async def reference(self, query: dict[str, Any]) -> list[Row]:
        # Omni drops a field that it does not know, and says so only in a plan. The rows would then check too little.
        is_planned = await self._plan(query)
        rows = await self.rows(query)
        if not is_planned and rows and len(rows[0]) < (fields := len(query.get("fields") or ())):
            raise Fault(f"the query names {fields} fields, but gave {count(len(rows[0]), 'column')}", "request")
        if "limit" not in query and len(rows) >= MAX_ROWS:
            raise Fault(f"the query gives {MAX_ROWS:,} rows or more; narrow it, or set its limit", "request")
        return rows

    async def rows(self, query: dict[str, Any]) -> list[Row]:
        """A slow query goes on in the background. Waiting gives Arrow, so its JSON is then fetched from the cache."""
        for cache in ("SkipCache", "SkipRequery"):
            request = self._request(query, resultType="json", formatResults=False, cache=cache)
            found = await self._client.call(request, _read_rows)
            if not isinstance(found, QueryResponseLine):
                return found
            await self._await(found.remaining_job_ids)
        raise Fault("the query finished, but Omni did not keep its rows", "timeout")

    async def _plan(self, query: dict[str, Any]) -> bool:
        """Raise `Fault` if the plan shows a failure. False if it cannot be read, since no spec gives its true form."""
        try:
            await self._await(await self._client.call(self._request(query, planOnly=True), _read_lines))
        except Fault as fault:
            if fault.kind != "reply":
                raise
            return False
        return True

    def _request(self, query: dict[str, Any], **options: object) -> Request:
        defaults = {"modelId": self._settings.model_id, "limit": MAX_ROWS, "version": _VERSION}
        branch = {"branchId": self._settings.branch_id} if self._settings.branch_id else {}
        return Request(path="/api/v1/query/run", json={"query": defaults | query, **branch, **options})

    async def _await(self, jobs: list[str]) -> None:
        deadline = anyio.current_time() + self._settings.timeout
        while jobs:
            if anyio.current_time() > deadline:
                raise Fault(f"the query did not finish within {self._settings.timeout:g} s", "timeout")
            path = f"/api/v1/query/wait?{urlencode({'jobIds': ','.join(jobs)})}"
            jobs = await self._client.call(Request("GET", path), _read_lines)


async def _read_lines(response: Response) -> list[str]:
    """Return the jobs that are still running. Failures come under HTTP 200."""
    await check(response)
    try:
        lines = [
            QueryResponseLine.model_validate_json(line) for line in (await response.body()).splitlines() if line.strip()
        ]
    except ValidationError:
        raise Fault(f"the reply is not lines of JSON: {response.excerpt}") from None
    for line in lines:
        if line.failure:
            raise Fault(clip(line.failure, 500), "request")
    return [job for line in lines for job in line.remaining_job_ids]


async def _read_rows(response: Response) -> list[Row] | QueryResponseLine:
    if response.status == 408 and (running := await parse_error(response, QueryResponseLine)).remaining_job_ids:
        return running
    await check(response)
    rows = await response.json()
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise Fault(f"the reply is not a list of rows: {response.excerpt}")
    return rows
