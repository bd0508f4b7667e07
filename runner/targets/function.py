"""Calls an agent that is Python code, within the target's limits and timeout, and checks what it returns."""

from dataclasses import replace
from time import perf_counter

import anyio

from runner.core.errors import Fault
from runner.core.offload import is_large, offload
from runner.core.reply import CallStats, Reply, Step, Usage
from runner.core.text import clip
from runner.loading import usercode
from runner.net.limiter import Limiter, WaitQueue
from runner.targets.normalize import to_json
from runner.targets.protocol import milliseconds, to_reply

_DEPTH = -2  # a step's input is three levels down, and its depth counts from there


class FunctionCaller:
    def __init__(self, name: str, function: usercode.Function, timeout: float, limiter: Limiter) -> None:
        self._name = name
        self._function = function
        self._timeout = timeout
        self._limiter = limiter
        self._queue = WaitQueue()

    async def reply(self, argument: object, call_stats: CallStats) -> Reply:
        async with self._limiter.slot(call_stats, self._queue):
            with anyio.move_on_after(self._timeout) as deadline:
                result = await usercode.run(self._name, self._function, argument)
        if deadline.cancelled_caught:
            raise Fault(f"{self._name} gave no reply in {self._timeout:g} s", "timeout")
        returned_at = perf_counter()
        reply = await offload(_reply, self._name, result) if is_large(result) else _reply(self._name, result)
        call_stats.handling_ms += (perf_counter() - returned_at) * 1000
        return reply


def _reply(name: str, result: object) -> Reply:
    if isinstance(result, Reply):
        return _checked(result)
    fields = to_json({"answer": result} if isinstance(result, str) else result, _DEPTH)
    if not isinstance(fields, dict | list):
        raise Fault(f"{name} returned {clip(repr(result))}, not a dict, a list of rows or text")
    return to_reply({"rows": fields} if isinstance(fields, list) else fields)


def _checked(reply: Reply) -> Reply:
    """Nothing enforces a dataclass's types, so check its fields as if they came from a dict."""
    fields = _as_dict(reply)
    if isinstance(reply.steps, list | tuple):
        fields["steps"] = [_as_dict(step) if isinstance(step, Step) else step for step in reply.steps]
    if isinstance(reply.usage, Usage):
        fields["usage"] = _as_dict(reply.usage)
    if reply.failure:  # a failure can be scored even if the reply has nothing else
        fields["intent"] = reply.intent or reply.actual_intent
    return replace(
        to_reply(to_json(fields, _DEPTH)),
        failure=str(reply.failure) if reply.failure else None,
        steps_unknown=bool(reply.steps_unknown),
        rows_truncated=bool(reply.rows_truncated),
        first_token_ms=milliseconds("first_token_ms", to_json(reply.first_token_ms)),
        duration_ms=milliseconds("duration_ms", to_json(reply.duration_ms)),
        replayed=bool(reply.replayed),
    )


def _as_dict(data: Reply | Step | Usage) -> dict[str, object]:
    return {name: value for name in data.__dataclass_fields__ if (value := getattr(data, name)) is not None}
