"""Limits and retries for an agent that is not called through `Client`: a function, a command or an MCP tool."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import perf_counter

from runner.core.config import CallConfig
from runner.core.errors import FatalTargetError, Fault
from runner.core.reply import Ask, Reply
from runner.net.limiter import Limiter, Permit, WaitQueue
from runner.net.retry import RetryPolicy, RetryState


class Caller:
    def __init__(self, settings: CallConfig, limiter: Limiter) -> None:
        self._limiter = limiter
        self._queue = WaitQueue()
        self._policy = RetryPolicy(settings, limiter)
        self._fatal_error: FatalTargetError | None = None
        self._stopped = asyncio.Event()

    async def call(self, ask: Ask, one_try: Callable[[RetryState], Awaitable[Reply]]) -> Reply:
        """`one_try` sets its own deadline. The kind of the fault that it raises decides what follows, as for HTTP."""
        call_stats, tries, since = ask.call_stats, RetryState(once=False), perf_counter()
        while not self._fatal_error:
            permit = await self._limiter.acquire(self._queue, len(ask.question) // 4, again=bool(tries.refusals))
            call_stats.waited_ms += (permit.at - since) * 1000
            call_stats.calls += 1
            since, tries.response = permit.at, None
            try:
                reply = await one_try(tries)
            except Fault as fault:
                call_stats.failed_calls += 1
                wait = self._next_wait(fault, permit, tries)
            else:
                if reply.usage:
                    self._limiter.settle(permit, reply.usage.input_tokens + reply.usage.output_tokens)
                self._policy.succeeded()
                return reply
            finally:
                self._limiter.release(permit)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), wait)
        raise FatalTargetError(str(self._fatal_error), self._fatal_error.kind)

    def _next_wait(self, fault: Fault, permit: Permit, tries: RetryState) -> float:
        try:
            return self._policy.next_wait(fault, permit, tries)
        except FatalTargetError as error:
            self._fatal_error = self._fatal_error or error
            self._stopped.set()
            self._limiter.fail_waiting(self._queue, self._fatal_error)
            raise
