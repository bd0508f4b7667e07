"""A tool of an MCP server as the agent, over stdio or streamable HTTP."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import model_validator

from runner.core.config import EndpointConfig
from runner.core.errors import EvalError
from runner.core.reply import Target
from runner.targets import TargetContext
from runner.targets.command import require_command
from runner.targets.http.rules import Extract
from runner.targets.templates import TemplatedConfig


class McpConfig(EndpointConfig, TemplatedConfig):
    TEMPLATES = ("command", "url", "headers", "arguments")

    type: Literal["mcp"]
    command: tuple[str, ...] = ()
    url: str | None = None
    tool: str
    arguments: dict[str, Any] | None = None  # by default, the fields of the default request that the tool takes
    extract: Extract | None = None

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("an mcp target needs either a command that starts its server or the server's url")
        return self

    def preflight(self, folder: Path) -> dict[str, Callable[[], object]]:
        program = {"command": partial(require_command, self.command, folder)} if self.command else {}
        return {"type": _require_sdk, **program}

    def open(self, context: TargetContext) -> AbstractAsyncContextManager[Target]:
        for check in self.preflight(context.folder).values():
            check()
        from runner.targets.mcp.target import open_target

        return open_target(self, context)


def _require_sdk() -> None:
    if find_spec("mcp") is None:
        raise EvalError("the MCP SDK is not installed; run pip install 'evalrunner[mcp]'")
