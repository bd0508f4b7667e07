"""Scoring without a model: every check that a case asks for, combined into one verdict."""

from collections.abc import Awaitable
from dataclasses import replace
from pathlib import Path

from runner.core.errors import Fault
from runner.core.outcome import Mismatch
from runner.core.reply import QueryRunner, Reply
from runner.core.suite import Case, Cube
from runner.core.text import clip
from runner.loading.usercode import describe
from runner.scoring.agent_sql import lacks_result, with_rows
from runner.scoring.checks import CheckContext, checks_for
from runner.scoring.checks.custom import CustomChecks
from runner.scoring.intent import intent_of
from runner.scoring.references import Reference, ReferenceCache
from runner.scoring.unpinned import clock_warnings
from runner.scoring.verdict import PASSED, Verdict, degraded, judged
from runner.warehouse import Warehouses

__all__ = ["Reference", "Scorer", "Verdict"]

_CHECKED_FIRST = frozenset({"expected_intent"})  # by _decisive


class Scorer:
    """No method raises. An error in our own code gives DEGRADED, so the reply is still stored."""

    def __init__(self, warehouses: Warehouses, folder: Path) -> None:
        self._warehouses = warehouses
        self._references = ReferenceCache(warehouses)
        self._custom = CustomChecks(folder)

    async def reference(self, case: Case, cube: Cube | None, runner: QueryRunner | None) -> Reference:
        """Call this before asking the agent, so that a change in the data is not taken for a wrong answer."""
        try:
            return await self._references.get(case, cube, runner)
        except Exception as error:
            return Reference(fault=_as_fault(error))

    async def run_and_score(
        self, case: Case, reply: Reply, duration_ms: float | None, reference: Reference | None
    ) -> tuple[Reply, Verdict]:
        """As `score`, for a target with `runSql`. The reply that is returned holds the rows of its SQL."""
        try:
            reply = await with_rows(self._warehouses, case, reply, reference)
        except Exception as error:
            fault = _as_fault(error)
            why = Fault(f"the reply's SQL could not be checked: {fault}", fault.kind)
            return replace(reply, ran_sql=True), degraded("sql", why)
        return reply, await self.score(case, reply, duration_ms, reference)

    async def score(self, case: Case, reply: Reply, duration_ms: float | None, reference: Reference | None) -> Verdict:
        if lacks_result(reply):
            return degraded("sql", Fault("the recorded reply's SQL could not be run then; set runSql to run it now"))
        if decisive := _decisive(case, reply):
            return Verdict("FAIL", mismatches=tuple(decisive), reference_rows=reference.rows if reference else None)
        verdict, context = PASSED, CheckContext(duration_ms, reference, self._warehouses, self._custom)
        try:
            for check in checks_for(case.check_fields - _CHECKED_FIRST):
                found = check(case, reply, context if verdict is PASSED else context._replace(so_far=verdict))
                if isinstance(found, Verdict):
                    verdict += found
                else:
                    verdict += await found if isinstance(found, Awaitable) else judged(list(found))
            if case.as_of and verdict.status != "DEGRADED":
                verdict += Verdict(warnings=await clock_warnings(self._warehouses, case, reply, reference))
        except Exception as error:
            return degraded("scoring", _as_fault(error))
        return verdict


def _decisive(case: Case, reply: Reply) -> list[Mismatch]:
    """The failures that end a case, since every other check would only repeat them."""
    if reply.failure:
        return [Mismatch("answer", reply.failure)]
    found = [Mismatch("sql", reply.sql_error)] if reply.sql_error else []
    if case.expected_intent and case.expected_intent != intent_of(case, reply):
        found.append(Mismatch("intent", f"expected {case.expected_intent}, got {clip(reply.actual_intent)}"))
    return found


def _as_fault(error: Exception) -> Fault:
    return error if isinstance(error, Fault) else Fault(describe(error), "crash")
