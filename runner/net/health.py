"""Telling a server that is plainly down from a blip, or from a few questions that it cannot handle."""

from runner.core.errors import Fault, Outage
from runner.net.transport import Unreachable

_BLIP = 3  # seconds
_FEWEST_CALLS = 10


class Health:
    """Counts what has failed since the last call that worked."""

    def __init__(self, concurrency: int) -> None:
        # Quick failures come in before slow successes, so one round of the workers proves nothing.
        self._enough = max(_FEWEST_CALLS, 2 * concurrency)
        self._since: float | None = None
        self._lost_calls = 0

    def worked(self) -> None:
        self._since, self._lost_calls = None, 0

    def failed(self, now: float) -> None:
        if self._since is None:
            self._since = now

    def failing_for(self, now: float) -> float:
        return 0 if self._since is None else now - self._since

    def lost(self, fault: Fault, now: float) -> Outage | None:
        """Note a call that was given up. Return an outage if further calls would only go the same way."""
        self._lost_calls += 1
        lasting = self.failing_for(now) >= _BLIP
        if isinstance(fault, Unreachable) and lasting:
            return Outage(str(fault), fault.kind)
        if self._lost_calls >= self._enough and (lasting or fault.kind == "credentials"):
            return Outage(f"{self._lost_calls} calls in a row failed, the last with: {fault}", fault.kind)
        return None
