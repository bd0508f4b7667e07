"""Starts a run, or resumes one."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack, asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

from anyio import to_thread

from runner.api.lifecycle import (
    FinishedRun,
    RunHooks,
    clear_reports,
    finish_run,
    locked,
    new_run,
    open_local_resources,
    open_store,
    publish,
    start_session,
)
from runner.api.options import Options
from runner.api.planning import PlannedRun, plan_run, prompts_of
from runner.core.config import Config
from runner.core.errors import EvalError
from runner.core.overlay import overlay
from runner.core.run import Plan, Run
from runner.engine.budget import require_prices
from runner.engine.loop import run_attempts
from runner.engine.resources import RunResources
from runner.engine.selection import TargetsByCase
from runner.loading.config import ConfigFile, read_config
from runner.loading.fingerprint import setting_digests, stored_digests
from runner.store import cases, runs, work
from runner.store.access import Store


async def run(
    options: Options, hooks: RunHooks, *, nightly: bool = False, only: TargetsByCase | None = None
) -> FinishedRun:
    clear_reports(options)
    async with (
        in_thread(plan_run(options, nightly=nightly, only=only)) as planned,
        _resources(planned.file, planned.config, planned.plan, options, hooks) as resources,
        open_store(Path(options.db), create=True) as store,
        new_run(store, planned, "accuracy", options.labels) as started,
    ):
        async with start_session(store, started, resources, hooks) as session:
            await run_attempts(session, resources)
        return await finish_and_explain(store, started, planned.file, options, hooks)


async def resume(name: str, options: Options, hooks: RunHooks, *, degraded: bool = False) -> FinishedRun:
    """Only the options `config`, `db`, `out`, `budget`, `cluster` and `workers` apply. The rest is stored."""
    clear_reports(options)
    async with open_store(Path(options.db)) as store:
        stopped = await store.call(runs.find, name)
        if stopped.plan.load:
            raise EvalError(f"run {stopped.id} is a load run, whose figures need one unbroken schedule; run it again")
        async with locked(store, stopped.id):
            file, config, plan = await to_thread.run_sync(_resume_config, stopped, options)
            if case := await store.call(cases.first_still_masked, stopped, config.secrets):
                raise EvalError(f'run {stopped.id} cannot be resumed: the secret in case "{case}" is not set now')
            async with _resources(file, config, plan, options, hooks) as resources:
                resumed = await store.call(runs.reopen, stopped, plan)
                if degraded:
                    await store.call(work.prepare_retry, resumed)
                async with start_session(store, resumed, resources, hooks, retry=degraded) as session:
                    await run_attempts(session, resources, retry=degraded)
            return await finish_and_explain(store, resumed, file, options, hooks)


async def finish_and_explain(
    store: Store, run: Run, file: ConfigFile, options: Options, hooks: RunHooks
) -> FinishedRun:
    """The verdict is stored and reported first, so that nothing which ends the explaining can change or lose it."""
    finished = await store.call(finish_run, run, hooks.stop, options)
    if not (run.plan.explain and finished.summary.totals.failed) or hooks.stop.status:
        return finished
    from runner.api.explaining import explain_at_end

    await explain_at_end(store, run, file, hooks)
    return await store.call(publish, finished.run, options)


@asynccontextmanager
async def in_thread(planning: AbstractContextManager[PlannedRun]) -> AsyncIterator[PlannedRun]:
    with ExitStack() as stack:
        yield await to_thread.run_sync(stack.enter_context, planning)


def _resources(
    file: ConfigFile, config: Config, plan: Plan, options: Options, hooks: RunHooks
) -> AbstractAsyncContextManager[RunResources]:
    if not (options.cluster or options.workers) or plan.source:
        return open_local_resources(config, plan)
    if not find_spec("distributed"):
        raise EvalError("a cluster needs dask.distributed: install evalrunner with the extra `cluster`")
    from runner.api.cluster import open_cluster_resources

    return open_cluster_resources(file, config, plan, options, hooks.stop)


def _resume_config(run: Run, options: Options) -> tuple[ConfigFile, Config, Plan]:
    """Resolve the current config for a stored run. Refuse a change that would mix the results of two agents."""
    file, plan = read_config(Path(options.config)), run.plan
    config = file.resolve(
        targets=() if plan.source else plan.targets,  # a rescore asks no target
        judges=list(plan.config.get("judges", ())),
        warehouses=list(plan.config.get("warehouses", ())),
        unset_ok=bool(options.cluster),
    )
    then = stored_digests(plan, config.secrets)
    now = (then if plan.source else {}) | setting_digests(config.public, prompts_of(config))
    if changed := [name for name in then | now if then.get(name) != now.get(name)]:
        advice = "undo it, or start again"
        if all(name.startswith(("judges.", "warehouses.")) for name in changed):
            advice = f"undo it, or score its stored replies again with `rescore {run.id}`"
        raise EvalError(f"run {run.id} cannot be resumed with a change to {', '.join(changed)}; {advice}")
    edited = {name: cap for name, cap in file.budget if cap != getattr(plan.config_budget, name)}
    budget = overlay(plan.budget.model_copy(update=edited), options.budget)
    require_prices(budget, config)
    return file, config, plan.model_copy(update={"budget": budget, "config_budget": file.budget})
