"""Runs the stages of a load test one after another, and decides when to give up."""

from dataclasses import dataclass

import anyio
import structlog

from runner.core.load import WARM_UP, Stage
from runner.engine.judging import judging
from runner.engine.resources import RunResources
from runner.engine.session import RunSession
from runner.gates import check_stage
from runner.load import queries as stored
from runner.load.arrivals import next_stage, request_count
from runner.load.metrics import measure
from runner.load.sender import Sender, StageJob

_MIN_ERRORS = 20  # before the error ceiling applies
_GRACE_SECONDS = 5  # how long a stage runs before the error ceiling may cut it short
_WATCH_INTERVAL = 0.05  # seconds

log = structlog.get_logger()


async def run_stages(session: RunSession, resources: RunResources, sender: Sender) -> None:
    """Leaves the run, with its stages, in `session.run`."""
    load = session.run.plan.require_load()
    passed: dict[float, bool] = {}

    async def run(stage: Stage, seconds: float) -> None:
        job = StageJob(stage, seconds, await session.store.call(stored.last_repeats, session.run))
        await sender.prepare()
        if session.stop.status:
            return
        log.info("stage" if stage.number else "warming up", load=str(stage), seconds=seconds)
        session.run = await session.store.call(stored.record, session.run, stage)
        watcher = _StageWatcher(session, sender, job)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watcher.watch)
            ended = await sender.send(job)
            tasks.cancel_scope.cancel()
        session.run = await session.store.call(stored.record, session.run, ended)
        async with judging(session, resources):  # only now, so that judges take no CPU or quota from what is measured
            pass
        gave_up = watcher.gave_up and ended.seconds < seconds
        more_to_come = stage.number < len(load.rate or load.concurrency)
        # In a search, many errors only mean that the rate is too high.
        if not load.search and (gave_up or (watcher.over_ceiling and more_to_come)):
            why = f"over {load.stop_at_error_rate:.0%} of requests at {stage} ended in an error"
            session.stop.request("interrupted", why)

    number = 1
    while not session.stop.status and (stage := next_stage(load, number, passed)):
        if number == 1 and load.warm_up:
            await run(stage.model_copy(update={"number": WARM_UP}), load.warm_up)
        await run(stage, load.duration)
        if load.search and not session.stop.status:
            measured = await session.store.call(measure, session.run, session.run.plan.require_load().stages[-1])
            passed[stage.level] = not check_stage(session.run.plan, measured)
        number += 1


@dataclass
class _StageWatcher:
    """Keeps the progress up to date, and ends the schedule at the error ceiling."""

    session: RunSession
    sender: Sender
    job: StageJob
    gave_up: bool = False

    @property
    def over_ceiling(self) -> bool:
        """Requests in flight count as successes, since quick failures arrive before slow answers."""
        counts, ceiling = self.sender.counts, self.session.run.plan.require_load().stop_at_error_rate
        return counts.errors >= _MIN_ERRORS and counts.errors > ceiling * counts.sent

    async def watch(self) -> None:
        [progress], rate = self.session.progress.values(), self.job.stage.rate
        before, grace_ends = progress.answered, anyio.current_time() + _GRACE_SECONDS
        while True:
            progress.planned = before + (request_count(rate, self.job.seconds) if rate else self.sender.counts.begun)
            if not self.gave_up and self.over_ceiling and anyio.current_time() >= grace_ends:
                self.gave_up = True
                self.sender.stop_sending()
            await anyio.sleep(_WATCH_INTERVAL)
