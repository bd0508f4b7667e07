"""Learning a limit that nobody declared, from the requests that a server refuses.

A refusal does not say which limit it met. If all that the server took is still in flight, it is taken for a limit on
concurrency, and otherwise for one on the rate. Each guess is then raised, slowly at first and ever faster, until the
next refusal. So a limit that stands costs a refusal now and then, and one that lifts is soon left behind.
"""

import math
from dataclasses import dataclass, replace

_CUT = 0.88
_BRIEF_PAUSE = 0.1  # seconds
_LONGEST_PAUSE = 5  # where the server names none
_DOUBLING = 5  # seconds until a tested guess has doubled


@dataclass(frozen=True, slots=True)
class _LimitEstimate:
    level: float
    since: float
    sent_before: int
    doubling: float | None  # None for a first guess, which is rough and so doubles every second

    def at(self, now: float, sent: int) -> float:
        """A guess grows only as far as it has been put to use."""
        age = max(0, min(now - self.since, (sent - self.sent_before) / self.level))
        return self.level * math.exp2(min((age / self.doubling) ** 3 if self.doubling else age, 30))


@dataclass(slots=True)
class _RefusalBurst:
    """A stretch of sending that ended in refusals. The counts fall as more of its refusals come in."""

    began: float
    ended: float
    taken: int  # requests that the server accepted
    held: int  # those still in flight at the first refusal
    width: _LimitEstimate | None  # the guesses that were in force
    rate: _LimitEstimate | None
    fruitless: int = 0  # how many times since then sending was tried again, and nothing was taken

    @property
    def too_wide(self) -> bool:
        """Whether it looks like a limit on concurrency."""
        if self.width:
            return self.held >= self.width.level
        return not self.rate and 0 < self.taken <= 1.5 * self.held


class AdaptiveLimit:
    def __init__(self) -> None:
        self.paused_until = -math.inf
        self._width: _LimitEstimate | None = None
        self._rate: _LimitEstimate | None = None
        self._sent = 0
        self._sent_at_refusal = 0
        self._began: float | None = None
        self._episode: _RefusalBurst | None = None
        self._earlier: _RefusalBurst | None = None
        self._highest_rate = 0.0
        self._deaf_until = 0.0
        self._deaf_for = 5.0

    def width(self, now: float) -> float:
        """How many requests may be in flight."""
        return math.floor(self._width.at(now, self._sent)) if self._width else math.inf

    def rate(self, now: float) -> float:
        """How many requests may be sent in a second."""
        return self._rate.at(now, self._sent) if self._rate else math.inf

    def sent(self, now: float) -> None:
        self._sent += 1
        if self._began is None:
            self._began = now

    def overloaded(self, now: float, sent_at: float, in_flight: int, *, often: bool) -> None:
        """A 503 that names no wait may be any failure, so it neither pauses anyone nor sets a rate."""
        episode = self._count(now, sent_at, in_flight)
        learn = episode.too_wide or (often and episode.held > 0)
        self._width = self._guess_width(episode, now) if learn else episode.width

    def refused(self, now: float, sent_at: float, in_flight: int, wait: float | None, *, often: bool) -> None:
        if now < self._deaf_until and (wait or 0) <= 1 and not often:
            return
        if self._deaf_until:
            self._deaf_until, self._began, self._sent_at_refusal = 0, None, self._sent
        episode = self._count(now, sent_at, in_flight)
        self.paused_until = max(self.paused_until, now + _pause(episode, wait))
        self._width, self._rate = episode.width, episode.rate
        if episode.too_wide:
            self._width = self._guess_width(episode, self.paused_until)
        elif episode.taken:
            self._rate = self._guess_rate(episode)
            if episode.rate and episode.ended - episode.began > 0.5:
                self._doubt(episode.rate.level, now, wait)

    def _count(self, now: float, sent_at: float, in_flight: int) -> _RefusalBurst:
        """Add a refusal to its episode. One in which nothing was taken only prolongs the one before."""
        if self._episode is None or sent_at > self._episode.ended:
            self._earlier = self._episode and self._merged(self._episode)
            taken = self._sent - self._sent_at_refusal
            self._episode = _RefusalBurst(self._began or sent_at, now, taken, in_flight, self._width, self._rate)
            self._began, self._sent_at_refusal = None, self._sent
        self._episode.taken = max(0, self._episode.taken - 1)
        self._episode.held -= 1
        return self._merged(self._episode)

    def _merged(self, episode: _RefusalBurst) -> _RefusalBurst:
        if episode.taken or not self._earlier:
            return episode
        return replace(self._earlier, held=episode.held, fruitless=self._earlier.fruitless + 1)

    def _guess_width(self, episode: _RefusalBurst, since: float) -> _LimitEstimate:
        return _LimitEstimate(episode.held, since, self._sent, _DOUBLING if episode.width else None)

    def _guess_rate(self, episode: _RefusalBurst) -> _LimitEstimate:
        sending, waiting = episode.ended - episode.began, self.paused_until - episode.ended
        level = episode.taken / (sending + waiting if episode.fruitless else max(sending, waiting, _BRIEF_PAUSE))
        if not episode.rate:
            return _LimitEstimate(level, self.paused_until, self._sent, None)
        if waiting < 1.5:
            # A server notices late, so the rate that it refused is the one of a moment ago.
            cut = _CUT * episode.rate.at(episode.ended - 0.5, self._sent)
            level = cut if sending > 1.5 else min(cut, max(level, episode.rate.level / 2))
        # A long wait means a long window, whose verdict on a higher rate takes as long to come.
        return _LimitEstimate(level, self.paused_until, self._sent, _DOUBLING * max(1, waiting))

    def _doubt(self, tested: float, now: float, wait: float | None) -> None:
        """Refusals may have nothing to do with pace. If slowing down does not help, ignore them for a while."""
        self._highest_rate = max(self._highest_rate, tested)
        if tested < self._highest_rate / 2 or (wait and tested < 0.7 / wait):
            self._width = self._rate = self._episode = None
            self._highest_rate = 0
            self._deaf_until = now + self._deaf_for
            self._deaf_for = min(4 * self._deaf_for, 300)


def _pause(episode: _RefusalBurst, wait: float | None) -> float:
    """How long everyone stops. The refused request itself always waits as long as it was told."""
    backoff = min(_BRIEF_PAUSE * math.exp2(min(episode.fruitless, 10)), _LONGEST_PAUSE)
    if wait is None:
        return backoff
    # One second is the least that Retry-After can say, and far too long for a probe that went just over.
    probing = episode.rate or (episode.width and episode.too_wide)
    return min(wait, backoff) if probing and wait <= 1 else wait
