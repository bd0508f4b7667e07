"""Scoring without a model: every check that a case asks for, folded into one verdict."""

from pathlib import Path

from runner.core.errors import Fault
from runner.core.outcome import Mismatch
from runner.core.reply import QueryRunner, Reply
from runner.core.suite import Case, Cube
from runner.loading.usercode import describe
from runner.scoring.agent_sql import with_rows
from runner.scoring.alternatives import against_any_reference
from runner.scoring.checks import CHECKS, intent
from runner.scoring.custom import CustomChecks
from runner.scoring.references import Reference, ReferenceCache
from runner.scoring.rows.check import against_rows
from runner.scoring.verdict import Verdict, degraded, judged, skipped
from runner.warehouse import Warehouses

__all__ = ["Reference", "Scorer", "Verdict"]

_NO_TRACE = 'forbiddenTools and maxSteps cannot be checked: the reply has no "steps"; give [] if no tool was called'


class Scorer:
    """No method raises: a fault of ours is DEGRADED, and the reply is still stored."""

    def __init__(self, warehouses: Warehouses, folder: Path) -> None:
        self._warehouses = warehouses
        self._references = ReferenceCache(warehouses)
        self._custom = CustomChecks(folder)

    async def reference(self, case: Case, cube: Cube | None, runner: QueryRunner | None) -> Reference:
        """Call this before asking, so that a change in the data meanwhile can be told from a wrong answer."""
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
            return reply, degraded("sql", Fault(f"the reply's SQL could not be checked: {fault}", fault.kind))
        return reply, await self.score(case, reply, duration_ms, reference)

    async def score(self, case: Case, reply: Reply, duration_ms: float | None, reference: Reference | None) -> Verdict:
        if decisive := _decisive(case, reply):
            return Verdict("FAIL", mismatches=tuple(decisive), reference_rows=reference.rows if reference else None)
        try:
            verdict = judged([mismatch for check in CHECKS for mismatch in check(case, reply)])
            if case.reference_sql or case.reference_query:
                verdict += await against_any_reference(case, reference, reply)
            elif case.expected_rows is not None:
                verdict += await against_rows(case, case.expected_rows, reply)
        except Exception as error:
            return degraded("scoring", _as_fault(error))
        if reply.steps_unknown and (case.forbidden_tools or case.max_steps is not None):
            verdict += skipped("steps", _NO_TRACE)
        if case.max_duration:
            verdict += _duration(case.max_duration, reply.duration_ms if reply.replayed else duration_ms)
        for name in case.check:
            verdict += await self._own_check(name, case, reply)
        return verdict

    async def _own_check(self, name: str, case: Case, reply: Reply) -> Verdict:
        try:
            return judged(await self._custom.run(name, case, reply))
        except Fault as fault:
            return degraded("check", fault)


def _decisive(case: Case, reply: Reply) -> list[Mismatch]:
    """The failures that end a case, since every other check would only repeat them."""
    if reply.failure:
        return [Mismatch("answer", reply.failure)]
    return [*([Mismatch("sql", reply.sql_error)] if reply.sql_error else []), *intent(case, reply)]


def _duration(most_seconds: float, duration_ms: float | None) -> Verdict:
    if duration_ms is None:
        return skipped("duration", "maxDuration cannot be checked: the time that this reply took is not known")
    slow = Mismatch("duration", f"expected at most {most_seconds:g} s, took {duration_ms / 1000:.3f} s")
    return judged([slow] if duration_ms > most_seconds * 1000 else [])


def _as_fault(error: Exception) -> Fault:
    return error if isinstance(error, Fault) else Fault(describe(error), "crash")
