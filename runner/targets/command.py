"""A program as the agent. It is run once for each question, with the default request on its standard input."""

import asyncio
import shlex
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Literal

from pydantic import Field, PositiveInt

from runner.core import jsonio
from runner.core.errors import Fault
from runner.core.offload import run_sized
from runner.core.reply import Ask, Reply, Target
from runner.core.template import fill, placeholders
from runner.net.caller import Caller
from runner.targets import TargetContext, process
from runner.targets.http.rules import Extract
from runner.targets.output import read_output
from runner.targets.protocol import to_request
from runner.targets.templates import TemplatedConfig, placeholder_values


class CommandConfig(TemplatedConfig):
    TEMPLATES = ("command",)

    type: Literal["command"]
    command: tuple[str, ...] = Field(min_length=1)
    extract: Extract | None = None
    max_reply_bytes: PositiveInt = 32 * 2**20

    def preflight(self, folder: Path) -> dict[str, Callable[[], object]]:
        return {"command": partial(require_command, self.command, folder)}

    @asynccontextmanager
    async def open(self, context: TargetContext) -> AsyncIterator[Target]:
        require_command(self.command, context.folder)
        yield CommandTarget(self, context)


def require_command(command: tuple[str, ...], folder: Path) -> None:
    """A program whose name is a placeholder can only be looked for when it is run."""
    if " " in command[0].partition("{{")[0] or not any(placeholders(command[0])):
        process.require_program(command[0], folder)


class CommandTarget:
    def __init__(self, settings: CommandConfig, context: TargetContext) -> None:
        self._settings = settings
        self._folder = context.folder
        self._caller = Caller(settings, context.limiter)

    async def ask(self, ask: Ask) -> Reply:
        return await self._caller.reply(ask, lambda _: self._try(ask))

    async def _try(self, ask: Ask) -> Reply:
        settings = self._settings
        command = fill(settings.command, placeholder_values(ask, settings.params), "argument")
        request, output = to_request(ask, settings.params), process.Output(settings.max_reply_bytes)
        name = command[0]
        try:
            async with asyncio.timeout(settings.timeout):
                await process.run(command, jsonio.dumps(request) + b"\n", self._folder, output)
        except TimeoutError:
            message = f"{name} gave no reply in {settings.timeout:g} s{process.tail(output.stderr)}"
            raise Fault(message, "timeout") from None
        except (OSError, ValueError) as error:  # such as an argument that is too long, or that holds a null character
            raise Fault(f"cannot run {name}: {getattr(error, 'strerror', None) or error}", "request") from None
        finally:
            ending = f"exit status {output.status}"
            ask.call_stats.record(shlex.join(command), request, ending, output.stdout, failed=output.status != 0)
        if output.too_large:
            raise Fault(f"the output of {name} is larger than maxReplyBytes ({settings.max_reply_bytes:,})")
        if status := output.status:
            how = f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
            raise Fault(f"{name} {how}{process.tail(output.stderr or bytes(output.stdout))}", "crash")
        ended, text = perf_counter(), output.stdout.decode("utf-8-sig", "replace")
        if not text.strip():
            raise Fault(f"{name} wrote nothing to its standard output{process.tail(output.stderr)}")
        reply = await run_sized(text, read_output, text, settings.extract)
        ask.call_stats.handled(ended)
        return reply
