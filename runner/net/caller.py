"""The one loop of limits and retries, for every way of calling an agent or a judge."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import perf_counter
from typing import TypeVar

from runner.core.config import CallConfig
from runner.core.errors import FatalTargetError, Fault
from runner.core.reply import Ask, CallStats, Reply
from runner.net.limiter import Limiter, Permit, WaitQueue
from runner.net.retry import RetryPolicy, RetryState

T = TypeVar("T")


class TryAgain(Exception):
    """Asks for another try at once, which does not count as a retry."""


class Caller:
    def __init__(self, settings: CallConfig, limiter: Limiter) -> None:
        self._limiter = limiter
        self._queue = WaitQueue()
        self._policy = RetryPolicy(settings, limiter)
        self._fatal_error: FatalTargetError | None = None
        self._stopped = asyncio.Event()

    async def call(
        self,
        one_try: Callable[[Permit, RetryState], Awaitable[T]],
        call_stats: CallStats,
        tokens: float = 0,
        *,
        once: bool = False,
    ) -> T:
        """`one_try` sets its own deadline, and the fault that it raises decides what follows.

        Kinds "timeout", "connection" and "server" are retried; "rate-limit" is waited out; a `FatalTargetError` ends
        this call and all later ones; any other ends this call.
        """
        tries, since = RetryState(once), perf_counter()
        while not self._fatal_error:
            permit = await self._limiter.acquire(self._queue, tokens, again=bool(tries.refusals))
            call_stats.waited_ms += (permit.at - since) * 1000
            call_stats.calls += 1
            tries.response = None
            try:
                value = await one_try(permit, tries)
                self._policy.succeeded()
                return value
            except TryAgain:
                call_stats.failed_calls += 1
                continue
            except Fault as fault:
                call_stats.failed_calls += 1
                wait = self._next_wait(fault, permit, tries)
            finally:
                since = permit.at
                self._limiter.release(permit)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), wait)
        raise FatalTargetError(str(self._fatal_error), self._fatal_error.kind)

    async def reply(self, ask: Ask, one_try: Callable[[RetryState], Awaitable[Reply]]) -> Reply:
        """`call`, for a target that answers a question in one call."""

        async def counting_tokens(permit: Permit, tries: RetryState) -> Reply:
            reply = await one_try(tries)
            if reply.usage:
                self._limiter.settle(permit, reply.usage.input_tokens + reply.usage.output_tokens)
            return reply

        return await self.call(counting_tokens, ask.call_stats, len(ask.question) // 4)

    def _next_wait(self, fault: Fault, permit: Permit, tries: RetryState) -> float:
        try:
            return self._policy.next_wait(fault, permit, tries)
        except FatalTargetError as error:
            self._fatal_error = self._fatal_error or error
            self._stopped.set()
            self._limiter.fail_waiting(self._queue, self._fatal_error)
            raise
