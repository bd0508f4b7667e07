"""Decides whether and when a failed call is retried, and whether the server is down."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Protocol

from runner.core.config import CallConfig
from runner.core.errors import FatalTargetError, Fault, Unreachable
from runner.net.headers import retry_after
from runner.net.limiter import Limiter, Permit

_OVERLOADED = (503, 529)
_FIRST_BACKOFF = 0.5  # seconds
_LONGEST_BACKOFF = 8
_SHORTEST_OUTAGE = 3  # seconds; a server that fails for less time than this is not down
_MIN_FAILED_CALLS = 10  # calls in a row, before a server that can be reached is taken to be down
_MIN_REFUSALS = 5  # of one call, before giving up on it while other calls succeed


class ResponseHead(Protocol):
    @property
    def status(self) -> int: ...

    @property
    def headers(self) -> Mapping[str, str]: ...


@dataclass(slots=True)
class RetryState:
    """How one call has gone so far."""

    once: bool
    response: ResponseHead | None = None  # of the latest try
    faults: int = 0
    refusals: int = 0
    renewed: bool = False  # its token was refused once, and has been replaced
    waited: float = 0  # seconds, after refusals


class RetryPolicy:
    """One for each server, since it also counts what has failed since the last successful call."""

    def __init__(self, settings: CallConfig, limiter: Limiter) -> None:
        self._retries = settings.retries
        self._timeout = settings.timeout
        self._limiter = limiter
        self._failing_since: float | None = None
        self._failed_calls = 0

    def succeeded(self) -> None:
        self._failing_since, self._failed_calls = None, 0

    def next_wait(self, fault: Fault, permit: Permit, tries: RetryState) -> float:
        """Return the seconds until the next try. If there is to be none, raise the fault or a `FatalTargetError`."""
        if isinstance(fault, FatalTargetError) or not self._limiter.adaptive:
            raise fault
        asked = retry_after(tries.response.headers) if tries.response else None
        match fault.kind:
            case "rate-limit":
                return self._after_refusal(fault, permit, tries, asked)
            case "timeout" | "connection" | "server":
                return self._after_fault(fault, permit, tries, asked)
            case "credentials":
                raise self._give_up(fault, lasting=True)
        self.succeeded()  # the server is there, and only this call is at fault
        raise fault

    def _after_refusal(self, fault: Fault, permit: Permit, tries: RetryState, asked: float | None) -> float:
        if asked and asked > self._timeout:
            raise FatalTargetError(f"told to wait {asked:,.0f} s, which is longer than the timeout ({fault})", "quota")
        if self._failing_for() > self._timeout:
            raise FatalTargetError(f"every request was refused for {self._timeout:g} s ({fault})", "quota")
        tries.refusals += 1
        if tries.refusals >= _MIN_REFUSALS and tries.waited > self._timeout:
            raise fault
        self._limiter.refused(permit, asked, tries.refusals)
        wait = asked or min(_backoff(tries.refusals), self._timeout)
        tries.waited += wait
        return wait

    def _after_fault(self, fault: Fault, permit: Permit, tries: RetryState, asked: float | None) -> float:
        lasting = self._failing_for() >= _SHORTEST_OUTAGE
        if asked and asked > self._timeout:
            raise self._give_up(fault, lasting=lasting)
        tries.faults += 1
        if tries.response and tries.response.status in _OVERLOADED:
            if asked:
                self._limiter.refused(permit, asked, tries.faults)
            else:
                self._limiter.overloaded(permit, tries.faults)
        if tries.faults > self._retries or (tries.once and not isinstance(fault, Unreachable)):
            raise self._give_up(fault, lasting=lasting)
        return max(asked or 0, _backoff(tries.faults))

    def _failing_for(self) -> float:
        now = perf_counter()
        self._failing_since = self._failing_since or now
        return now - self._failing_since

    def _give_up(self, fault: Fault, *, lasting: bool) -> Fault:
        """Return the fault, or a `FatalTargetError` if further calls would fail in the same way."""
        self._failed_calls += 1
        if lasting and isinstance(fault, Unreachable):
            return FatalTargetError(str(fault), fault.kind)
        # Quick failures come in before slow successes, so one round of the workers proves nothing.
        if lasting and self._failed_calls >= max(_MIN_FAILED_CALLS, 2 * self._limiter.limits.concurrency):
            return FatalTargetError(f"{self._failed_calls} calls in a row failed, the last with {fault}", fault.kind)
        return fault


def _backoff(failures: int) -> float:
    return min(_FIRST_BACKOFF * 2.0 ** min(failures - 1, 10), _LONGEST_BACKOFF) * random.uniform(0.5, 1)
