"""The run loop. A fresh run, a resumed one, a shard and a rescore differ only in what is left to do and who answers."""

from dataclasses import replace

import anyio

from runner.core.outcome import CASE_SKIPPED, Mismatch, Result, Trace
from runner.core.run import Budget, Plan, Run
from runner.engine.attempt import Attempt, Examiner
from runner.engine.budget import Lockstep
from runner.engine.feed import Feed, attempts
from runner.engine.judging import judging
from runner.engine.rescoring import Rescorer
from runner.engine.rig import Lane, Rig
from runner.engine.sitting import Sitting
from runner.store import runs, work
from runner.store.database import Database


async def work_through(sitting: Sitting, rig: Rig, *, retry: bool = False) -> None:
    """Give every attempt a stored result, unless the run is stopped. `retry` asks the DEGRADED ones again."""
    plan = sitting.run.plan
    if plan.source:
        rescorer = Rescorer(sitting.store, await sitting.store.call(runs.find, plan.source), rig.marker)
        rig = replace(rig, lanes=dict.fromkeys(plan.targets, Lane(rescorer, workers=8)))
    if plan.budget != Budget():
        lead = {target: max(lane.workers, rig.judge_workers) for target, lane in rig.lanes.items()}
        sitting.lockstep = Lockstep(sitting.tallies, lead)
    await _pass(sitting, rig, retry=retry, confirming=False)
    if plan.confirm:
        sitting.lockstep = None
        await _pass(sitting, rig, retry=retry, confirming=True)


async def _pass(sitting: Sitting, rig: Rig, *, retry: bool, confirming: bool) -> None:
    run = sitting.run
    async with judging(sitting, rig), anyio.create_task_group() as workers:
        for target, lane in rig.lanes.items():
            rounds = _rounds(run.plan, target, retry=retry, confirming=confirming, unplanned=bool(sitting.lockstep))
            feed = Feed(attempts(sitting.store, run, rounds))
            for _ in range(min(lane.workers, run.case_count * len(rounds))):
                workers.start_soon(_work, sitting, feed, lane.examiner)


async def _work(sitting: Sitting, feed: Feed[Attempt], examiner: Examiner) -> None:
    with sitting.stop.seat() as seat:
        while not sitting.stop.status and (attempt := await feed.take()):
            if sitting.lockstep:
                await sitting.lockstep.begin(attempt.target)
                if attempt.case.targets and attempt.target not in attempt.case.targets:
                    sitting.lockstep.pass_over(attempt.target)
                    continue
            if sitting.stop.status:  # a worker that was already waking is not cancelled until it has sent its request
                return
            seat.meter = attempt.meter
            result = _skipped(attempt, attempt.case.skip) if attempt.case.skip else await examiner.examine(attempt)
            seat.meter = None
            await sitting.record(result)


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
