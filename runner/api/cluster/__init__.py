"""A run on dask.distributed. The loop, the judges and the store stay here; asking and scoring go to the workers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from uuid import uuid4

import anyio

from runner.api.cluster.coordinator import open_cluster
from runner.api.cluster.worker import JobSpec
from runner.api.lifecycle import open_run_resources
from runner.api.options import Options
from runner.core.config import Config
from runner.core.run import Plan
from runner.engine.batching import BatchExecutor
from runner.engine.resources import RunResources, WorkerPool
from runner.engine.settings import divide, share_of
from runner.engine.stop import StopSignal
from runner.loading.config import ConfigFile


@asynccontextmanager
async def clustered(
    file: ConfigFile, config: Config, plan: Plan, options: Options, stop: StopSignal
) -> AsyncIterator[RunResources]:
    """Concurrency is held here, exactly. Each worker keeps to an equal share of the limits for a minute."""
    # Dask runs a lost worker's tasks again, and an Omni job must never be created twice.
    kept = [name for name, settings in config.targets.items() if settings.type == "omni"]
    here = file.resolve(targets=kept, judges=config.judges, warehouses=config.warehouses if kept else ())
    sent = {name: settings for name, settings in config.targets.items() if name not in kept}
    on_both = {
        name: divide(each, 2) for name, each in here.limits.items() if any(t.limits == name for t in sent.values())
    }
    there = replace(config, targets=sent, limits=config.limits | on_both)
    there = share_of(there, plan.shard.count) if plan.shard else there

    async with (
        open_run_resources(replace(here, limits=here.limits | on_both), plan) as resources,
        open_cluster(options, _order(file, there, plan), stop) as cluster,
        anyio.create_task_group() as batches,
    ):
        shared = {name: anyio.Semaphore(each.concurrency, fast_acquire=True) for name, each in there.limits.items()}
        pools = dict(resources.pools)
        for name, settings in there.targets.items():
            width = there.limits_of(settings).concurrency
            slots = (
                shared[settings.limits]
                if isinstance(settings.limits, str)
                else anyio.Semaphore(width, fast_acquire=True)
            )
            pools[name] = WorkerPool(BatchExecutor(cluster.execute, slots, cluster.size, batches), width)
        yield replace(resources, pools=pools)
        batches.cancel_scope.cancel()


def _order(file: ConfigFile, config: Config, plan: Plan) -> JobSpec:
    limits = {name: settings.limits for name, settings in config.targets.items()}
    return JobSpec(uuid4().hex, file, plan, limits, config.limits, tuple(config.warehouses))
