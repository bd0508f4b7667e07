"""Explains wrong rows where no repair of the agent's SQL does."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace

from anyio import to_thread

from runner.core.errors import Fault
from runner.core.explanation import Explanation
from runner.core.suite import Case, Row
from runner.core.text import count
from runner.diagnosis.dates import DIRECTIONS, UNITS, shifted
from runner.diagnosis.mistakes import Mistakes
from runner.diagnosis.queries import OutOfQueries
from runner.diagnosis.row_check import RowCheck
from runner.diagnosis.row_patterns import row_pattern
from runner.scoring.rows.check import compare


@dataclass(frozen=True, slots=True)
class WrongRows:
    case: Case  # with only the closest of its references
    expected: list[Row]  # as they were during the run
    actual: list[Row]
    check: RowCheck | None  # None unless the case has a referenceSql that still gives `expected`


async def explain_rows(wrong: WrongRows) -> Explanation | None:
    """A cause that the rows show, or None. It is never proven, since there is no repaired query to run."""
    pattern = await to_thread.run_sync(row_pattern, wrong.case, wrong.expected, wrong.actual)
    # Too many mistakes give no rows, or a column of 0 and NULL, for that to point at one.
    if not (wrong.check and wrong.actual) or (
        _has_blank_column(wrong.actual) and not _has_blank_column(wrong.expected)
    ):
        return pattern
    try:
        found = await _matching_mistake(wrong.check, wrong.actual)
    except (OutOfQueries, Fault):
        if pattern is None:
            raise
        return replace(pattern, complete=False)
    if found and pattern and pattern.causes in (("filter",), ("limit",)):  # which names the rows at stake
        return replace(found, summary=f"{found.summary} {pattern.summary}")
    return found or pattern


def _has_blank_column(rows: list[Row]) -> bool:
    return any(not any(row.get(name) for row in rows) for name in (rows[0] if rows else ()))


async def _matching_mistake(check: RowCheck, actual: list[Row]) -> Explanation | None:
    """The first mistake in the reference that gives the reply's rows."""
    enough = None if check.case.ignore_duplicates else len(actual)
    async with aclosing(_mistaken(check)) as candidates:
        async for case, explanation in candidates:
            table = await check.warehouse.try_query(case.references[0], case.as_of, enough)
            if table is None or table.truncated or not await to_thread.run_sync(_same, case, table.rows, actual):
                continue
            # A reply that fails only by its order or its columns matches any mistake that changes nothing.
            if not await check.accepts(table.rows):
                return explanation
    return None


async def _mistaken(check: RowCheck) -> AsyncGenerator[tuple[Case, Explanation], None]:
    """The case with one mistake after another in its reference, and what each would mean."""
    case, warehouse = check.case, check.warehouse.warehouse
    if mistakes := await Mistakes.of(case, warehouse):
        for mistake in mistakes.found:
            summary = f"Gives the same rows as a query {mistake.wrong}."
            explanation = Explanation(causes=(mistake.cause,), summary=summary, shared=(mistake.shared,))
            yield case.model_copy(update={"reference_sql": await mistakes.sql(mistake)}), explanation
    if case.as_of and any(read.pinned for read in await warehouse.clock_reads(case.references[0])):
        for unit in UNITS:
            for direction, sign in DIRECTIONS.items():
                step = f"a {unit} {direction}"
                summary = f"Gives the same rows as a query with its period shifted {step}."
                # The comment makes it a query of its own, which counts towards the limit.
                moved = {
                    "reference_sql": f"/* {step} */ {case.references[0]}",
                    "as_of": shifted(case.as_of, unit, sign),
                }
                explanation = Explanation(causes=("filter",), summary=summary, shared=("take the wrong period",))
                yield case.model_copy(update=moved), explanation


def _same(case: Case, rows: list[Row], actual: list[Row]) -> bool:
    with suppress(Fault):  # too many rows to pair
        return (len(rows) == len(actual) or case.ignore_duplicates) and not compare(case, rows, actual)
    return False


def no_cause(wrong: WrongRows, why: str) -> Explanation:
    got, wanted = len(wrong.actual), len(wrong.expected)
    rows = f"It gives {count(got, 'row')}, where {wanted:,} {'is' if wanted == 1 else 'are'} expected."
    return Explanation(
        causes=("other",),
        summary=f"No cause was found: {why}. {'The values or their order differ.' if got == wanted else rows}",
        shared=("have no known cause",),
    )
