"""A user's own function as the agent. It takes and gives what the `http` target's default protocol sends and reads."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import replace

import anyio

from runner.core.config.local import PythonConfig
from runner.core.errors import Fault
from runner.core.reply import Ask, Reply, Step, Usage
from runner.core.text import clip
from runner.loading import usercode
from runner.net.limiter import Limiter, WaitQueue
from runner.targets.context import TargetContext
from runner.targets.protocol import milliseconds, to_reply, to_request
from runner.warehouse.table import plain


@asynccontextmanager
async def open_target(settings: PythonConfig, context: TargetContext) -> AsyncIterator["PythonTarget"]:
    function = await usercode.call(usercode.find, settings.function, context.folder, ("request",))
    yield PythonTarget(settings, function, context.limiter)


class PythonTarget:
    def __init__(self, settings: PythonConfig, function: usercode.Function, limiter: Limiter) -> None:
        self._settings = settings
        self._function = function
        self._limiter = limiter
        self._lane = WaitQueue()

    async def ask(self, ask: Ask) -> Reply:
        name, timeout = self._settings.function, self._settings.timeout
        request = to_request(ask, deepcopy(self._settings.params)) | {"repeat": ask.repeat}
        async with self._limiter.slot(ask.call_stats, self._lane):
            with anyio.move_on_after(timeout) as deadline:
                result = await usercode.run(name, self._function, request)
        if deadline.cancelled_caught:
            raise Fault(f"{name} gave no reply in {timeout:g} s", "timeout")
        return _reply(name, result)


def _reply(name: str, result: object) -> Reply:
    if isinstance(result, Reply):
        return _checked(result)
    fields = plain({"answer": result} if isinstance(result, str) else result)
    if not isinstance(fields, dict | list):
        raise Fault(f"{name} returned {clip(repr(result))}, not a dict, a list of rows or text")
    return to_reply({"rows": fields} if isinstance(fields, list) else fields)


def _checked(reply: Reply) -> Reply:
    """Nothing enforces a dataclass's types, so its fields are read as a dict's are."""
    fields = _as_dict(reply)
    if isinstance(reply.steps, list | tuple):
        fields["steps"] = [_as_dict(step) if isinstance(step, Step) else step for step in reply.steps]
    if isinstance(reply.usage, Usage):
        fields["usage"] = _as_dict(reply.usage)
    if reply.failure:  # which is something to score, even alone
        fields["intent"] = reply.intent or reply.actual_intent
    return replace(
        to_reply(plain(fields)),
        failure=str(reply.failure) if reply.failure else None,
        steps_unknown=bool(reply.steps_unknown),
        rows_truncated=bool(reply.rows_truncated),
        first_token_ms=milliseconds("first_token_ms", plain(reply.first_token_ms)),
        duration_ms=milliseconds("duration_ms", plain(reply.duration_ms)),
        replayed=bool(reply.replayed),
    )


def _as_dict(data: Reply | Step | Usage) -> dict[str, object]:
    return {name: value for name in data.__dataclass_fields__ if (value := getattr(data, name)) is not None}
