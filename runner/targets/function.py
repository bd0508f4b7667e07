"""Calls an agent that is Python code, with the target's limits, timeout and retries, and checks what it returns."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from time import perf_counter
from typing import get_args

import anyio

from runner.core.config import CallConfig
from runner.core.errors import Fault, FaultKind
from runner.core.offload import is_large, offload
from runner.core.reply import Ask, CallStats, Reply, Step, UnstatedCount, Usage
from runner.core.text import clip
from runner.loading import usercode
from runner.net.caller import Caller
from runner.net.limiter import Limiter
from runner.net.retry import RetryState
from runner.targets.normalize import to_json
from runner.targets.protocol import milliseconds, to_reply, to_request
from runner.targets.threads import ThreadSlot, ThreadSlots

_DEPTH = -2  # a step's input is three levels down, and its depth counts from there


class FunctionCaller:
    def __init__(self, name: str, function: usercode.Function, settings: CallConfig, limiter: Limiter) -> None:
        self._name = name
        self._function = function
        self._timeout = settings.timeout
        self._caller = Caller(settings, limiter)
        self._threads = None if inspect.iscoroutinefunction(function) else ThreadSlots.of(limiter)

    async def reply(self, ask: Ask, argument: Callable[[], object]) -> Reply:
        """`argument` is called for each try, so that a try cannot change what the next one gets."""
        async with self._threads.slot(self._timeout, ask.call_stats) if self._threads else nullcontext() as slot:
            return await self._caller.reply(ask, lambda tries: self._try(argument(), slot, tries, ask.call_stats))

    async def _try(self, argument: object, slot: ThreadSlot | None, tries: RetryState, call_stats: CallStats) -> Reply:
        with anyio.move_on_after(self._timeout) as deadline:
            try:
                function = slot.watched(self._function) if slot else self._function
                result = await usercode.run(self._name, function, argument)
            except Fault as crash:
                raise _own_fault(crash) from None
        if deadline.cancelled_caught:
            tries.once = bool(slot and slot.is_running)  # a second call would run beside the first
            raise Fault(f"{self._name} gave no reply in {self._timeout:g} s", "timeout")
        if call_stats.exchanges is not None:
            request = to_request(argument, None) if isinstance(argument, Ask) else argument
            returned = _as_dict(result) if isinstance(result, Reply) else result
            call_stats.record(self._name, request, "its return value", returned)
        returned_at = perf_counter()
        reply = await offload(_reply, self._name, result) if is_large(result) else _reply(self._name, result)
        call_stats.handled(returned_at)
        return reply


def _own_fault(crash: Fault) -> Fault:
    """A `Fault` that the function raised itself is no crash, and keeps its kind."""
    raised, kinds = crash.__cause__, get_args(FaultKind)
    if not isinstance(raised, Fault):
        return crash
    return raised if raised.kind in kinds else Fault(f"{crash}; its kind must be one of {', '.join(kinds)}", "crash")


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
        fields["usage"] = {name: n for name, n in _as_dict(reply.usage).items() if not isinstance(n, UnstatedCount)}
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
