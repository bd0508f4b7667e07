"""Starts the demo where a config names it. The engine then sees an ordinary `http` target and SQLite warehouse."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path

import anyio
from anyio import to_thread

from runner import demo
from runner.core.config import DEMO_URL, Config, TargetConfig
from runner.targets.demo import DemoConfig
from runner.targets.http import HttpConfig


@asynccontextmanager
async def with_demo(config: Config) -> AsyncIterator[Config]:
    agents = {name: each for name, each in config.targets.items() if isinstance(each, DemoConfig)}
    demo_warehouses = {name: each for name, each in config.warehouses.items() if each.url == DEMO_URL}
    targets, warehouses = dict(config.targets), dict(config.warehouses)
    async with AsyncExitStack() as stack:
        if agents or demo_warehouses:
            folder = await stack.enter_async_context(anyio.TemporaryDirectory(prefix="evalrunner-"))
            file = await to_thread.run_sync(demo.build_warehouse, Path(folder))
        for name, warehouse in demo_warehouses.items():
            warehouses[name] = warehouse.model_copy(update={"url": f"sqlite:///{file}"})
        for name, agent in agents.items():
            url = await stack.enter_async_context(demo.serve(file, buggy=agent.buggy))
            targets[name] = HttpConfig(
                type="http",
                url=url,
                use_proxy=False,
                **{key: getattr(agent, key) for key in TargetConfig.model_fields},
            )
        yield replace(config, targets=targets, warehouses=warehouses)
