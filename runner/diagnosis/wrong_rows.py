"""Explains wrong rows where no repair of the agent's SQL does."""

from dataclasses import dataclass

from runner.core.explanation import Explanation
from runner.core.suite import Case, Row
from runner.core.text import count
from runner.diagnosis.row_check import RowCheck


@dataclass(frozen=True, slots=True)
class WrongRows:
    case: Case  # with only the closest of its references
    expected: list[Row]  # as they were during the run
    actual: list[Row]
    check: RowCheck | None  # None unless the case has a referenceSql that still gives `expected`


async def explain_rows(wrong: WrongRows) -> Explanation | None:
    """A cause that the rows show, or None. It is never proven, since there is no repaired query to run."""
    return None


def no_cause(wrong: WrongRows, why: str) -> Explanation:
    got, wanted = len(wrong.actual), len(wrong.expected)
    rows = f"It gives {count(got, 'row')}, where {wanted:,} {'is' if wanted == 1 else 'are'} expected."
    return Explanation(
        causes=("other",),
        summary=f"No cause was found: {why}. {'The values or their order differ.' if got == wanted else rows}",
        shared=("have no known cause",),
    )
