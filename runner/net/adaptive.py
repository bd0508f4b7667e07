"""Estimating a server's undeclared limits from the requests that it refuses.

A refusal does not say which limit was hit. If the accepted requests are all still in flight, we assume a concurrency
limit, and otherwise a rate limit. The estimate then grows, slowly at first and ever faster, until the next refusal.
A limit that remains therefore costs an occasional refusal, and a limit that is lifted soon stops slowing the run.
"""

import math
from dataclasses import dataclass, replace

_RATE_DECREASE = 0.88
_BRIEF_PAUSE = 0.1  # seconds
_LONGEST_PAUSE = 5  # seconds, when the server does not say how long to wait
_DOUBLING = 5  # seconds until a tested estimate has doubled


@dataclass(frozen=True, slots=True)
class _LimitEstimate:
    level: float
    since: float
    sent_before: int
    doubling: float | None  # None for a first estimate, which is rough and so doubles every second

    def at(self, now: float, sent: int) -> float:
        """The estimate grows only while enough requests are sent to test it."""
        age = max(0, min(now - self.since, (sent - self.sent_before) / self.level))
        return self.level * math.exp2(min((age / self.doubling) ** 3 if self.doubling else age, 30))


@dataclass(slots=True)
class _RefusalBurst:
    """A stretch of sending that ended in refusals. The counts fall as more of its refusals come in."""

    began: float
    ended: float
    accepted: int  # requests that the server accepted
    in_flight: int  # those still in flight at the first refusal
    concurrency: _LimitEstimate | None  # the estimates that were in force
    rate: _LimitEstimate | None
    failed_rounds: int = 0  # later rounds of sending in which no request was accepted

    @property
    def is_concurrency_limit(self) -> bool:
        """Whether it looks like a limit on concurrency."""
        if self.concurrency:
            return self.in_flight >= self.concurrency.level
        return not self.rate and 0 < self.accepted <= 1.5 * self.in_flight


class AdaptiveLimit:
    def __init__(self) -> None:
        self.paused_until = -math.inf
        self._concurrency: _LimitEstimate | None = None
        self._rate: _LimitEstimate | None = None
        self._sent = 0
        self._sent_at_refusal = 0
        self._began: float | None = None
        self._burst: _RefusalBurst | None = None
        self._previous: _RefusalBurst | None = None
        self._highest_rate = 0.0
        self._ignore_until = 0.0
        self._ignore_for = 5.0

    def concurrency(self, now: float) -> float:
        """How many requests may be in flight."""
        return math.floor(self._concurrency.at(now, self._sent)) if self._concurrency else math.inf

    def rate(self, now: float) -> float:
        """How many requests may be sent in a second."""
        return self._rate.at(now, self._sent) if self._rate else math.inf

    def sent(self, now: float) -> None:
        self._sent += 1
        if self._began is None:
            self._began = now

    def overloaded(self, now: float, sent_at: float, in_flight: int, *, often: bool) -> None:
        """A 503 without Retry-After may be any failure, so it neither pauses requests nor sets a rate."""
        burst = self._count(now, sent_at, in_flight)
        learn = burst.is_concurrency_limit or (often and burst.in_flight > 0)
        self._concurrency = self._estimate_concurrency(burst, now) if learn else burst.concurrency

    def refused(self, now: float, sent_at: float, in_flight: int, wait: float | None, *, often: bool) -> None:
        if now < self._ignore_until and (wait or 0) <= 1 and not often:
            return
        if self._ignore_until:
            self._ignore_until, self._began, self._sent_at_refusal = 0, None, self._sent
        burst = self._count(now, sent_at, in_flight)
        self.paused_until = max(self.paused_until, now + _pause(burst, wait))
        self._concurrency, self._rate = burst.concurrency, burst.rate
        if burst.is_concurrency_limit:
            self._concurrency = self._estimate_concurrency(burst, self.paused_until)
        elif burst.accepted:
            self._rate = self._estimate_rate(burst)
            if burst.rate and burst.ended - burst.began > 0.5:
                self._ignore_if_unrelated(burst.rate.level, now, wait)

    def _count(self, now: float, sent_at: float, in_flight: int) -> _RefusalBurst:
        """Add a refusal to its burst. A burst with no accepted request only extends the previous one."""
        if self._burst is None or sent_at > self._burst.ended:
            self._previous = self._burst and self._merged(self._burst)
            accepted = self._sent - self._sent_at_refusal
            self._burst = _RefusalBurst(self._began or sent_at, now, accepted, in_flight, self._concurrency, self._rate)
            self._began, self._sent_at_refusal = None, self._sent
        self._burst.accepted = max(0, self._burst.accepted - 1)
        self._burst.in_flight -= 1
        return self._merged(self._burst)

    def _merged(self, burst: _RefusalBurst) -> _RefusalBurst:
        if burst.accepted or not self._previous:
            return burst
        return replace(self._previous, in_flight=burst.in_flight, failed_rounds=self._previous.failed_rounds + 1)

    def _estimate_concurrency(self, burst: _RefusalBurst, since: float) -> _LimitEstimate:
        return _LimitEstimate(burst.in_flight, since, self._sent, _DOUBLING if burst.concurrency else None)

    def _estimate_rate(self, burst: _RefusalBurst) -> _LimitEstimate:
        sending, waiting = burst.ended - burst.began, self.paused_until - burst.ended
        level = burst.accepted / (sending + waiting if burst.failed_rounds else max(sending, waiting, _BRIEF_PAUSE))
        if not burst.rate:
            return _LimitEstimate(level, self.paused_until, self._sent, None)
        if waiting < 1.5:
            # A server notices late, so the rate that it refused is the one of a moment ago.
            cut = _RATE_DECREASE * burst.rate.at(burst.ended - 0.5, self._sent)
            level = cut if sending > 1.5 else min(cut, max(level, burst.rate.level / 2))
        # A long wait means a long window, so it takes as long to learn whether a higher rate is allowed.
        return _LimitEstimate(level, self.paused_until, self._sent, _DOUBLING * max(1, waiting))

    def _ignore_if_unrelated(self, tested: float, now: float, wait: float | None) -> None:
        """Refusals may have nothing to do with the rate. If slowing down does not help, ignore them for a while."""
        self._highest_rate = max(self._highest_rate, tested)
        if tested < self._highest_rate / 2 or (wait and tested < 0.7 / wait):
            self._concurrency = self._rate = self._burst = None
            self._highest_rate = 0
            self._ignore_until = now + self._ignore_for
            self._ignore_for = min(4 * self._ignore_for, 300)


def _pause(burst: _RefusalBurst, wait: float | None) -> float:
    """How long all requests pause. The refused request itself always waits as long as it was told."""
    backoff = min(_BRIEF_PAUSE * math.exp2(min(burst.failed_rounds, 10)), _LONGEST_PAUSE)
    if wait is None:
        return backoff
    # One second is the least that Retry-After can say, and far too long for a probe that went just over.
    probing = burst.rate or (burst.concurrency and burst.is_concurrency_limit)
    return min(wait, backoff) if probing and wait <= 1 else wait
