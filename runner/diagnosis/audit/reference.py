"""Audits one reference: runs it, and then the wrong queries that are made from it."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from anyio import to_thread
from sqlglot import exp

from runner.core import jsonio
from runner.core.suite import Case, Row
from runner.core.text import clip
from runner.diagnosis.audit.findings import Weakness
from runner.diagnosis.audit.ties import tied_limits, tied_row_numbers
from runner.diagnosis.mistakes import Mistake, Mistakes
from runner.diagnosis.mistakes.shape import QueryShape
from runner.diagnosis.queries import BoundedWarehouse, OutOfQueries
from runner.diagnosis.repair.nodes import key
from runner.diagnosis.repair.parsing import parse
from runner.diagnosis.row_check import RowCheck
from runner.warehouse import SqlError


class NotAudited(Exception):
    """Mistakes cannot be made in this reference. The message says why."""


class ReferenceAudit:
    def __init__(self, case: Case, others: Sequence[str], warehouse: BoundedWarehouse) -> None:
        """`case` has one reference, and `others` are the further right answers that it had."""
        self.tried = 0
        self._case = case
        self._others = others
        self._warehouse = warehouse

    async def weaknesses(self) -> AsyncIterator[Weakness]:
        """It may raise `NotAudited`, `OutOfQueries`, or `Fault` if the warehouse is down."""
        try:
            check = await RowCheck.of(self._case, self._warehouse)
        except SqlError as error:
            yield Weakness("BROKEN", f"The reference fails: {clip(' '.join(str(error).split()), 300).rstrip('.')}.")
            return
        if clock := await self._moving_clock():
            yield clock
        if empty := _emptiness(check.expected):
            yield Weakness("EMPTY", f"The reference gives {empty}, so any query that finds nothing passes.")
            return
        mistakes = await Mistakes.of(self._case, self._warehouse.warehouse)
        if mistakes is None:
            raise NotAudited("its SQL cannot be parsed")
        async for weakness in tied_limits(check, mistakes.shape):
            yield weakness
        async for weakness in tied_row_numbers(check, mistakes):
            yield weakness
        async for weakness in self._blind_spots(check, mistakes):
            yield weakness

    async def _moving_clock(self) -> Weakness | None:
        reads = await self._warehouse.warehouse.clock_reads(self._case.references[0])
        unpinnable = [each.text for each in reads if not each.pinned]
        if reads and not self._case.as_of:
            advice = f"asOf cannot pin {unpinnable[0]}; use CURRENT_DATE or :as_of" if unpinnable else "Set asOf"
            names = ", ".join(each.text for each in reads[:3])
            return Weakness("MOVING_CLOCK", f"The reference reads {names}, so its rows move with the clock. {advice}.")
        if unpinnable:
            message = f"asOf cannot pin {', '.join(unpinnable[:3])}, so the rows may move with the clock."
            return Weakness("MOVING_CLOCK", f"{message} Use CURRENT_DATE or :as_of.")
        return None

    async def _blind_spots(self, check: RowCheck, mistakes: Mistakes) -> AsyncIterator[Weakness]:
        audited = [each for each in mistakes.found if each.exposed_by]
        # A wrong query that fails says nothing unless the same query would pass without its mistake.
        if audited and not await check.passes(await mistakes.sql()):
            raise NotAudited("it gives other rows once it is parsed and written out again")
        right = await to_thread.run_sync(lambda: {_signature(sql, mistakes.shape) for sql in self._others})
        passed: list[Mistake] = []
        for mistake in audited:
            if any(mistake.overlaps(each) or mistake.wrong == each.wrong for each in passed):
                continue  # a grosser mistake in the same place has been reported
            sql = await mistakes.sql(mistake)
            if right and await to_thread.run_sync(_signature, sql, mistakes.shape) in right:
                continue
            is_passed = await check.passes(sql)
            self.tried += check.known_result(sql) is not None
            if is_passed and await self._applies(mistake):
                passed.append(mistake)
                yield Weakness("BLIND", await self._message(check, mistake, sql), mistake.cause, sql)

    async def _applies(self, mistake: Mistake) -> bool:
        found = await self._warehouse.try_query(mistake.only_if, self._case.as_of) if mistake.only_if else None
        return not mistake.only_if or bool(found and found.rows)

    async def _message(self, check: RowCheck, mistake: Mistake, sql: str) -> str:
        passes, as_of = f"A query {mistake.wrong} passes too", self._case.as_of
        table = await self._warehouse.try_query(sql, as_of, len(check.expected))
        if table and self._case.tolerance and _cells(table.rows) != _cells(check.expected):
            strict = self._case.model_copy(update={"tolerance": None})
            if not await (await RowCheck.of(strict, self._warehouse)).accepts(table.rows):
                return f"{passes}, since its figures are within the case's tolerance. Tighten the tolerance."
        if mistake.probe:
            with suppress(OutOfQueries):  # the finding stands without its reason
                found = await self._warehouse.try_query(mistake.probe.sql, as_of)
                if found and found.rows:  # so the data may seem to have what is asked for
                    return f"{passes}. To catch it, the data needs {mistake.exposed_by}. It must alter the result too."
                passes += f", since {mistake.probe.reason}" if found else ""
        return f"{passes}. To catch it, the data needs {mistake.exposed_by}."


def _emptiness(rows: list[Row]) -> str | None:
    """An aggregate over no rows still gives one row."""
    if not rows:
        return "no rows"
    values = list(rows[0].values())
    if len(rows) == 1 and all(value is None or (value == 0 and value is not False) for value in values):
        return "only " + " and ".join(dict.fromkeys("NULL" if value is None else "0" for value in values))
    return None


def _cells(rows: list[Row]) -> Counter[bytes]:
    return Counter(jsonio.dumps(list(row.values())) for row in rows)


def _signature(sql: str, shape: QueryShape) -> str:
    """Equal for two queries that differ only in layout and aliases."""
    tree = parse(sql, shape.dialect, shape.index, as_reference=True)
    if tree is None:
        return sql
    for alias in list(tree.find_all(exp.TableAlias)):
        alias.pop()
    return key(tree, tables=False)
