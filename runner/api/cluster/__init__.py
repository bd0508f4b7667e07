"""Runs on dask.distributed. The workers ask and score; the loop, the judges and the store stay in this process."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from uuid import uuid4

import anyio

from runner.api.cluster.coordinator import open_cluster
from runner.api.cluster.worker import JobSpec
from runner.api.lifecycle import open_local_resources
from runner.api.options import Options
from runner.core.config import Config
from runner.core.run import Plan
from runner.engine.batching import BatchExecutor
from runner.engine.resources import RunResources, WorkerPool
from runner.engine.settings import divide, share_of
from runner.engine.stop import StopSignal
from runner.loading.config import ConfigFile


@asynccontextmanager
async def open_cluster_resources(
    file: ConfigFile, config: Config, plan: Plan, options: Options, stop: StopSignal
) -> AsyncIterator[RunResources]:
    """Concurrency is enforced exactly, in this process. Each worker gets an equal share of the per-minute limits."""
    local_names = [name for name, settings in config.targets.items() if settings.LOCAL_ONLY]
    local = file.resolve(targets=local_names, judges=config.judges, warehouses=config.warehouses if local_names else ())
    remote_targets = {name: settings for name, settings in config.targets.items() if name not in local_names}
    on_both = {
        name: divide(each, 2)
        for name, each in local.limits.items()
        if any(t.limits == name for t in remote_targets.values())
    }
    remote = replace(config, targets=remote_targets, limits=config.limits | on_both)
    remote = share_of(remote, plan.shard.count) if plan.shard else remote

    async with (
        open_local_resources(replace(local, limits=local.limits | on_both), plan) as resources,
        open_cluster(options, _job_spec(file, remote, plan), stop) as cluster,
        anyio.create_task_group() as batches,
    ):
        shared = {name: anyio.Semaphore(each.concurrency, fast_acquire=True) for name, each in remote.limits.items()}
        pools = dict(resources.pools)
        for name, settings in remote.targets.items():
            concurrency = remote.limits_of(settings).concurrency
            slots = (
                shared[settings.limits]
                if isinstance(settings.limits, str)
                else anyio.Semaphore(concurrency, fast_acquire=True)
            )
            pools[name] = WorkerPool(BatchExecutor(cluster.execute, slots, cluster.size, batches), concurrency)
        yield replace(resources, pools=pools)
        batches.cancel_scope.cancel()


def _job_spec(file: ConfigFile, config: Config, plan: Plan) -> JobSpec:
    limits = {name: settings.limits for name, settings in config.targets.items()}
    return JobSpec(uuid4().hex, file, plan, limits, config.limits, tuple(config.warehouses))
