"""The types of agent that can be asked. Each is a `TargetConfig` subclass, in a module named after its `type`.

Reading a config imports that module, so a type that needs a heavy library keeps that code in its `target.py`.
"""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from runner.core.config import EndpointConfig, TargetConfig
from runner.core.errors import EvalError
from runner.core.reply import Target
from runner.core.secrets import Secrets
from runner.core.template import placeholders

if TYPE_CHECKING:
    from runner.net.client import Client
    from runner.net.limiter import Limiter
    from runner.warehouse import Warehouses


@dataclass(frozen=True)
class TargetContext:
    """What a run provides to a target."""

    name: str
    limiter: "Limiter"
    secrets: Secrets
    warehouses: "Warehouses"
    folder: Path

    def connect(
        self, settings: EndpointConfig, url: str, headers: Mapping[str, str] | None = None
    ) -> AbstractAsyncContextManager["Client"]:
        from runner.net.client import connect  # a target that needs no server does not pay for aiohttp

        return connect(settings, url, self.limiter, folder=self.folder, headers=headers, secrets=self.secrets)


@asynccontextmanager
async def open_target(settings: TargetConfig, context: TargetContext) -> AsyncIterator[Target]:
    async with AsyncExitStack() as stack:
        try:
            target = await stack.enter_async_context(settings.open(context))
        except EvalError as error:
            raise EvalError(f'target "{context.name}": {error}') from error
        yield target


def uses_schema(settings: TargetConfig, texts: dict[str, str]) -> bool:
    """Whether the target's settings or its `prompts` hold `{{schema}}` or `{{dialect}}`."""
    return not {"schema", "dialect"}.isdisjoint(placeholders([settings.model_dump(), texts]))


def require_file(path: Path) -> None:
    if not path.exists():
        raise EvalError(f"there is no file at {path}")
