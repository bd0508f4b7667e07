"""A queue for many workers, filled from the store a page at a time so that memory stays flat."""

from collections import deque
from collections.abc import AsyncIterator, Iterable
from typing import Generic, TypeVar

import anyio

from runner.core.offload import LARGE_BYTES, offload
from runner.core.reply import Job
from runner.core.run import Run
from runner.core.secrets import Secrets
from runner.core.suite import Case
from runner.engine.attempt import Attempt
from runner.loading.target_types import find_type
from runner.store import cases, work
from runner.store.access import Store

T = TypeVar("T")


class WorkQueue(Generic[T]):
    def __init__(self, pages: AsyncIterator[Iterable[T]]) -> None:
        self._pages = pages
        self._ready: deque[T] = deque()
        self._refill: anyio.Event | None = None
        self._ended = False

    async def take(self) -> T | None:
        """The next item, or None when there are no more."""
        while not self._ready and not self._ended:
            if self._refill:
                await self._refill.wait()
                continue
            self._refill = refill = anyio.Event()
            try:
                page = await anext(self._pages, None)
            finally:
                self._refill = None
                refill.set()
            self._ended = page is None
            self._ready.extend(page or ())
        return self._ready.popleft() if self._ready else None


async def attempts(
    store: Store, run: Run, rounds: Iterable[work.Round], secrets: Secrets
) -> AsyncIterator[list[Attempt]]:
    """Yield pages of the attempts in these rounds that have no result yet."""
    suites = {suite.name: suite for suite in run.plan.suites}
    for each in rounds:
        target_type = find_type(run.plan.config["targets"][each.target]["type"])
        tasks: list[work.Task] = []
        while tasks := await store.call(work.page, run, each, tasks[-1] if tasks else None):
            page = [
                Attempt(
                    case_id,
                    suites[suite],
                    await decode_case(body, secrets.values),
                    each.target,
                    each.repeat,
                    each.confirming,
                    run.id,
                )
                for _, case_id, suite, body in tasks
            ]
            if target_type and target_type.KEEPS_JOBS:
                for attempt in page:
                    attempt.job = await _job(store, run, attempt)
            yield page


async def decode_case(body: bytes, known: object) -> Case:
    return await offload(cases.decode, body, known) if len(body) > LARGE_BYTES else cases.decode(body, known)


async def _job(store: Store, run: Run, attempt: Attempt) -> Job:
    key = (attempt.target, attempt.case_id, attempt.repeat)
    return Job(await store.call(work.job, run, *key), lambda job_id: store.call(work.remember_job, run, *key, job_id))
