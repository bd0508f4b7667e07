"""The executor that asks the agent and scores its reply."""

import time
from dataclasses import replace

import structlog
from anyio.lowlevel import checkpoint_if_cancelled

from runner.core.config import Price
from runner.core.errors import FatalTargetError, Fault
from runner.core.outcome import Result
from runner.core.reply import PossibleOutage, QueryRunner, Reply, Target
from runner.core.suite import Case, Suite
from runner.engine.attempt import Attempt
from runner.engine.conversation import converse
from runner.engine.loop_lag import StallClock
from runner.engine.results import ResultBuilder, crash, degraded
from runner.engine.reuse import score_stored
from runner.scoring.scorer import Reference
from runner.warehouse import Warehouses

log = structlog.get_logger()


class TargetExecutor:
    def __init__(
        self,
        target: Target,
        price: Price | None,
        result_builder: ResultBuilder,
        stalls: StallClock,
        schemas: Warehouses | None = None,
    ) -> None:
        """If `schemas` is given, the target is sent the schema of each case's warehouse."""
        self._schemas = schemas
        self._stalls = stalls
        self._target = target
        self._query_runner = target if isinstance(target, QueryRunner) else None
        self._price = price
        self._result_builder = result_builder
        self._fatal_error: FatalTargetError | None = None

    async def execute(self, attempt: Attempt) -> Result:
        if attempt.stored and (result := await self._reuse(attempt)):
            return result
        return await (converse(attempt, self._ask_and_score) if attempt.case.turns else self._ask_and_score(attempt))

    async def _reuse(self, attempt: Attempt) -> Result | None:
        try:
            return await score_stored(attempt, self._prepare, self._result_builder)
        except Exception as error:
            return degraded(attempt, crash(error))

    async def _prepare(self, attempt: Attempt) -> Reference | None:
        """Raise `Fault` if the target needs a schema that cannot be read."""
        # The reference runs first, so that running it again after a mismatch shows whether the data changed.
        reference = await self.reference(attempt.case, attempt.suite)
        if self._schemas:
            attempt.warehouse = await self._schemas[attempt.case.warehouse].description()
        return reference

    async def _ask_and_score(self, attempt: Attempt) -> Result:
        if self._fatal_error:
            return degraded(attempt, self._fatal_error)
        try:
            reference = await self._prepare(attempt)
        except Fault as fault:
            return degraded(attempt, Fault(f"the schema cannot be read: {fault}", fault.kind), "reference")
        if reference or self._schemas or attempt.stored:
            await checkpoint_if_cancelled()  # the run may have stopped while that ran
        started = time.perf_counter()
        answer = await self._ask(attempt)
        attempt.replied()
        ours_ms = attempt.call_stats.waited_ms + attempt.call_stats.handling_ms
        duration_ms = max(0.0, (time.perf_counter() - started) * 1000 - ours_ms)
        ended = None if isinstance(answer, Fault) else attempt.call_stats.received_at
        stall_ms = round(self._stalls.between(started, ended or time.perf_counter()), 3)
        if isinstance(answer, Fault):
            return self._degraded(attempt, answer, duration_ms, stall_ms)
        try:
            if stall_ms and not answer.replayed:
                answer = replace(answer, stall_ms=stall_ms)
            if self._price and answer.usage and answer.cost is None:
                answer = replace(answer, cost=self._price.of(answer.usage))
            agent_ms = duration_ms if answer.duration_ms is None else answer.duration_ms
            return await self._result_builder.build(attempt, answer, agent_ms, reference)
        except Exception as error:
            return self._degraded(attempt, crash(error), duration_ms, stall_ms)

    async def reference(self, case: Case, suite: Suite) -> Reference | None:
        if case.reference_sql or case.reference_query:
            return await self._result_builder.scorer.reference(case, suite.cube, self._query_runner)
        return None

    async def _ask(self, attempt: Attempt) -> Reply | Fault:
        try:
            try:
                return await self._target.ask(attempt.ask())
            except PossibleOutage as failure:
                return await failure.settle(attempt.case.reference_query)
        except FatalTargetError as error:
            if not self._fatal_error:
                self._fatal_error = error
                log.error("target stopped", target=attempt.target, reason=str(error))
            return self._fatal_error
        except Fault as fault:
            return fault
        except Exception as error:
            return crash(error)

    def _degraded(self, attempt: Attempt, fault: Fault, duration_ms: float, stall_ms: float) -> Result:
        usage = attempt.call_stats.usage  # calls that were paid for before the fault
        return degraded(
            attempt,
            fault,
            duration_ms=round(duration_ms, 3) if attempt.call_stats.calls else None,
            stall_ms=stall_ms or None,
            input_tokens=usage.input_tokens if usage else None,
            output_tokens=usage.output_tokens if usage else None,
            cost=self._price.of(usage) if self._price and usage else None,
        )
