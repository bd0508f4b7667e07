"""The verdict on a reply's rows, against written rows or a live reference."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from anyio import to_thread

from runner.core.columns import headings_of, stray_names
from runner.core.errors import Fault
from runner.core.offload import offload
from runner.core.outcome import Mismatch
from runner.core.reply import Reply
from runner.core.suite import Case, Row
from runner.scoring.references import Reference, ReferenceSource
from runner.scoring.rows.comparison import RowComparison
from runner.scoring.rows.doubts import chance_matches, serial_dates, unless_misnamed, with_dates
from runner.scoring.rows.messages import explain, listed, row_count
from runner.scoring.rows.prose import Prose, against_prose
from runner.scoring.rows.rules import RowRules, matches_by_values, matching_headings, may_sort, uses_sql
from runner.scoring.rows.ties import Ties
from runner.scoring.verdict import PASSED, Verdict, degraded, judged, skipped

MOST_CELLS_INLINE = 200  # about a millisecond; more go to a thread

_EMPTY = "the reference gave no rows, so only a reply with no rows passes"
_TIED = "the reference is ambiguous: the reply chose otherwise among rows that tie, which is accepted"
_CHANGED = "the reference's result changed while the case ran"


def compare(case: Case, expected: Sequence[Row], actual: Sequence[Row]) -> list[Mismatch]:
    """How two whole results differ. Raises Fault if that cannot be told."""
    verdict = _extra_columns(case, expected, actual) + _compare(case, expected, actual)
    if verdict.status == "DEGRADED":
        raise Fault(verdict.mismatches[0].message)
    return list(verdict.mismatches)


async def against_rows(case: Case, expected: Sequence[Row], reply: Reply) -> Verdict:
    return _extra_columns(case, expected, reply.rows) + await _against_values(case, expected, reply)


def _extra_columns(case: Case, expected: Sequence[Row], actual: Sequence[Row] | None) -> Verdict:
    """Every expected column needs one of its own, so a count finds extra ones whatever the names and values are."""
    if case.extra_columns == "ignore" or not (expected and actual):
        return PASSED
    return too_wide(len(headings_of(expected)), headings_of(actual))


def too_wide(width: int, headings: list[str]) -> Verdict:
    if len(headings) <= width:
        return PASSED
    return judged([Mismatch("columns", f"expected {width} column(s), got {len(headings)}: {listed(headings)}")])


async def _against_values(case: Case, expected: Sequence[Row], reply: Reply) -> Verdict:
    actual = reply.rows
    if actual is None and case.rows_in_answer:
        return await to_thread.run_sync(against_prose, case, expected, reply.answer, abandon_on_cancel=True)
    if actual is None:
        return judged([Mismatch("rows", f"expected {len(expected)} row(s), but the reply has no rows")])
    if reply.rows_truncated:
        return _truncated(case, expected, actual)
    if _cells(expected) + _cells(actual) > MOST_CELLS_INLINE:
        return await offload(_compare, case, expected, actual)
    if may_sort(case) and not _identical(case, expected, actual):  # parsing the reference is slow
        return await to_thread.run_sync(_compare, case, expected, actual, abandon_on_cancel=True)
    return _compare(case, expected, actual)


async def against_reference(case: Case, reference: Reference | None, reply: Reply) -> Verdict:
    if reference is None or reference.rows is None:
        return _without_rows(case, reference)
    verdict = await _against_live_rows(case, reference.rows, reply)
    if verdict.status == "FAIL" and reference.source and (reply.rows is not None or case.rows_in_answer):
        try:
            verdict = await _second_look(case, reference.rows, reference.source, reply) or verdict
        except Fault as fault:
            verdict = degraded(_path(case), fault)
    return _extra_columns(case, reference.rows, reply.rows) + verdict


async def _second_look(case: Case, rows: list[Row], source: ReferenceSource, reply: Reply) -> Verdict | None:
    """Before the agent is blamed: the data may have moved, or the reply may have broken a tie another way."""
    latest = await source.again()
    if latest.rows is None:
        return _without_rows(case, latest)
    ties = await source.ties()
    if latest.rows == rows:
        return await _among_ties(case, rows, ties, reply)
    verdict = await _accepted(case, latest.rows, ties, reply)
    if await _accepted(case, latest.rows, ties, Reply(rows=rows)):  # it moved only as far as the case allows
        return verdict
    if verdict:
        return Verdict(warnings=(f"{_CHANGED}; the reply matches the new one",)) + verdict
    return degraded(_path(case), Fault(f"{_CHANGED}, and the reply matches neither; asOf pins relative dates"))


async def _accepted(case: Case, rows: list[Row], ties: Ties | None, reply: Reply) -> Verdict | None:
    verdict = await _against_live_rows(case, rows, reply)
    return verdict if verdict.status == "PASS" else await _among_ties(case, rows, ties, reply)


async def _among_ties(case: Case, rows: list[Row], ties: Ties | None, reply: Reply) -> Verdict | None:
    if ties is None:
        return None
    closest = await to_thread.run_sync(_closest, case, rows, ties, reply)
    if not closest or (verdict := await _against_values(case, closest, reply)).status != "PASS":
        return None
    return Verdict(warnings=(_TIED,), reference_rows=closest) + verdict


def _closest(case: Case, rows: list[Row], ties: Ties, reply: Reply) -> list[Row] | None:
    if reply.rows is not None:
        return ties.closest(case, rows, reply.rows)
    prose = Prose(case, reply.answer or "")
    return ties.accepted(len(rows), lambda row: not prose.unstated(row))


async def _against_live_rows(case: Case, rows: list[Row], reply: Reply) -> Verdict:
    return Verdict(warnings=_doubts(case, rows), reference_rows=rows) + await _against_values(case, rows, reply)


def _doubts(case: Case, rows: list[Row]) -> tuple[str, ...]:
    """What is wrong with a case that shows only once its reference has run."""
    return tuple(map(str, stray_names(case, rows))) if rows else (_EMPTY,)


def _compare(case: Case, expected: Sequence[Row], actual: Sequence[Row]) -> Verdict:
    if _identical(case, expected, actual):
        return PASSED
    verdict = _compare_as_written(case, expected, actual)
    if verdict.status == "DEGRADED":
        return verdict
    return unless_misnamed(case, expected, verdict, lambda corrected: _compare_as_written(corrected, expected, actual))


def _compare_as_written(case: Case, expected: Sequence[Row], actual: Sequence[Row]) -> Verdict:
    comparison = RowComparison(RowRules.of(case, expected), expected, actual)
    try:
        diff = comparison.diff()
    except Fault as fault:
        miscounted = len(expected) != len(actual) and not case.ignore_duplicates
        return judged([row_count(len(expected), len(actual))]) if miscounted else degraded("rows", fault)
    if diff.same:
        return Verdict(warnings=chance) if (chance := tuple(chance_matches(comparison, diff))) else PASSED
    if case.expected_rows and (serials := serial_dates(comparison, diff)):
        return with_dates(expected, serials, lambda dated: _compare_as_written(case, dated, actual))
    return judged(explain(comparison, diff))


def _identical(case: Case, expected: Sequence[Row], actual: Sequence[Row]) -> bool:
    """The usual right answer, found without reading a cell: the same rows in the same order, perhaps renamed."""
    if _equal(expected, actual):
        return True
    if len(expected) != len(actual) or not matches_by_values(case):
        return False
    names = _expected_names(case, headings_of(expected), headings_of(actual))
    return bool(names) and _equal(expected, [{names[heading]: row[heading] for heading in row} for row in actual])


def _expected_names(case: Case, names: list[str], headings: list[str]) -> dict[str, str]:
    """The name for each heading: the one that it matches, or else the next one left. Empty unless one to one."""
    found = {name: matching_headings(name, headings, case.column_aliases or {}) for name in names}
    if len(names) != len(headings) or any(len(matches) > 1 for matches in found.values()):
        return {}
    unclaimed = (heading for heading in headings if heading not in chain.from_iterable(found.values()))
    chosen = {matches[0] if matches else next(unclaimed): name for name, matches in found.items()}
    return chosen if len(chosen) == len(names) else {}


def _equal(expected: Sequence[Row], actual: Sequence[Row]) -> bool:
    return list(expected) == list(actual) and all(map(_same_types, expected, actual))


def _same_types(one: Any, other: Any) -> bool:
    """Python's own equality takes True for 1, at any depth."""
    if isinstance(one, dict):
        return all(_same_types(value, other[name]) for name, value in one.items())
    return all(map(_same_types, one, other)) if isinstance(one, list) else type(one) is type(other)


def _truncated(case: Case, expected: Sequence[Row], actual: Sequence[Row]) -> Verdict:
    if len(actual) > len(expected) and not case.ignore_duplicates:
        return judged([Mismatch("rows", f"expected {len(expected)} row(s), got at least {len(actual)}")])
    message = f"the reply has only the first {len(actual)} row(s) of its result, which cannot be compared as the whole"
    return degraded("rows", Fault(message), "target")


def _without_rows(case: Case, reference: Reference | None) -> Verdict:
    if reference and reference.fault:
        fault = reference.fault
        return degraded(_path(case), Fault(f"reference query failed to execute: {fault}", fault.kind))
    if uses_sql(case):
        return degraded(_path(case), Fault("the reference was not run"))
    return skipped(_path(case), "this target cannot run a referenceQuery; a Saiku or an Omni target can")


def _path(case: Case) -> str:
    return "referenceSql" if uses_sql(case) else "referenceQuery"


def _cells(rows: Sequence[Row]) -> int:
    return len(rows) * max(len(rows[0]), 1) if rows else 0
