"""Sends one process's share of a stage. Requests follow a schedule, and are scored and stored as in any run."""

import asyncio
import gc
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, islice
from random import Random
from time import perf_counter
from typing import Any, NamedTuple, Protocol

import anyio
from anyio.abc import TaskGroup
from anyio.lowlevel import checkpoint

from runner.core.clock import now_ms
from runner.core.load import DROPPED, Stage
from runner.core.outcome import Mismatch, Outcome, Result, Trace
from runner.core.reply import Ask
from runner.core.run import Run
from runner.core.secrets import Secrets
from runner.core.suite import Case, Suite
from runner.engine.attempt import Attempt
from runner.engine.conversation import converse
from runner.engine.executor import TargetExecutor
from runner.engine.loop_lag import LoopLagMonitor
from runner.engine.resources import RunResources
from runner.engine.session import RunSession
from runner.load.arrivals import arrivals
from runner.store import cases
from runner.store.database import Database

# Late requests are sent in batches of this size, with replies read in between. If all were sent at once, each would
# open a new connection, which would delay the next ones further.
_CATCH_UP_BATCH = 8
_MOST_UNSCORED = 1000  # replies that may wait for our own scoring before it holds up the next request


@dataclass(frozen=True)
class StageJob:
    stage: Stage
    seconds: float
    repeats: Mapping[int, int]  # the last repeat of each case in earlier stages
    starts_at: float = 0  # epoch seconds, where processes must start together
    part: int = 0
    parts: int = 1


@dataclass
class RequestCounts:
    """Of the stage that is being sent."""

    begun: int = 0
    sent: int = 0
    errors: int = 0


class Sender(Protocol):
    @property
    def counts(self) -> RequestCounts: ...

    async def prepare(self) -> None:
        """Do whatever would otherwise make a request of the next stage late."""

    async def send(self, job: StageJob) -> Stage:
        """Send each request when it is due, store the results, and return the stage with its measurements."""

    def stop_sending(self) -> None:
        """End the stage's schedule. Requests in flight still finish."""


class _LoadCase(NamedTuple):
    case_id: int
    suite: Suite
    case: Case


class LocalSender:
    def __init__(self, session: RunSession, resources: RunResources) -> None:
        self._session, self._resources = session, resources
        self._cases: list[_LoadCase] = []
        self._schedule = anyio.CancelScope()
        self.counts = RequestCounts()

    async def prepare(self) -> None:
        session = self._session
        self._cases = self._cases or await session.store.call(_shuffled_cases, session.run, session.secrets)
        self._schedule, self.counts = anyio.CancelScope(), RequestCounts()
        [pool] = self._resources.pools.values()
        assert isinstance(pool.executor, TargetExecutor)
        with session.stop.worker_scope():
            for _, suite, case in self._cases:
                for turn in case.per_turn():
                    await pool.executor.reference(turn, suite)
        gc.collect()  # now, and not in the middle of the schedule

    async def send(self, job: StageJob) -> Stage:
        stage = await StageRunner(self._session, self._resources, job, self.counts).run(self._cases, self._schedule)
        await self._session.writer.flush()
        return stage

    def stop_sending(self) -> None:
        self._schedule.cancel()


def _shuffled_cases(db: Database, run: Run, secrets: Secrets) -> list[_LoadCase]:
    """Shuffled, so that a stage too short for all the cases still gets a fair mix, with one of each suite first."""
    suites = {suite.name: suite for suite in run.plan.suites}
    load_cases = [
        _LoadCase(each.id, suites[each.suite], cases.decode(each.body, secrets.values))
        for each in cases.records(db, run)
    ]
    Random(run.plan.require_load().seed).shuffle(load_cases)
    firsts = {each.suite.name: each.case_id for each in reversed(load_cases)}
    return sorted(load_cases, key=lambda each: each.case_id != firsts[each.suite.name])


class _Slot:
    """One request's place among those in flight. It is held while the agent works, and not while we score."""

    def __init__(self, slots: anyio.Semaphore) -> None:
        self._slots = slots
        self._held = True
        self._releasing: asyncio.Handle | None = None

    def release_soon(self) -> None:
        """A conversation that goes straight on to its next turn keeps its place."""
        self._releasing = asyncio.get_running_loop().call_soon(self.release)

    def release(self) -> None:
        if self._held:
            self._held = False
            self._slots.release()

    async def keep(self) -> None:
        if self._releasing:
            self._releasing.cancel()
        if not self._held:
            await self._slots.acquire()
            self._held = True


@dataclass(kw_only=True)
class _DueAttempt(Attempt):
    stage: int
    due: float
    slot: _Slot
    lag_ms: float | None = None
    replied_at: int | None = None

    def ask(self) -> Ask:
        if not self.turn:  # a later turn is due when the one before it has passed
            self.lag_ms = round((perf_counter() - self.due) * 1000, 3)
        return super().ask()

    def replied(self) -> None:
        self.replied_at = now_ms() - round(self.call_stats.handling_ms)
        self.slot.release_soon()

    def outcome(self, **fields: Any) -> Outcome:
        """It is dated by the reply, so that the time spent scoring is in no rate."""
        stream = self.call_stats.stream
        if stream and fields.get("first_token_ms") is not None:
            fields["streamed_tokens"] = tokens = fields.get("output_tokens") or stream.pieces
            if stream.pieces > stream.replies and tokens > stream.replies:
                fields["inter_token_ms"] = round(stream.milliseconds / (tokens - stream.replies), 3)
        return super().outcome(stage=self.stage, lag_ms=self.lag_ms, finished_at=self.replied_at, **fields)


class StageRunner:
    """The schedule waits while no slot is free, so no queue is needed."""

    def __init__(self, session: RunSession, resources: RunResources, job: StageJob, counts: RequestCounts) -> None:
        [self._target] = session.run.plan.targets
        self._executor = resources.pools[self._target].executor
        self._timeout = resources.config.targets[self._target].timeout
        self._session, self._load, self._job, self._counts = session, session.run.plan.require_load(), job, counts
        slots = len(range(job.part, job.stage.concurrency or self._load.max_in_flight, job.parts))
        self._slots = anyio.Semaphore(slots, fast_acquire=True)
        self._unfinished = anyio.Semaphore(slots + _MOST_UNSCORED, fast_acquire=True)
        self._started = perf_counter() + (job.starts_at - time.time() if job.starts_at else 0)
        self._queued = 0

    async def run(self, load_cases: list[_LoadCase], schedule: anyio.CancelScope) -> Stage:
        job, loop_lag = self._job, LoopLagMonitor()
        async with anyio.create_task_group() as watchers:
            watchers.start_soon(loop_lag.sample)
            async with anyio.create_task_group() as requests:
                with self._session.stop.worker_scope() as worker, schedule:
                    if job.stage.rate and not self._session.stop.status:
                        await self._open_loop(job.stage.rate, load_cases, requests)
                    elif not self._session.stop.status:
                        await self._closed_loop(load_cases, requests)
                cut_short = self._session.stop.status or worker.scope.cancel_called or schedule.cancel_called
                seconds = min(job.seconds, max(0, perf_counter() - self._started)) if cut_short else job.seconds
            watchers.cancel_scope.cancel()
        measured = {"seconds": seconds, "queued": self._queued, "stall_ms": loop_lag.stall_ms()}
        return job.stage.model_copy(update=measured)

    async def _open_loop(self, rate: float, load_cases: list[_LoadCase], requests: TaskGroup) -> None:
        """Every process draws the same schedule, and takes its turns in it."""
        job = self._job
        offsets = enumerate(arrivals(self._load.arrivals, rate, job.seconds, Random(self._load.seed)))
        for index, offset in islice(offsets, job.part, None, job.parts):
            if self._counts.begun % _CATCH_UP_BATCH == 0:
                await checkpoint()
            await _sleep_until(due := self._started + offset)
            await self._unfinished.acquire()
            self._queued += not self._slots.value
            await self._slots.acquire()
            lap, place = divmod(index, len(load_cases))
            self._start(load_cases[place], lap, due, requests)

    async def _closed_loop(self, load_cases: list[_LoadCase], requests: TaskGroup) -> None:
        """Every process goes through all the cases, since one that had only quick cases would send them more often."""
        job = self._job
        await _sleep_until(self._started)
        for index in count(job.part * len(load_cases) // job.parts):
            await self._slots.acquire()
            if (due := perf_counter()) - self._started >= job.seconds:
                self._slots.release()  # to a conversation that has turns left
                return
            self._queued += not self._unfinished.value
            try:
                await self._unfinished.acquire()
            except anyio.get_cancelled_exc_class():
                self._slots.release()
                raise
            lap, place = divmod(index, len(load_cases))
            self._start(load_cases[place], lap * job.parts + job.part, due, requests)

    def _start(self, load_case: _LoadCase, lap: int, due: float, requests: TaskGroup) -> None:
        repeat = self._job.repeats.get(load_case.case_id, 0) + lap + 1
        run, stage, slot = self._session.run.id, self._job.stage.number, _Slot(self._slots)
        self._counts.begun += 1
        requests.start_soon(
            self._request, _DueAttempt(*load_case, self._target, repeat, run=run, stage=stage, due=due, slot=slot)
        )

    async def _request(self, attempt: _DueAttempt) -> None:
        try:
            with self._session.stop.worker_scope() as worker:
                if not self._session.stop.status:
                    worker.call_stats = attempt.call_stats
                    await self._session.record(await self._result(attempt))
        finally:
            attempt.slot.release()
            self._unfinished.release()

    async def _result(self, attempt: _DueAttempt) -> Result:
        if (waited := perf_counter() - attempt.due) > self._timeout:
            attempt.lag_ms = round(waited * 1000, 3)
            why = Mismatch("target", f"never sent: it had waited the whole timeout of {self._timeout:g} s for its turn")
            return Result(
                attempt.outcome(status="DEGRADED", cause="target", reason=DROPPED, mismatches=(why,)), Trace()
            )

        async def take_turn(turn: Attempt) -> Result:
            await attempt.slot.keep()
            return await self._executor.execute(turn)

        self._counts.sent += 1
        result = await (converse(attempt, take_turn) if attempt.case.turns else self._executor.execute(attempt))
        if result.outcome.cause == "target":
            self._counts.errors += 1
            if not result.outcome.calls:
                why_stopped = f"the target was stopped: {result.outcome.mismatches[0].message}"
                self._session.stop.request("interrupted", why_stopped)
        return result


async def _sleep_until(moment: float) -> None:
    while (early := moment - perf_counter()) > 0:  # noqa: ASYNC110 (timers count whole milliseconds)
        await anyio.sleep(math.ceil(early * 1000) / 1000)
