"""A run on dask.distributed. The loop, the judges and the store stay here; asking and scoring go to the workers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from uuid import uuid4

import anyio

from runner.api.cluster.crew import open_crew
from runner.api.cluster.worker import Order
from runner.api.conduct import equipped
from runner.api.options import Options
from runner.core.config import Config
from runner.core.run import Plan
from runner.engine.batching import Batcher
from runner.engine.rig import Lane, Rig
from runner.engine.settings import divide, share_of
from runner.engine.stop import Stop
from runner.loading.config import ConfigFile


@asynccontextmanager
async def clustered(file: ConfigFile, config: Config, plan: Plan, options: Options, stop: Stop) -> AsyncIterator[Rig]:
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
        equipped(replace(here, limits=here.limits | on_both), plan) as rig,
        open_crew(options, _order(file, there, plan), stop) as crew,
        anyio.create_task_group() as batches,
    ):
        shared = {name: anyio.Semaphore(each.concurrency, fast_acquire=True) for name, each in there.limits.items()}
        lanes = dict(rig.lanes)
        for name, settings in there.targets.items():
            width = there.limits_of(settings).concurrency
            slots = (
                shared[settings.limits]
                if isinstance(settings.limits, str)
                else anyio.Semaphore(width, fast_acquire=True)
            )
            lanes[name] = Lane(Batcher(crew.examine, slots, crew.size, batches), width)
        yield replace(rig, lanes=lanes)
        batches.cancel_scope.cancel()


def _order(file: ConfigFile, config: Config, plan: Plan) -> Order:
    limits = {name: settings.limits for name, settings in config.targets.items()}
    return Order(uuid4().hex, file, plan, limits, config.limits, tuple(config.warehouses))
