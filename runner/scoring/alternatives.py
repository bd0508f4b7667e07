"""A case with several references. A reply that matches any one passes, and a failure is told against the closest."""

from collections.abc import Sequence
from dataclasses import replace

from anyio import to_thread

from runner.core.errors import Fault
from runner.core.outcome import Mismatch, Trace
from runner.core.reply import Reply
from runner.core.suite import Case, Row
from runner.scoring.references import Reference
from runner.scoring.rows.check import against_reference
from runner.scoring.rows.comparison import RowComparison
from runner.scoring.rows.rules import RowRules
from runner.scoring.verdict import Verdict


async def against_any_reference(case: Case, reference: Reference | None, reply: Reply) -> Verdict:
    if reference is None or not reference.alternatives:
        return await against_reference(case, reference, reply)
    cases, references = case.per_reference(), reference.alternatives
    verdicts = await _verdicts(cases, references, reply)
    statuses = [verdict.status for verdict in verdicts]
    if "PASS" in statuses:
        index = statuses.index("PASS")
        verdict = verdicts[index] + Verdict(warnings=_failures(references))
    elif "DEGRADED" in statuses:  # the reply may be the answer that could not be checked
        undecided = [index for index, status in enumerate(statuses) if status == "DEGRADED"]
        # A reference whose data moved comes before one that never ran, since no rescore can settle it.
        index = min(undecided, key=lambda index: references[index].rows is None)
        verdict = _noted(verdicts[index], f"this is reference {index + 1} of {len(cases)}; no other one matches")
    else:
        index = await to_thread.run_sync(_closest, cases, verdicts, reply.rows or [], abandon_on_cancel=True)
        verdict = _noted(verdicts[index], f"none of the {len(cases)} references matches; number {index + 1} is closest")
    return replace(verdict, reference_index=index, rows_by_reference=tuple(each.reference_rows for each in verdicts))


def trace_of(reply: Reply, verdict: Verdict, reference: Reference | None) -> Trace:
    """Keep every reference's rows for a rescore, even where the verdict came before any rows were compared."""
    if reference is None or not reference.alternatives:
        return Trace(reply, verdict.reference_rows)
    rows, index = verdict.rows_by_reference, verdict.reference_index
    if not rows:
        rows = tuple(each.rows for each in reference.alternatives)
        index = rows.index(reference.rows)
    return Trace(reply, rows[index], reference_index=index, rows_by_reference=rows)


async def _verdicts(cases: Sequence[Case], references: Sequence[Reference], reply: Reply) -> list[Verdict]:
    """A second look costs queries, so none is taken once the reply has matched a reference."""
    pairs = list(zip(cases, references, strict=True))
    verdicts = [await against_reference(case, replace(reference, source=None), reply) for case, reference in pairs]
    for index, (case, reference) in enumerate(pairs):
        if reference.source and all(verdict.status != "PASS" for verdict in verdicts):
            verdicts[index] = await against_reference(case, reference, reply)
    return verdicts


def _failures(references: Sequence[Reference]) -> tuple[str, ...]:
    return tuple(f"reference {n} failed to execute: {each.fault}" for n, each in enumerate(references, 1) if each.fault)


def _noted(verdict: Verdict, note: str) -> Verdict:
    return replace(verdict, mismatches=(*verdict.mismatches, Mismatch("hint", note)))


def _closest(cases: Sequence[Case], verdicts: Sequence[Verdict], actual: Sequence[Row]) -> int:
    return max(range(len(cases)), key=lambda n: _likeness(cases[n], verdicts[n].reference_rows or [], actual))


def _likeness(case: Case, expected: Sequence[Row], actual: Sequence[Row]) -> tuple[float, int]:
    """The share of cells that agree when rows may come in any order, and then how near the two shapes are."""
    nearness = -abs(len(expected) - len(actual))
    if not (expected and actual):
        return 0, nearness
    width = len(expected[0])
    nearness -= abs(width - len(actual[0]))
    try:
        diff = RowComparison(replace(RowRules.of(case, expected), ordered=False), expected, actual).diff()
    except Fault:  # too many rows to pair
        return 0, nearness
    agreeing = sum(width - len(pair.wrong) for pair in diff.pairs if None not in (pair.expected, pair.actual))
    return agreeing / (len(diff.pairs) * max(width, len(actual[0]), 1)), nearness
