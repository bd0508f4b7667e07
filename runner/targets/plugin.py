"""The base class of a target type that another package adds through the entry-point group `evalrunner.targets`."""

import asyncio
from abc import abstractmethod
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio

from runner.core.config import TargetConfig
from runner.core.errors import EvalError, Fault
from runner.core.reply import Ask, Reply, Target
from runner.core.suite import Cube, Row
from runner.loading import usercode
from runner.targets import TargetContext
from runner.targets.function import FunctionCaller
from runner.targets.normalize import to_json
from runner.targets.protocol import to_reply


class TargetPlugin(TargetConfig):
    """Declare the type's settings as pydantic fields, and write `ask`. The runner applies the limits and retries."""

    @abstractmethod
    def ask(self, ask: Ask) -> Any:
        """Return what a `python` target's function may, or raise `Fault`. It may be async; if not, it gets a thread."""

    def run_query(self, query: dict[str, Any], cube: Cube | None) -> Any:
        """With `RUNS_QUERIES`, return the rows of a case's `referenceQuery`. It may be async."""
        raise NotImplementedError

    @asynccontextmanager
    async def lifespan(self, folder: Path) -> AsyncIterator[None]:
        """Open and close whatever the calls share. `folder` holds the config file."""
        yield

    @asynccontextmanager
    async def open(self, context: TargetContext) -> AsyncIterator[Target]:
        async with AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(self.timeout):  # a cancel scope could not enclose half of a task group
                    await stack.enter_async_context(self.lifespan(context.folder))
            except EvalError:
                raise
            except Exception as error:
                raise EvalError(
                    f"its plug-in did not start: {context.secrets.mask(usercode.describe(error))}"
                ) from None
            caller = FunctionCaller(self.ask.__qualname__, self.ask, self, context.limiter)
            yield (_QueryingTarget if self.RUNS_QUERIES else _AskingTarget)(self, caller)


@dataclass(frozen=True)
class _AskingTarget:
    plugin: TargetPlugin
    caller: FunctionCaller

    async def ask(self, ask: Ask) -> Reply:
        return await self.caller.reply(ask, lambda: ask)


class _QueryingTarget(_AskingTarget):
    async def run_query(self, query: dict[str, Any], cube: Cube | None) -> list[Row]:
        function = self.plugin.run_query
        with anyio.move_on_after(self.plugin.timeout):
            rows = await usercode.run(function.__qualname__, function, query, cube)
            return to_reply({"rows": to_json(rows)}).rows or []
        raise Fault(f"{function.__qualname__} gave no rows in {self.plugin.timeout:g} s", "timeout")
