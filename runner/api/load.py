"""Running a target under load."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import structlog

from runner.api import logs
from runner.api.demo import with_demo
from runner.api.lifecycle import (
    FinishedRun,
    RunHooks,
    clear_reports,
    new_run,
    open_local_resources,
    open_store,
    publish,
    start_session,
)
from runner.api.load_processes import ProcessSender, open_processes
from runner.api.options import Options
from runner.api.planning import PlannedRun, plan_run
from runner.api.running import in_thread
from runner.core.clock import now_ms
from runner.core.config import Config, Limits
from runner.core.errors import EvalError
from runner.core.gates import Gates
from runner.core.load import LoadPlan
from runner.core.run import Plan
from runner.engine.resources import RunResources, open_resources
from runner.load.sender import LocalSender
from runner.load.stages import run_stages
from runner.net.open_files import room

MOST_CASES = 10_000  # they are held in memory, so that no request waits for the store

log = structlog.get_logger()


async def run(options: Options, load: LoadPlan, hooks: RunHooks) -> FinishedRun:
    clear_reports(options)
    _check(load)
    if "max_in_flight" not in load.model_fields_set:  # half, since judges, warehouses and the demo need files too
        load = load.model_copy(update={"max_in_flight": int(max(1, min(load.max_in_flight, room() / 2)))})
    async with in_thread(plan_run(replace(options, sample=options.sample or MOST_CASES, gates=Gates()))) as plain:
        planned = _without_limits(plain, load)
        planned = replace(planned, plan=planned.plan.with_gate_flags(options.gates))
        async with (
            _open_sending(planned.config, planned.plan) as (resources, processes),
            open_store(Path(options.db), create=True) as store,
            new_run(store, planned, "load", options.labels) as started,
        ):
            async with start_session(store, started, resources, hooks) as session:
                if processes:
                    await processes.join(session)
                await run_stages(session, resources, processes or LocalSender(session, resources))
            stop = hooks.stop
            # The reason may quote the target. Its advice is dropped, since a load run cannot be resumed.
            reason = stop.reason and resources.config.secrets.mask(stop.reason).partition("; resume ")[0]
            ended = replace(session.run, status=stop.status or "completed", stop_reason=reason, finished_at=now_ms())
            return await store.call(publish, ended, options)


@asynccontextmanager
async def _open_sending(config: Config, plan: Plan) -> AsyncIterator[tuple[RunResources, ProcessSender | None]]:
    """With --processes, each worker opens the target for itself. This process keeps the judges and the demo."""
    if plan.require_load().processes == 1:
        async with open_local_resources(config, plan, adaptive=False) as resources:
            yield resources, None
        return
    with logs.masking(config.secrets):
        async with (
            with_demo(config) as resolved,
            open_resources(replace(resolved, targets={}), plan) as resources,
            open_processes(replace(resolved, judges={}), plan) as processes,
        ):
            yield resources, processes


def _check(load: LoadPlan) -> None:
    if bool(load.rate) == bool(load.concurrency):
        raise EvalError("give either --rate, such as 10,20,40, or --concurrency")
    if load.search and not (len(load.rate) == 1 or (len(load.rate) == 2 and load.rate[0] < load.rate[1])):
        raise EvalError("--search takes --rate START, or --rate START,CEILING")


def _without_limits(planned: PlannedRun, load: LoadPlan) -> PlannedRun:
    """Removes the target's limits and retries, which would hide the overload that the test looks for."""
    config, plan = planned.config, planned.plan
    if len(plan.targets) != 1:
        raise EvalError(f"a load run takes one target; choose with -t among {', '.join(plan.targets)}")
    [(name, target)] = config.targets.items()
    if not target.LOAD_TESTABLE:
        raise EvalError(f'target "{name}" asks no live agent, so there is nothing to put under load')
    limits = Limits(concurrency=max(load.concurrency, default=load.max_in_flight))
    for limit in _exceeded_limits(config.limits_of(target), load, limits.concurrency):
        log.warning(f"a load run ignores declared limits, and {limit}", target=name)
    return replace(
        planned,
        plan=plan.model_copy(update={"load": load}),
        config=replace(config, targets={name: target.model_copy(update={"limits": limits, "retries": 0})}),
    )


def _exceeded_limits(declared: Limits, load: LoadPlan, in_flight: int) -> list[str]:
    exceeded = []
    open_ended = not load.rate or (load.search and len(load.rate) == 1)
    if (per_minute := declared.requests_per_minute) and (open_ended or 60 * max(load.rate) > per_minute):
        exceeded.append(f"{'may' if open_ended else 'will'} exceed requestsPerMinute: {per_minute:g}")
    if declared.tokens_per_minute:
        exceeded.append(f"may exceed tokensPerMinute: {declared.tokens_per_minute:.0f}")
    if "concurrency" in declared.model_fields_set and in_flight > declared.concurrency:
        advice = " (--max-in-flight keeps to it)" if load.rate else ""
        exceeded.append(f"{'may' if load.rate else 'will'} exceed concurrency: {declared.concurrency}{advice}")
    return exceeded
