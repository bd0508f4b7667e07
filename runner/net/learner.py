"""Learning a limit that nobody declared, from the requests that a server refuses."""

import math


class Learner:
    def __init__(self) -> None:
        self.paused_until = -math.inf

    def refused(self, now: float, wait: float | None) -> None:
        self.paused_until = max(self.paused_until, now + (0.25 if wait is None else wait))
