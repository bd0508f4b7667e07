"""Checks on the result: its rows, the order of its columns, and its chart."""

from collections.abc import Iterator

from anyio import to_thread

from runner.core.columns import fold
from runner.core.errors import Fault
from runner.core.outcome import Mismatch
from runner.core.reply import Reply
from runner.core.suite import Case
from runner.core.text import clip
from runner.scoring.alternatives import against_any_reference
from runner.scoring.checks import CheckContext, check
from runner.scoring.rows.check import against_rows, too_wide
from runner.scoring.rows.prose import against_prose
from runner.scoring.rows.rules import matching_headings, uses_sql
from runner.scoring.verdict import PASSED, Verdict, degraded


@check("expected_rows", "reference_sql", "reference_query", late=True)
async def rows(case: Case, reply: Reply, context: CheckContext) -> Verdict:
    if case.reference_sql or case.reference_query:
        verdict = await against_any_reference(case, context.reference, reply)
        if case.extra_columns == "fail" and verdict.status == "PASS" and reply.rows == []:
            verdict += await _width_of_empty_result(case, reply, context)
        return verdict
    return await against_rows(case, case.expected_rows or (), reply)


async def _width_of_empty_result(case: Case, reply: Reply, context: CheckContext) -> Verdict:
    """No row shows the columns of an empty result, so ask the warehouse for them."""
    if not (reply.ran_sql and reply.sql and uses_sql(case)):
        return Verdict(warnings=("extraColumns cannot see the columns of an empty result",))
    try:
        warehouse = context.warehouses[case.warehouse]
        references = context.reference.alternatives if context.reference else ()
        empty = [sql for sql, each in zip(case.references, references, strict=False) if each.rows == []]
        widths = [len((await warehouse.query(sql, case.as_of, 1)).columns) for sql in empty or case.references]
        return too_wide(max(widths), list((await warehouse.query(reply.sql, case.as_of, 1)).columns))
    except Fault as fault:
        return degraded("columns", Fault(f"the columns of an empty result cannot be read: {fault}", fault.kind))


@check("rows_in_answer", late=True)
async def rows_in_answer(case: Case, reply: Reply, context: CheckContext) -> Verdict:
    """For a reply with no rows, the check of rows has read the answer in their place."""
    if not case.has_rows:
        return degraded("answer", Fault("rowsInAnswer cannot be checked: the case has no expected rows", "request"))
    expected = context.expected_rows(case)
    if reply.rows is None or not any(value is not None for row in expected or () for value in row.values()):
        return PASSED
    return await to_thread.run_sync(against_prose, case, expected or (), reply.answer, abandon_on_cancel=True)


@check("expected_column_order")
def column_order(case: Case, reply: Reply, context: CheckContext) -> Iterator[Mismatch]:
    headings = list(reply.rows[0]) if reply.rows else []
    found = [matching_headings(column, headings, case.column_aliases or {}) for column in case.expected_column_order]
    places = [headings.index(each[0]) for each in found if len(each) == 1]
    if len(places) < len(found) or places != sorted(places):
        got = clip(", ".join(map(str, headings)), 400) or "no rows"
        yield Mismatch("columns", f"expected the order {', '.join(case.expected_column_order)}, got {got}")


@check("expected_chart")
def chart(case: Case, reply: Reply, context: CheckContext) -> Iterator[Mismatch]:
    if case.expected_chart and fold(case.expected_chart) != fold(reply.chart or ""):
        got = f'"{clip(reply.chart)}"' if reply.chart else "no chart"
        yield Mismatch("chart", f'expected "{case.expected_chart}", got {got}')
