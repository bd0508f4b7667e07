"""The run loop. A new run, a resume, a shard and a rescore differ only in their remaining attempts and executor."""

from dataclasses import replace

import anyio

from runner.core.offload import HUGE_AT_ONCE, ReplySlot
from runner.core.outcome import CASE_SKIPPED, Mismatch, Result, Trace
from runner.core.run import Budget, Plan, Run
from runner.engine.attempt import Attempt, Executor
from runner.engine.judging import judging
from runner.engine.progress import TargetBarrier
from runner.engine.queue import WorkQueue, attempts
from runner.engine.rescoring import RescoreExecutor
from runner.engine.resources import RunResources, WorkerPool
from runner.engine.reuse import CachingExecutor, ReplyCache
from runner.engine.session import RunSession
from runner.store import runs, work
from runner.store.database import Database


async def run_attempts(session: RunSession, resources: RunResources, *, retry: bool = False) -> None:
    """Give every attempt a stored result, unless the run is stopped. `retry` asks the DEGRADED ones again."""
    plan = session.run.plan
    if plan.source:
        rescorer = RescoreExecutor(
            session.store, await session.store.call(runs.find, plan.source), resources.result_builder
        )
        resources = replace(resources, pools=dict.fromkeys(plan.targets, WorkerPool(rescorer, workers=8)))
    elif plan.reuse and (cache := await session.store.call(ReplyCache.open, plan, session.secrets)):
        pools = {
            target: replace(pool, executor=CachingExecutor(session.store, cache, pool.executor))
            for target, pool in resources.pools.items()
        }
        resources = replace(resources, pools=pools)
    if plan.budget != Budget():
        lead = {target: max(pool.workers, resources.judge_workers) for target, pool in resources.pools.items()}
        session.barrier = TargetBarrier(session.progress, lead)
    await _run_pass(session, resources, retry=retry, confirming=False)
    if plan.confirm:
        session.barrier = None
        await _run_pass(session, resources, retry=retry, confirming=True)


async def _run_pass(session: RunSession, resources: RunResources, *, retry: bool, confirming: bool) -> None:
    run, slots = session.run, anyio.Semaphore(HUGE_AT_ONCE)
    async with judging(session, resources), anyio.create_task_group() as workers:
        for target, pool in resources.pools.items():
            rounds = _rounds(run.plan, target, retry=retry, confirming=confirming, unplanned=bool(session.barrier))
            queue = WorkQueue(attempts(session.store, run, rounds, session.secrets))
            for _ in range(min(pool.workers, run.case_count * len(rounds))):
                workers.start_soon(_worker, session, queue, pool.executor, ReplySlot(slots))


async def _worker(session: RunSession, queue: WorkQueue[Attempt], executor: Executor, slot: ReplySlot) -> None:
    with session.stop.worker_scope() as worker:
        while not session.stop.status and (attempt := await queue.take()):
            if session.barrier:
                await session.barrier.begin(attempt.target)
                if attempt.case.targets and attempt.target not in attempt.case.targets:
                    session.barrier.skip(attempt.target)
                    continue
            if session.stop.status:  # cancellation would reach a waking worker only after it sent its request
                return
            with slot:
                worker.call_stats = attempt.call_stats
                result = _skipped(attempt, attempt.case.skip) if attempt.case.skip else await executor.execute(attempt)
                worker.call_stats = None
                await session.record(result)
                del result  # or a large reply would stay in memory while the next one arrives


def _skipped(attempt: Attempt, why: str) -> Result:
    return Result(attempt.outcome(status="SKIPPED", reason=CASE_SKIPPED, mismatches=(Mismatch("skip", why),)), Trace())


def _rounds(
    plan: Plan, target: str, *, retry: bool = False, confirming: bool = False, unplanned: bool = False
) -> list[work.Round]:
    first, count = (plan.repeats + 1, plan.confirm) if confirming else (1, plan.repeats)
    return [work.Round(target, repeat, retry, confirming, unplanned) for repeat in range(first, first + count)]


def has_work_left(db: Database, run: Run) -> bool:
    rounds = (
        each
        for target in run.plan.targets
        for confirming in (False, True)
        for each in _rounds(run.plan, target, confirming=confirming)
    )
    return bool(work.awaiting_judge(db, run)) or any(work.page(db, run, each) for each in rounds)
