"""Holds what one process needs while it works on a run: the writer, the progress, the budget and the stop signal."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import anyio

from runner.core.outcome import Outcome, Result
from runner.core.run import Run
from runner.core.secrets import Secrets
from runner.engine.budget import BudgetTracker
from runner.engine.progress import Progress, TargetBarrier
from runner.engine.results import unstorable
from runner.engine.stop import StopSignal
from runner.store import runs, suite_runs, work
from runner.store.access import Store
from runner.store.writer import Writer, open_writer

CANCEL_POLL = 0.1  # seconds
CANCEL_GRACE = 0.3  # so that a cancelled run ends within a second
GRACE = 3.0  # seconds that requests in flight get to finish


@dataclass
class RunSession:
    store: Store
    run: Run
    stop: StopSignal
    writer: Writer
    budget_tracker: BudgetTracker
    progress: dict[str, Progress]
    secrets: Secrets
    barrier: TargetBarrier | None = None

    async def record(self, result: Result) -> None:
        outcome = await self._store(result, judged=False)
        if self.run.mode != "rescore" and not outcome.replayed:
            self.budget_tracker.charge(outcome)
        await self.writer.make_room()

    async def record_judged(self, before: Outcome, result: Result) -> None:
        """`before` has the judges' cost from earlier tries, which is already counted."""
        after = await self._store(result, judged=True)
        cost = (after.judge_cost or 0) - (before.judge_cost or 0)
        self.budget_tracker.spend(cost, (after.judge_tokens or 0) - (before.judge_tokens or 0))
        await self.writer.make_room()

    async def _store(self, result: Result, *, judged: bool) -> Outcome:
        try:
            await self.writer.put(result)
        except ValueError as error:
            await self.writer.put(result := unstorable(result, error))
        self.progress[result.outcome.target].add(result, judged=judged)
        if self.barrier:
            self.barrier.notify()
        return result.outcome


@asynccontextmanager
async def open_session(
    store: Store, run: Run, secrets: Secrets, stop: StopSignal, *, retry: bool = False
) -> AsyncIterator[RunSession]:
    def stop_writing(error: sqlite3.Error) -> None:
        stop.request("interrupted", f"cannot write to {store.path}: {error}", grace=0)

    progress = {target: Progress(0) for target in run.plan.targets}
    for suite_run in await store.call(suite_runs.of, run):
        progress[suite_run.target].planned += suite_run.case_count * run.plan.repeats
    for target, status, number in await store.call(work.counts, run, retry=retry):
        progress[target].counts[status] = number
    budget_tracker = BudgetTracker(run.plan.budget, stop)
    budget_tracker.spend(*await store.call(work.spent, run))

    async with open_writer(store.path, run.key, secrets, stop_writing) as writer, anyio.create_task_group() as watchers:
        watchers.start_soon(_watch_for_cancel, store, run, stop)
        if run.plan.budget.max_time:
            watchers.start_soon(_watch_time_budget, run.plan.budget.max_time, stop)
        yield RunSession(store, run, stop, writer, budget_tracker, progress, secrets)
        watchers.cancel_scope.cancel()


async def _watch_for_cancel(store: Store, run: Run, stop: StopSignal) -> None:
    while not await store.call(runs.cancel_requested, run):  # noqa: ASYNC110 (another process sets it)
        await anyio.sleep(CANCEL_POLL)
    stop.request("cancelled", grace=CANCEL_GRACE)


async def _watch_time_budget(seconds: float, stop: StopSignal) -> None:
    await anyio.sleep(seconds)
    stop.request("interrupted", f"the time budget of {seconds:g}s is spent", grace=GRACE)
