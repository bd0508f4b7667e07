"""The executor that scores an earlier run's stored replies again."""

from dataclasses import dataclass, replace

from runner.core.conversation import asked_turns
from runner.core.outcome import CASE_SKIPPED, Mismatch, Outcome, Result, Trace
from runner.core.reply import CallStats
from runner.core.run import Run
from runner.core.suite import Case
from runner.engine.attempt import Attempt
from runner.engine.conversation import converse
from runner.engine.results import ResultBuilder
from runner.scoring.scorer import Reference
from runner.store import work
from runner.store.access import Store

_FRESH_REFERENCE_WARNING = "the reference ran at the rescore, so the data may have changed since the reply"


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
        old_case = Case.model_validate_json(body)
        asked = asked_turns(old_case, earlier)
        if not asked:  # a conversation that was pruned
            return await self._rescore(attempt, old_case, earlier)
        if not attempt.case.turns:
            return await self._rescore(attempt, *asked[0])

        async def rescore_turn(turn: Attempt) -> Result:
            if (index := turn.turn or 0) < len(asked):
                return await self._rescore(turn, *asked[index])
            return _skipped(turn, f"run {self.source.id} ended the conversation before this turn")

        return await converse(attempt, rescore_turn)

    async def _rescore(self, attempt: Attempt, old_case: Case, earlier: Result) -> Result:
        old, reply = earlier.outcome, earlier.trace.reply
        settled = old.status != "DEGRADED" and not earlier.awaits_judge
        data_changed = _data_changed(old) and _reference_key(old_case) == _reference_key(attempt.case)
        if old.cause == "target" or data_changed or (settled and self.result_builder.plan.only_degraded):
            return replace(earlier, outcome=replace(old, case_id=attempt.case_id), awaits_judge=False)
        if reply is None:
            return _skipped(attempt, f"run {self.source.id} has no reply: it was pruned or skipped")
        if _question_key(old_case) != _question_key(attempt.case):
            return _skipped(attempt, "the question has changed, so the stored reply does not answer it")
        attempt.call_stats = CallStats(calls=old.calls, waited_ms=old.waited_ms)
        reference = await self._reference(attempt, old_case, earlier.trace)
        rescored = await self.result_builder.build(attempt, reply, old.duration_ms or 0, reference)
        doubtful = reference and _ran_today(reference) and rescored.outcome.status == "FAIL"
        warnings = rescored.outcome.warnings + ((_FRESH_REFERENCE_WARNING,) if doubtful else ())
        # A judge reads "today" from this time, so it must stay that of the reply.
        return replace(rescored, outcome=replace(rescored.outcome, finished_at=old.finished_at, warnings=warnings))

    async def _reference(self, attempt: Attempt, old_case: Case, trace: Trace) -> Reference | None:
        """Reuse the stored rows if the reference is unchanged, so that the agent is not blamed for newer data."""
        case = attempt.case
        if not (case.reference_sql or case.reference_query):
            return None
        old_keys = [_reference_key(each) for each in old_case.per_reference()]
        stored = trace.rows_by_reference or (trace.reference_rows,)
        cases = case.per_reference()
        # Ties are not looked up after one reference has matched, so stored rows are valid only as a full set.
        none_removed = all(key in map(_reference_key, cases) for key in old_keys)
        references = []
        for each in cases:
            kept = (rows for key, rows in zip(old_keys, stored, strict=False) if key == _reference_key(each))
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


def _data_changed(old: Outcome) -> bool:
    """Whether the data changed while the agent answered. If so, no later rows can show whether it was right."""
    paths = {mismatch.path for mismatch in old.mismatches}
    return old.cause == "reference" and old.reason == "reply" and bool(paths & {"referenceSql", "referenceQuery"})


def _question_key(case: Case) -> object:
    return case.question, case.history, case.as_of, case.cellset_digest, case.vars


def _reference_key(case: Case) -> object:
    return case.reference_sql, case.reference_query, case.warehouse


def _skipped(attempt: Attempt, why: str) -> Result:
    return Result(attempt.outcome(status="SKIPPED", reason="no-reply", mismatches=(Mismatch("reply", why),)), Trace())
