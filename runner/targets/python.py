"""A user's own function as the agent. It takes and gives what the `http` target's default protocol sends and reads."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from runner.core.config import TargetConfig
from runner.core.reply import Ask, Reply, Target
from runner.loading import usercode
from runner.targets import TargetContext
from runner.targets.function import FunctionCaller
from runner.targets.protocol import to_request


class PythonConfig(TargetConfig):
    type: Literal["python"]
    function: str  # module:attribute
    params: dict[str, Any] | None = None

    def preflight(self, folder: Path) -> dict[str, Callable[[], object]]:
        return {"function": partial(usercode.find, self.function, folder, ("request",))}

    @asynccontextmanager
    async def open(self, context: TargetContext) -> AsyncIterator[Target]:
        function = await usercode.call(usercode.find, self.function, context.folder, ("request",))
        yield PythonTarget(FunctionCaller(self.function, function, self, context.limiter), self.params)


@dataclass(frozen=True)
class PythonTarget:
    caller: FunctionCaller
    params: dict[str, Any] | None

    async def ask(self, ask: Ask) -> Reply:
        return await self.caller.reply(ask, lambda: to_request(ask, deepcopy(self.params)) | {"repeat": ask.repeat})
