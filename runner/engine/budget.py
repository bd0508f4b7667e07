"""Stops a run when its cost or token budget is spent."""

import structlog

from runner.core.config import Config
from runner.core.errors import EvalError
from runner.core.outcome import Outcome
from runner.core.run import Budget
from runner.engine.stop import StopSignal

log = structlog.get_logger()


def require_prices(budget: Budget, config: Config) -> None:
    """Refuse a cost cap if a price is missing, since the cap would then never be reached."""
    unpriced = [f'target "{name}"' for name, each in config.targets.items() if not each.price and not each.FREE]
    unpriced += [f'judge "{name}"' for name, each in config.judges.items() if not each.price]
    if budget.max_cost and unpriced:
        raise EvalError(f"a cost cap needs a `price` in the config for {', '.join(unpriced)}; or cap tokens instead")


class BudgetTracker:
    """Adds up what a run has spent, including before it was resumed."""

    def __init__(self, budget: Budget, stop: StopSignal) -> None:
        self._budget = budget
        self._stop = stop
        self._cost = 0.0
        self._tokens = 0
        self._uncounted: set[str] = set()

    @property
    def spent(self) -> tuple[float, int]:
        """The cost and the tokens."""
        return self._cost, self._tokens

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
