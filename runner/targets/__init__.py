"""The kinds of agent that can be asked. Each has a module named as its `type`, imported only when it is used."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from pathlib import Path

from runner.core.config import TargetConfig
from runner.core.errors import EvalError
from runner.core.reply import Target
from runner.core.template import placeholders
from runner.targets.context import TargetContext


@asynccontextmanager
async def open_target(settings: TargetConfig, context: TargetContext) -> AsyncIterator[Target]:
    module = import_module(f"runner.targets.{settings.type}")
    async with AsyncExitStack() as stack:
        try:
            target = await stack.enter_async_context(module.open_target(settings, context))
        except EvalError as error:
            raise EvalError(f'target "{context.name}": {error}') from error
        yield target


def prompts(settings: TargetConfig, folder: Path) -> dict[str, str]:
    """The system prompt and tool descriptions, to be stored with a run. Only a model target has any."""
    if settings.type != "model":
        return {}
    found: dict[str, str] = import_module("runner.targets.model").prompts(settings, folder)
    return found


def uses_schema(settings: TargetConfig, texts: dict[str, str]) -> bool:
    """Whether the target's settings or its `prompts` hold `{{schema}}` or `{{dialect}}`."""
    return not {"schema", "dialect"}.isdisjoint(placeholders([settings.model_dump(), texts]))
