"""Runs the stages of a load test. Requests follow a schedule, and are scored and stored as in any run."""

import gc
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from random import Random
from time import perf_counter
from typing import Any, NamedTuple

import anyio
import structlog
from anyio.abc import TaskGroup
from anyio.lowlevel import checkpoint

from runner.core.load import DROPPED, WARM_UP, LoadPlan, Stage
from runner.core.outcome import Mismatch, Outcome, Result, Trace
from runner.core.reply import Ask
from runner.core.run import Run
from runner.core.secrets import Secrets
from runner.core.suite import Case, Suite
from runner.engine.attempt import Attempt
from runner.engine.executor import TargetExecutor
from runner.engine.judging import judging
from runner.engine.loop_lag import LoopLagMonitor
from runner.engine.resources import RunResources
from runner.engine.session import RunSession
from runner.gates import check_stage
from runner.load import queries as stored
from runner.load.arrivals import arrivals, next_stage, request_count
from runner.load.metrics import measure
from runner.store import cases
from runner.store.database import Database

_MIN_ERRORS = 20  # before the error ceiling applies
_GRACE_SECONDS = 5  # how long a stage runs before the error ceiling may cut it short
# Late requests are sent in batches of this size, with replies read in between. If all were sent at once, each would
# open a new connection, which would delay the next ones further.
_CATCH_UP_BATCH = 8

log = structlog.get_logger()


class _LoadCase(NamedTuple):
    case_id: int
    suite: Suite
    case: Case


@dataclass
class _DueAttempt(Attempt):
    stage: int = 0
    due: float = 0
    lag_ms: float | None = None

    def ask(self) -> Ask:
        self.lag_ms = round((perf_counter() - self.due) * 1000, 3)
        return super().ask()

    def outcome(self, **fields: Any) -> Outcome:
        return super().outcome(stage=self.stage, lag_ms=self.lag_ms, **fields)


async def run_stages(session: RunSession, resources: RunResources) -> None:
    """Leaves the run, with its stages, in `session.run`."""
    load = session.run.plan.require_load()
    load_cases = await session.store.call(_shuffled_cases, session.run, load.seed, session.secrets)
    repeats: Counter[int] = Counter()
    passed: dict[float, bool] = {}

    async def run(stage: Stage, seconds: float) -> None:
        await _run_references(session, resources, load_cases)
        if session.stop.status:
            return
        log.info("stage" if stage.number else "warming up", load=str(stage), seconds=seconds)
        session.run = await session.store.call(stored.record, session.run, stage)
        gc.collect()  # now, and not in the middle of the schedule
        stage_runner = StageRunner(session, resources, load, stage, seconds)
        ended = await stage_runner.send(_cycle_cases(load_cases, repeats))
        session.run = await session.store.call(stored.record, session.run, ended)
        async with judging(session, resources):  # only now, so that judges take no CPU or quota from what is measured
            pass
        more_to_come = stage.number < len(load.rate or load.concurrency)
        # In a search, many errors only mean that the rate is too high.
        if not load.search and (stage_runner.gave_up or (stage_runner.over_ceiling and more_to_come)):
            why = f"over {load.stop_at_error_rate:.0%} of requests at {stage} ended in an error"
            session.stop.request("interrupted", why)

    number = 1
    while not session.stop.status and (stage := next_stage(load, number, passed)):
        if number == 1 and load.warm_up:
            await run(stage.model_copy(update={"number": WARM_UP}), load.warm_up)
        await run(stage, load.duration)
        if load.search:
            passed[stage.level] = not check_stage(
                session.run.plan, await session.store.call(measure, session.run, stage)
            )
        number += 1


def _shuffled_cases(db: Database, run: Run, seed: int, secrets: Secrets) -> list[_LoadCase]:
    """Shuffled, so that a stage too short for all the cases still gets a fair mix."""
    suites = {suite.name: suite for suite in run.plan.suites}
    load_cases = [
        _LoadCase(each.id, suites[each.suite], cases.decode(each.body, secrets.values))
        for each in cases.records(db, run)
    ]
    Random(seed).shuffle(load_cases)
    return load_cases


def _cycle_cases(load_cases: list[_LoadCase], repeats: Counter[int]) -> Iterator[tuple[_LoadCase, int]]:
    """Every stage starts from the top, so that stages can be compared on the same cases."""
    for load_case in cycle(load_cases):
        repeats[load_case.case_id] += 1
        yield load_case, repeats[load_case.case_id]


async def _run_references(session: RunSession, resources: RunResources, load_cases: list[_LoadCase]) -> None:
    """Run the reference queries beforehand, so that no request is late for waiting on one."""
    [pool] = resources.pools.values()
    assert isinstance(pool.executor, TargetExecutor)
    with session.stop.worker_scope():
        for _, suite, case in load_cases:
            for turn in case.per_turn():
                await pool.executor.reference(turn, suite)


class StageRunner:
    """Sends the requests of one stage. The schedule waits while no slot is free, so no queue is needed."""

    def __init__(
        self, session: RunSession, resources: RunResources, load: LoadPlan, stage: Stage, seconds: float
    ) -> None:
        [self._target] = session.run.plan.targets
        self._executor = resources.pools[self._target].executor
        self._timeout = resources.config.targets[self._target].timeout
        self._session, self._load, self._stage, self._seconds = session, load, stage, seconds
        self._slots = anyio.Semaphore(stage.concurrency or load.max_in_flight, fast_acquire=True)
        self._started = perf_counter()
        self._sent = self._queued = self._errors = 0
        self._sending = True
        self.gave_up = False  # at the error ceiling, with requests still to come

    @property
    def over_ceiling(self) -> bool:
        """Requests in flight count as successes, since quick failures arrive before slow answers."""
        return self._errors >= _MIN_ERRORS and self._errors > self._load.stop_at_error_rate * self._sent

    async def send(self, upcoming: Iterator[tuple[_LoadCase, int]]) -> Stage:
        """Sends each request when it is due, waits for the replies, and returns the stage with its measurements."""
        progress, rate = self._session.progress[self._target], self._stage.rate
        progress.planned = progress.answered + (request_count(rate, self._seconds) if rate else 0)
        loop_lag = LoopLagMonitor()
        async with anyio.create_task_group() as watchers:
            watchers.start_soon(loop_lag.sample)
            async with anyio.create_task_group() as requests:
                with self._session.stop.worker_scope() as self._worker_scope:
                    await (self._open_loop(rate, upcoming, requests) if rate else self._closed_loop(upcoming, requests))
                self._sending = False
                cut_short = self._worker_scope.scope.cancel_called
                seconds = min(self._seconds, perf_counter() - self._started) if cut_short else self._seconds
            watchers.cancel_scope.cancel()
        return self._stage.model_copy(
            update={"seconds": seconds, "queued": self._queued, "stall_ms": loop_lag.stall_ms()}
        )

    async def _open_loop(self, rate: float, upcoming: Iterator[tuple[_LoadCase, int]], requests: TaskGroup) -> None:
        for index, offset in enumerate(arrivals(self._load.arrivals, rate, self._seconds, Random(self._load.seed))):
            if index % _CATCH_UP_BATCH == 0:
                await checkpoint()
            due = self._started + offset
            while (early := due - perf_counter()) > 0:  # noqa: ASYNC110 (timers count whole milliseconds)
                await anyio.sleep(math.ceil(early * 1000) / 1000)
            self._queued += not self._slots.value
            await self._slots.acquire()
            requests.start_soon(self._request, self._attempt(*next(upcoming), due))

    async def _closed_loop(self, upcoming: Iterator[tuple[_LoadCase, int]], requests: TaskGroup) -> None:
        while True:
            await self._slots.acquire()
            if (now := perf_counter()) - self._started >= self._seconds:
                return
            self._session.progress[self._target].planned += 1
            requests.start_soon(self._request, self._attempt(*next(upcoming), now))

    def _attempt(self, load_case: _LoadCase, repeat: int, due: float) -> _DueAttempt:
        return _DueAttempt(
            *load_case, self._target, repeat, run=self._session.run.id, stage=self._stage.number, due=due
        )

    async def _request(self, attempt: _DueAttempt) -> None:
        try:
            with self._session.stop.worker_scope() as worker_scope:
                if not self._session.stop.status:
                    worker_scope.call_stats = attempt.call_stats
                    await self._session.record(await self._result(attempt))
        finally:
            self._slots.release()

    async def _result(self, attempt: _DueAttempt) -> Result:
        if (waited := perf_counter() - attempt.due) > self._timeout:
            attempt.lag_ms = round(waited * 1000, 3)
            why = Mismatch("target", f"never sent: it had waited the whole timeout of {self._timeout:g} s for its turn")
            return Result(
                attempt.outcome(status="DEGRADED", cause="target", reason=DROPPED, mismatches=(why,)), Trace()
            )
        self._sent += 1
        result = await self._executor.execute(attempt)
        if result.outcome.cause == "target":
            self._record_error(result.outcome)
        return result

    def _record_error(self, outcome: Outcome) -> None:
        self._errors += 1
        if not outcome.calls:
            self._session.stop.request("interrupted", f"the target was stopped: {outcome.mismatches[0].message}")
        elif self._sending and self.over_ceiling and perf_counter() - self._started >= _GRACE_SECONDS:
            self.gave_up = True
            self._worker_scope.scope.cancel()
