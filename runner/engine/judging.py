"""The judges' workers. They read replies from the store, so a slow judge neither blocks a target nor uses memory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import anyio

from runner.core.outcome import Result
from runner.core.reply import CallStats
from runner.engine.queue import WorkQueue, decode_case
from runner.engine.resources import RunResources
from runner.engine.session import RunSession
from runner.store import work

if TYPE_CHECKING:
    from runner.judge import Judges

POLL = 0.05  # seconds


@asynccontextmanager
async def judging(session: RunSession, resources: RunResources) -> AsyncIterator[None]:
    """Judge the replies stored before and during the block. Leaving the block waits until all are judged."""
    last_stored = anyio.Event()
    async with anyio.create_task_group() as workers:
        if resources.judges:
            queue = WorkQueue(_unjudged_pages(session, last_stored))
            for _ in range(resources.judge_workers):
                workers.start_soon(_judge, session, queue, resources.judges)
        yield
        await session.writer.flush()
        last_stored.set()
    await session.writer.flush()


async def _unjudged_pages(session: RunSession, last_stored: anyio.Event) -> AsyncIterator[list[tuple[bytes, Result]]]:
    after = 0
    while True:
        final = last_stored.is_set()
        if page := await session.store.call(work.awaiting_judge, session.run, after):
            after = page[-1][0]
            yield [(body, result) for _, result, body in page]
        elif final:
            return
        else:
            await anyio.sleep(POLL)


async def _judge(session: RunSession, queue: WorkQueue[tuple[bytes, Result]], judges: "Judges") -> None:
    with session.stop.worker_scope() as worker:
        while not session.stop.status and (taken := await queue.take()):
            body, result = taken
            worker.call_stats = call_stats = CallStats()
            judged = await judges.judge(await decode_case(body, session.secrets.values), result, call_stats)
            worker.call_stats = None
            await session.record_judged(result.outcome, judged)
