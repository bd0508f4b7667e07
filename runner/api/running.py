"""Running suites, and resuming a run."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack, asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

from anyio import to_thread

from runner.api.conduct import Control, Finished, claimed, conclude, equipped, new_run, open_store, sit
from runner.api.drafting import Draft, draft, prompts_of
from runner.api.options import Options
from runner.core.config import Config
from runner.core.errors import EvalError
from runner.core.overlay import overlay
from runner.core.run import Plan, Run
from runner.engine.budget import require_prices
from runner.engine.loop import work_through
from runner.engine.rig import Rig
from runner.engine.settings import answering
from runner.loading.config import ConfigFile, read_config
from runner.store import runs, work


async def run(options: Options, control: Control, *, nightly: bool = False) -> Finished:
    async with (
        in_thread(draft(options, nightly=nightly)) as drafted,
        _rig(drafted.file, drafted.config, drafted.plan, options, control) as rig,
        open_store(Path(options.db), create=True) as store,
        new_run(store, drafted, "accuracy", options.labels) as begun,
    ):
        async with sit(store, begun, rig, control) as sitting:
            await work_through(sitting, rig)
        return await store.call(conclude, begun, control.stop, options.out)


async def resume(name: str, options: Options, control: Control, *, degraded: bool = False) -> Finished:
    """Of the options, only `config`, `db`, `out`, `budget`, `cluster` and `workers` apply. The run has the rest."""
    async with open_store(Path(options.db)) as store:
        stopped = await store.call(runs.find, name)
        if stopped.mode == "load":
            raise EvalError(f"run {stopped.id} is a load run, whose figures need one unbroken schedule; run it again")
        async with claimed(store, stopped.id):
            file, config, plan = await to_thread.run_sync(_today, stopped, options)
            async with _rig(file, config, plan, options, control) as rig:
                resumed = await store.call(runs.reopen, stopped, plan)
                if degraded:
                    await store.call(work.prepare_retry, resumed)
                async with sit(store, resumed, rig, control, retry=degraded) as sitting:
                    await work_through(sitting, rig, retry=degraded)
            return await store.call(conclude, resumed, control.stop, options.out)


@asynccontextmanager
async def in_thread(drafting: AbstractContextManager[Draft]) -> AsyncIterator[Draft]:
    with ExitStack() as stack:
        yield await to_thread.run_sync(stack.enter_context, drafting)


def _rig(
    file: ConfigFile, config: Config, plan: Plan, options: Options, control: Control
) -> AbstractAsyncContextManager[Rig]:
    if not (options.cluster or options.workers) or plan.source:
        return equipped(config, plan)
    if not find_spec("distributed"):
        raise EvalError("a cluster needs dask.distributed: install evalrunner with the extra `cluster`")
    from runner.api.cluster import clustered

    return clustered(file, config, plan, options, control.stop)


def _today(run: Run, options: Options) -> tuple[ConfigFile, Config, Plan]:
    """Today's config for a stored run. Its results would be of two different things if what answers had changed."""
    file, plan = read_config(Path(options.config)), run.plan
    config = file.resolve(
        targets=() if plan.source else plan.targets,  # a rescore asks none
        judges=list(plan.config.get("judges", ())),
        warehouses=list(plan.config.get("warehouses", ())),
        unset_ok=bool(options.cluster),
    )
    then = answering(plan.config, plan.prompts)
    now = (then if plan.source else {}) | answering(config.public, prompts_of(config))
    if changed := [name for name in then | now if then.get(name) != now.get(name)]:
        raise EvalError(f"run {run.id} cannot be resumed with a change to {', '.join(changed)}; undo it, or run anew")
    edited = {name: cap for name, cap in file.budget if cap != getattr(plan.config_budget, name)}
    budget = overlay(plan.budget.model_copy(update=edited), options.budget)
    require_prices(budget, config)
    return file, config, plan.model_copy(update={"budget": budget, "config_budget": file.budget})
