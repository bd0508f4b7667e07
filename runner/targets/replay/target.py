"""Asks a target of type `replay`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

import anyio
from anyio import from_thread, to_thread

from runner.core.reply import Ask, Reply
from runner.targets import TargetContext
from runner.targets.replay import ReplayConfig
from runner.targets.replay.index import RecordingIndex


@asynccontextmanager
async def open_target(settings: ReplayConfig, context: TargetContext) -> AsyncIterator["ReplayTarget"]:
    with closing(RecordingIndex(settings, context.folder / settings.file)) as index:
        await to_thread.run_sync(index.read, context.name, from_thread.check_cancelled)
        yield ReplayTarget(index)


class ReplayTarget:
    def __init__(self, index: RecordingIndex) -> None:
        self._index = index
        self._one_thread = anyio.CapacityLimiter(1)

    async def ask(self, ask: Ask) -> Reply:
        ask.call_stats.calls += 1
        return await to_thread.run_sync(self._index.reply, ask, limiter=self._one_thread)
