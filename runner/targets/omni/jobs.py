"""The life of a job: created once, polled, then read or cancelled."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from urllib.parse import quote

import anyio
import structlog

from runner.core.config import Limits
from runner.core.errors import FatalTargetError, Fault, Unreachable
from runner.core.reply import CallStats
from runner.net.client import Client, Request
from runner.net.response import Response
from runner.targets.omni import OmniConfig
from runner.targets.omni.errors import check
from runner.targets.omni.trace import JobError, JobResult
from runner.targets.service import ServiceModel, parse

log = structlog.get_logger()

_JOBS = "/api/v1/ai/jobs"
_LIVE = ("QUEUED", "EXECUTING", "DELIVERING")
_POLL_SHARE = 0.75  # of the requests allowed; the rest is for creating, reading and cancelling
_RESULT_READS = 8  # a result can lag behind the state COMPLETE
_CANCEL_SECONDS = 5
IN_DOUBT = "Omni may have created the job, so it was not sent again"


class CreatedJob(ServiceModel):
    job_id: str


class JobStatus(ServiceModel):
    state: str
    conversation_id: str | None = None
    created_at: datetime | None = None
    completed_at: datetime | None = None
    error: JobError | None = None

    @property
    def duration_ms(self) -> float | None:
        """Measured by Omni's clock, so it does not include our polling delay."""
        if self.created_at and self.completed_at:
            return (self.completed_at.timestamp() - self.created_at.timestamp()) * 1000
        return None


class JobClient:
    """Runs the jobs of one target, which share its request limit."""

    def __init__(self, client: Client, settings: OmniConfig, limits: Limits) -> None:
        self._client = client
        self._settings = settings
        self._spacing = 60 / limits.requests_per_minute if limits.requests_per_minute else 0
        self._running = 0

    async def create(
        self, prompt: str, conversation: str | None, call_stats: CallStats, in_doubt: Callable[[bool], Awaitable[None]]
    ) -> str:
        """Omni has no idempotency key. `in_doubt(True)` is called whenever a job may exist whose id we lack."""

        async def read(response: Response) -> CreatedJob:
            if 400 <= response.status < 500:
                await in_doubt(False)
            return await _read_created(response)

        fields = {
            "modelId": self._settings.model_id,
            "branchId": self._settings.branch_id,
            "topicName": self._settings.topic,
            "conversationId": conversation,
            "prompt": prompt,
        }
        body = {name: value for name, value in fields.items() if value}
        request = Request(path=_JOBS, json=body, once=True, on_send=partial(in_doubt, True))
        try:
            return (await self._client.call(request, read, call_stats)).job_id
        except Fault as fault:
            if isinstance(fault, FatalTargetError | Unreachable) or fault.kind in ("request", "rate-limit"):
                raise
            raise Fault(f"{fault}; {IN_DOUBT}", fault.kind) from None

    async def wait(self, job: str, call_stats: CallStats) -> JobStatus:
        """Poll until the job ends. One that we give up on is cancelled, as it would go on spending credits."""
        deadline = anyio.current_time() + self._settings.timeout
        self._running += 1
        try:
            while anyio.current_time() < deadline:
                await self._pause()
                status = await self._client.call(Request("GET", _path(job)), _read_status, call_stats)
                if status.state not in _LIVE:
                    return status
            raise Fault(f"job {job} did not finish within {self._settings.timeout:g} s", "timeout")
        except BaseException:
            await self._cancel(job)
            raise
        finally:
            self._running -= 1

    async def result(self, job: str, call_stats: CallStats) -> JobResult:
        for _ in range(_RESULT_READS):
            if result := await self._client.call(Request("GET", f"{_path(job)}/result"), _read_result, call_stats):
                return result
            await self._pause()
        raise Fault(f"job {job} is complete but has no result; Omni keeps one for 14 days")

    async def _pause(self) -> None:
        await anyio.sleep(max(self._settings.poll_interval, self._running * self._spacing / _POLL_SHARE))

    async def _cancel(self, job: str) -> None:
        with anyio.move_on_after(_CANCEL_SECONDS + self._running * self._spacing, shield=True), suppress(Fault):
            await self._client.call(Request(path=f"{_path(job)}/cancel"), _read_cancelled)
            return
        log.warning("could not cancel an Omni job", job=job)


def _path(job: str) -> str:
    return f"{_JOBS}/{quote(job, safe='')}"


async def _read_created(response: Response) -> CreatedJob:
    await response.body()
    if response.status == 403:
        raise FatalTargetError(f"this API key may not create AI jobs (HTTP 403: {response.excerpt})", "credentials")
    if response.status == 404:
        raise FatalTargetError(f"check url, modelId, branchId and topic (HTTP 404: {response.excerpt})", "request")
    return await parse(response, CreatedJob)


async def _read_status(response: Response) -> JobStatus:
    await check(response)
    return await parse(response, JobStatus)


async def _read_result(response: Response) -> JobResult | None:
    if response.status == 404:
        return None
    await check(response)
    return await parse(response, JobResult)


async def _read_cancelled(response: Response) -> None:
    if response.status == 409:
        raise Fault("the job changed state while it was being cancelled", "server")  # a kind that is retried
    await check(response)
