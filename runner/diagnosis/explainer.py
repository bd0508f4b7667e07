"""Chooses how to explain one failure: by repairing its SQL, from its rows, or by the check that it failed."""

from dataclasses import replace

from runner.core.errors import Fault
from runner.core.explanation import Explanation
from runner.core.outcome import Result
from runner.core.reply import Reply
from runner.core.suite import Case, Row
from runner.core.text import clip
from runner.diagnosis.failed_checks import by_failed_check, fails_on_rows, sentence
from runner.diagnosis.queries import OutOfQueries, QueryCache
from runner.diagnosis.repair import repair
from runner.diagnosis.row_check import RowCheck
from runner.diagnosis.wrong_rows import WrongRows, explain_rows, no_cause
from runner.scoring.rows.rules import uses_sql
from runner.warehouse import SqlError, Warehouses

_NO_LONGER_FAILS = Explanation(
    causes=("other",),
    summary="The failure no longer reproduces: the same SQL passes now, so the data has changed since the run.",
    shared=("no longer reproduce",),
)
_MOVED = "The data has changed since the run."


class Explainer:
    def __init__(self, warehouses: Warehouses, queries: QueryCache) -> None:
        self._warehouses = warehouses
        self._queries = queries

    async def explain(self, case: Case, result: Result) -> Explanation:
        """An outage or the limit on queries gives an explanation that is not `complete`."""
        outcome, trace, reply = result.outcome, result.trace, result.trace.reply
        if reply is None and fails_on_rows(outcome):
            return _cut_short("the reply has been pruned")
        by_check = by_failed_check(case, outcome, reply)
        rejected = by_check.causes == ("sql-error",)
        if reply is None:  # it must not replace an explanation from before the reply was pruned
            return replace(by_check, complete=False)
        if not (rejected or (fails_on_rows(outcome) and reply.rows is not None)):
            return by_check
        closest = case.per_reference()[trace.reference_index]
        expected = list(case.expected_rows or ()) if trace.reference_rows is None else trace.reference_rows
        try:
            if rejected:
                return await self._rejected(closest, reply, expected) or by_check
            return await self._wrong_rows(closest, reply, expected)
        except OutOfQueries as limit:
            why = f"the search stopped at {limit}"
        except Fault as fault:
            why = f"the reference no longer runs: {fault}" if isinstance(fault, SqlError) else str(fault)
        return replace(by_check, complete=False) if rejected else _cut_short(why)

    async def _rejected(self, case: Case, reply: Reply, expected: list[Row]) -> Explanation | None:
        check = await self._row_check(case, expected)
        if check is None or not reply.sql:
            return None
        return _NO_LONGER_FAILS if await check.passes(reply.sql) else await repair(reply, check)

    async def _wrong_rows(self, case: Case, reply: Reply, expected: list[Row]) -> Explanation:
        check = await self._row_check(case, expected)
        unchanged = check is not None and await check.accepts(expected)
        why = "the case has no warehouse in which to try a repair" if reply.sql else "the reply has no SQL to repair"
        if check and reply.sql:
            if await _passes_as_written(reply.sql, check):
                if reply.ran_sql or not unchanged:
                    return _NO_LONGER_FAILS
                why = "its SQL gives the right rows now, but the reply holds others"
            elif repaired := await repair(reply, check):
                return repaired if unchanged else replace(repaired, summary=f"{repaired.summary} {_MOVED}")
            else:
                why = "no small change that was tried makes its SQL pass"
        wrong = WrongRows(case, expected, reply.rows or [], check if unchanged and uses_sql(case) else None)
        found = await explain_rows(wrong) or no_cause(wrong, why)
        return found if unchanged or not check else replace(found, summary=f"{found.summary} {_MOVED}")

    async def _row_check(self, case: Case, expected: list[Row]) -> RowCheck | None:
        if uses_sql(case):
            return await RowCheck.of(case, self._queries.bounded(self._warehouses[case.warehouse]))
        if case.expected_rows is None:
            return None
        try:
            return RowCheck.of_rows(case, self._queries.bounded(self._warehouses[case.warehouse]), expected)
        except Fault:  # such a case need not have a warehouse
            return None


async def _passes_as_written(sql: str, check: RowCheck) -> bool:
    try:
        table = await check.warehouse.query(sql, check.case.as_of)
    except SqlError:
        return False
    return not table.truncated and await check.accepts(table.rows)


def _cut_short(why: str) -> Explanation:
    summary = sentence(f"Not explained, because {clip(why, 300)}")
    return Explanation(causes=("other",), summary=summary, shared=("could not be searched",), complete=False)
