"""The judges' lane. It reads stored replies, so a slow judge holds no target's slot and no memory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import anyio

from runner.core.outcome import Result
from runner.core.reply import Meter
from runner.core.suite import Case
from runner.engine.feed import Feed
from runner.engine.rig import Rig
from runner.engine.sitting import Sitting
from runner.store import work

if TYPE_CHECKING:
    from runner.scoring.judge import Judges

POLL = 0.05  # seconds


@asynccontextmanager
async def judging(sitting: Sitting, rig: Rig) -> AsyncIterator[None]:
    """Judge what is stored before and during the block, and wait on the way out until that is done."""
    last_stored = anyio.Event()
    async with anyio.create_task_group() as workers:
        if rig.judges:
            feed = Feed(_awaiting(sitting, last_stored))
            for _ in range(rig.judge_workers):
                workers.start_soon(_judge, sitting, feed, rig.judges)
        yield
        await sitting.writer.flush()
        last_stored.set()
    await sitting.writer.flush()


async def _awaiting(sitting: Sitting, last_stored: anyio.Event) -> AsyncIterator[list[tuple[bytes, Result]]]:
    after = 0
    while True:
        final = last_stored.is_set()
        if page := await sitting.store.call(work.awaiting_judge, sitting.run, after):
            after = page[-1][0]
            yield [(body, result) for _, result, body in page]
        elif final:
            return
        else:
            await anyio.sleep(POLL)


async def _judge(sitting: Sitting, feed: Feed[tuple[bytes, Result]], judges: "Judges") -> None:
    with sitting.stop.seat() as seat:
        while not sitting.stop.status and (taken := await feed.take()):
            body, result = taken
            seat.meter = meter = Meter()
            judged = await judges.judge(Case.model_validate_json(body), result, meter)
            seat.meter = None
            await sitting.record_judged(result.outcome, judged)
