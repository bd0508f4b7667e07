"""Results that come from asking the agent."""

import time
from dataclasses import replace

import structlog
from anyio.lowlevel import checkpoint_if_cancelled

from runner.core.config.price import Price
from runner.core.errors import FatalTargetError, Fault
from runner.core.outcome import Result
from runner.core.reply import QueryRunner, Reply, Target
from runner.core.suite import Case, Suite
from runner.engine.attempt import Attempt
from runner.engine.results import ResultBuilder, crash, degraded
from runner.scoring.scorer import Reference
from runner.warehouse import Warehouses

log = structlog.get_logger()


class TargetExecutor:
    def __init__(
        self, target: Target, price: Price | None, result_builder: ResultBuilder, described: Warehouses | None = None
    ) -> None:
        """With `described`, the target is told the schema of each case's warehouse."""
        self._described = described
        self._target = target
        self._query_runner = target if isinstance(target, QueryRunner) else None
        self._price = price
        self._result_builder = result_builder
        self._outage: FatalTargetError | None = None

    async def execute(self, attempt: Attempt) -> Result:
        if self._outage:
            return degraded(attempt, self._outage)
        # Before the agent, so that running it again after a mismatch shows whether the data moved meanwhile.
        reference = await self.reference(attempt.case, attempt.suite)
        if self._described:
            try:
                attempt.warehouse = await self._described[attempt.case.warehouse].description()
            except Fault as fault:
                return degraded(attempt, Fault(f"the schema cannot be read: {fault}", fault.kind), "reference")
        if reference or self._described:
            await checkpoint_if_cancelled()  # the run may have stopped while that ran
        started = time.perf_counter()
        answer = await self._ask(attempt)
        duration_ms = max(0.0, (time.perf_counter() - started) * 1000 - attempt.call_stats.waited_ms)
        if isinstance(answer, Fault):
            return self._degraded(attempt, answer, duration_ms)
        try:
            if self._price and answer.usage and answer.cost is None:
                answer = replace(answer, cost=self._price.of(answer.usage))
            own_ms = duration_ms if answer.duration_ms is None else answer.duration_ms
            return await self._result_builder.mark(attempt, answer, own_ms, reference)
        except Exception as error:
            return self._degraded(attempt, crash(error), duration_ms)

    async def reference(self, case: Case, suite: Suite) -> Reference | None:
        if case.reference_sql or case.reference_query:
            return await self._result_builder.scorer.reference(case, suite.cube, self._query_runner)
        return None

    async def _ask(self, attempt: Attempt) -> Reply | Fault:
        try:
            return await self._target.ask(attempt.ask())
        except FatalTargetError as outage:
            if not self._outage:
                self._outage = outage
                log.error("target stopped", target=attempt.target, reason=str(outage))
            return self._outage
        except Fault as fault:
            return fault
        except Exception as error:
            return crash(error)

    def _degraded(self, attempt: Attempt, fault: Fault, duration_ms: float) -> Result:
        usage = attempt.call_stats.usage  # calls that were paid for before the fault
        return degraded(
            attempt,
            fault,
            duration_ms=round(duration_ms, 3) if attempt.call_stats.calls else None,
            input_tokens=usage.input_tokens if usage else None,
            output_tokens=usage.output_tokens if usage else None,
            cost=self._price.of(usage) if self._price and usage else None,
        )
