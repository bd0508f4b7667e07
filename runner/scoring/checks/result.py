"""Checks on the result: its rows, the order of its columns, and its chart."""

from collections.abc import Iterator

from runner.core.outcome import Mismatch
from runner.core.reply import Reply
from runner.core.suite import Case
from runner.core.text import clip
from runner.scoring.alternatives import against_any_reference
from runner.scoring.checks import CheckContext, check
from runner.scoring.rows.check import against_rows
from runner.scoring.rows.rules import fold, matching_headings
from runner.scoring.verdict import Verdict


@check("expected_rows", "reference_sql", "reference_query", late=True)
async def rows(case: Case, reply: Reply, context: CheckContext) -> Verdict:
    if case.reference_sql or case.reference_query:
        return await against_any_reference(case, context.reference, reply)
    return await against_rows(case, case.expected_rows or (), reply)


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
