"""Caps on cost, tokens and time, and the pacing that makes a run cut short still worth reading."""

from collections.abc import Mapping

import anyio
import structlog

from runner.core.config import Config
from runner.core.errors import EvalError
from runner.core.outcome import Outcome
from runner.core.run import Budget
from runner.engine.progress import JUDGING, Progress
from runner.engine.stop import StopSignal

FREE = ("demo", "replay")

log = structlog.get_logger()


def require_prices(budget: Budget, config: Config) -> None:
    """A cap that counts an unknown cost as nothing would never stop anything."""
    unpriced = [f'target "{name}"' for name, each in config.targets.items() if not each.price and each.type not in FREE]
    unpriced += [f'judge "{name}"' for name, each in config.judges.items() if not each.price]
    if budget.max_cost and unpriced:
        raise EvalError(f"a cost cap needs a `price` in the config for {', '.join(unpriced)}; or cap tokens instead")


class BudgetTracker:
    """What a run has spent, over all its sittings."""

    def __init__(self, budget: Budget, stop: StopSignal) -> None:
        self._budget = budget
        self._stop = stop
        self._cost = 0.0
        self._tokens = 0
        self._uncounted: set[str] = set()

    def charge(self, outcome: Outcome) -> None:
        self.spend(outcome.cost, (outcome.input_tokens or 0) + (outcome.output_tokens or 0))
        unknown = outcome.input_tokens is None and outcome.status in ("PASS", "FAIL")
        if unknown and (self._budget.max_cost or self._budget.max_tokens) and outcome.target not in self._uncounted:
            self._uncounted.add(outcome.target)
            log.warning("a reply gave no usage, so the budget cannot count it", target=outcome.target)

    def spend(self, cost: float | None, tokens: int | None) -> None:
        self._cost += cost or 0
        self._tokens += tokens or 0
        if self._stop.status:
            return
        if (cap := self._budget.max_cost) and self._cost >= cap:
            self._stop.request("interrupted", f"the cost budget of ${cap:g} is spent; resume with a higher --max-cost")
        elif (cap := self._budget.max_tokens) and self._tokens >= cap:
            self._stop.request(
                "interrupted", f"the budget of {cap:,} tokens is spent; resume with a higher --max-tokens"
            )


class TargetBarrier:
    """Keeps targets and judges abreast, so that wherever a budget ends the run, the same cases are done on all."""

    def __init__(self, progress: Mapping[str, Progress], lead: Mapping[str, int]) -> None:
        self._progress = progress
        self._lead = lead
        self._begun = {target: tally.answered for target, tally in progress.items()}
        self._passed_over = dict.fromkeys(progress, 0)
        self._queues = {target: anyio.Lock(fast_acquire=True) for target in progress}
        self._moved = anyio.Event()

    async def begin(self, target: str) -> None:
        async with self._queues[target]:  # so that a result wakes one worker for each target, and not all
            while self._is_ahead(target):
                await self._moved.wait()
            self._begun[target] += 1

    def pass_over(self, target: str) -> None:
        """Count a case that was begun but is not planned for this target, which keeps its place among the others."""
        self._passed_over[target] += 1
        self.move()

    def move(self) -> None:
        self._moved.set()
        self._moved = anyio.Event()

    def _is_ahead(self, target: str) -> bool:
        done = min(
            tally.answered - tally.counts[JUDGING] + self._passed_over[name] for name, tally in self._progress.items()
        )
        return self._begun[target] - done >= 2 * self._lead[target]
