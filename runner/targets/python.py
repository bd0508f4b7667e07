"""A user's own function as the agent. It takes and gives what the `http` target's default protocol sends and reads."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import deepcopy

import anyio

from runner.core.config.local import PythonConfig
from runner.core.errors import Fault
from runner.core.reply import Ask, Reply
from runner.core.text import clip
from runner.loading import usercode
from runner.net.limiter import Lane, Limiter
from runner.targets.kit import Kit
from runner.targets.protocol import to_reply, to_request
from runner.warehouse.table import plain


@asynccontextmanager
async def open_target(settings: PythonConfig, kit: Kit) -> AsyncIterator["PythonTarget"]:
    function = await usercode.call(usercode.find, settings.function, kit.folder, ("request",))
    yield PythonTarget(settings, function, kit.limiter)


class PythonTarget:
    def __init__(self, settings: PythonConfig, function: usercode.Function, limiter: Limiter) -> None:
        self._settings = settings
        self._function = function
        self._limiter = limiter
        self._lane = Lane()

    async def ask(self, ask: Ask) -> Reply:
        name, timeout = self._settings.function, self._settings.timeout
        request = to_request(ask, deepcopy(self._settings.params)) | {"repeat": ask.repeat}
        async with self._limiter.slot(ask.meter, self._lane):
            with anyio.move_on_after(timeout) as deadline:
                result = await usercode.run(name, self._function, request)
        if deadline.cancelled_caught:
            raise Fault(f"{name} gave no reply in {timeout:g} s", "timeout")
        return _reply(name, result)


def _reply(name: str, result: object) -> Reply:
    if isinstance(result, Reply):
        return result
    fields = plain({"answer": result} if isinstance(result, str) else result)
    if not isinstance(fields, dict | list):
        raise Fault(f"{name} returned {clip(repr(result))}, not a dict, a list of rows or text")
    return to_reply({"rows": fields} if isinstance(fields, list) else fields)
