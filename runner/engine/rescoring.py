"""Results that come from scoring an earlier run's replies again."""

from dataclasses import dataclass, replace

from runner.core.outcome import CASE_SKIPPED, Mismatch, Outcome, Result, Trace
from runner.core.reply import CallStats
from runner.core.run import Run
from runner.core.suite import Case
from runner.engine.attempt import Attempt
from runner.engine.results import ResultBuilder
from runner.scoring.scorer import Reference
from runner.store import work
from runner.store.access import Store

_TODAYS_ROWS = "the reference ran at the rescore, so the data may have changed since the reply"


@dataclass(frozen=True)
class RescoreExecutor:
    store: Store
    source: Run
    result_builder: ResultBuilder

    async def execute(self, attempt: Attempt) -> Result:
        key = (attempt.suite.name, attempt.case.name, attempt.target, attempt.repeat)
        earlier, body = await self.store.call(work.earlier, self.source, *key)
        if earlier is None or earlier.outcome.reason == CASE_SKIPPED:
            return _skipped(attempt, f"run {self.source.id} did not make this attempt")
        was, reply, asked = earlier.outcome, earlier.trace.reply, Case.model_validate_json(body)
        settled = was.status != "DEGRADED" and not earlier.awaits_judge
        moved = _data_moved(was) and _truth(asked) == _truth(attempt.case)
        if was.cause == "target" or moved or (settled and self.result_builder.plan.only_degraded):
            return replace(earlier, outcome=replace(was, case_id=attempt.case_id), awaits_judge=False)
        if reply is None:
            return _skipped(attempt, f"run {self.source.id} holds no reply: it was pruned or skipped")
        if _question(asked) != _question(attempt.case):
            return _skipped(attempt, "the question has changed, so the stored reply does not answer it")
        attempt.call_stats = CallStats(calls=was.calls, waited_ms=was.waited_ms)
        reference = await self._reference(attempt, asked, earlier.trace)
        marked = await self.result_builder.mark(attempt, reply, was.duration_ms or 0, reference)
        doubtful = reference and _ran_today(reference) and marked.outcome.status == "FAIL"
        warnings = marked.outcome.warnings + ((_TODAYS_ROWS,) if doubtful else ())
        # A judge reads "today" from this time, so it must stay that of the reply.
        return replace(marked, outcome=replace(marked.outcome, finished_at=was.finished_at, warnings=warnings))

    async def _reference(self, attempt: Attempt, asked: Case, trace: Trace) -> Reference | None:
        """The rows of that day where the reference is the same: today's data would blame the agent for moving on."""
        case = attempt.case
        if not (case.reference_sql or case.reference_query):
            return None
        truths = [_truth(each) for each in asked.per_reference()]
        stored = trace.rows_by_reference or (trace.reference_rows,)
        cases = case.per_reference()
        # Once one reference matched, the others' ties were never looked for. So stored rows serve only all together.
        none_removed = all(truth in map(_truth, cases) for truth in truths)
        references = []
        for each in cases:
            kept = (rows for truth, rows in zip(truths, stored, strict=False) if truth == _truth(each))
            rows = next(kept, None) if none_removed else None
            if rows is None:
                references.append(await self.result_builder.scorer.reference(each, attempt.suite.cube, None))
            else:
                references.append(Reference(rows=rows))
        reference = Reference.any_of(references)
        if reference.alternatives and _ran_today(reference) and trace.reply and trace.reply.ran_sql:
            # The reply's SQL will run on today's data, so every reference must too.
            return await self.result_builder.scorer.reference(case, attempt.suite.cube, None)
        return reference


def _ran_today(reference: Reference) -> bool:
    return any(each.source for each in reference.alternatives or (reference,))


def _data_moved(was: Outcome) -> bool:
    """While the agent answered. No rows of any later day can then say whether it was right."""
    paths = {mismatch.path for mismatch in was.mismatches}
    return was.cause == "reference" and was.reason == "reply" and bool(paths & {"referenceSql", "referenceQuery"})


def _question(case: Case) -> object:
    return case.question, case.history, case.as_of, case.cellset_digest, case.vars


def _truth(case: Case) -> object:
    return case.reference_sql, case.reference_query, case.warehouse


def _skipped(attempt: Attempt, why: str) -> Result:
    return Result(attempt.outcome(status="SKIPPED", reason="no-reply", mismatches=(Mismatch("reply", why),)), Trace())
