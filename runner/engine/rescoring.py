"""The executor that scores an earlier run's stored replies again."""

from dataclasses import dataclass, replace

from runner.core.conversation import asked_turns
from runner.core.offload import run_sized
from runner.core.outcome import CASE_SKIPPED, JUDGE_OFF, NO_REPLY, Mismatch, Outcome, Result, Trace
from runner.core.reply import CallStats
from runner.core.run import Run
from runner.core.secrets import restore
from runner.core.suite import Case
from runner.engine.attempt import Attempt
from runner.engine.conversation import converse
from runner.engine.results import ResultBuilder
from runner.engine.unmasking import WITHHELD, known_texts, shows_mask
from runner.scoring.scorer import Reference
from runner.store import cases, work
from runner.store.access import Store

FILING = {"notes", "tags", "failure_class", "targets", "skip"}  # these cannot change a verdict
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
        old_case, earlier = await run_sized([body, earlier], self._unmasked, attempt.case, body, earlier)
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

    def _unmasked(self, case: Case, body: bytes, earlier: Result) -> tuple[Case, Result]:
        known = known_texts(self.result_builder.secrets, case)
        return cases.decode(body, known), replace(earlier, trace=restore(earlier.trace, known))

    def _is_unedited(self, old_case: Case, case: Case) -> bool:
        """Whether the case and its rubrics ask for what they did, so that its earlier verdict still holds."""
        then, now = self.source.plan.rubrics, self.result_builder.plan.rubrics
        same_rubrics = all(then.get(name) == now.get(name) for name in case.rubrics if isinstance(name, str))
        return same_rubrics and old_case.model_dump(exclude=FILING) == case.model_dump(exclude=FILING)

    async def _rescore(self, attempt: Attempt, old_case: Case, earlier: Result) -> Result:
        old, reply = earlier.outcome, earlier.trace.reply
        passed_over = old.reason == JUDGE_OFF and not self.source.plan.no_judge  # a turn after one that failed
        unjudged = old.rubrics_not_applied and not self.result_builder.plan.no_judge
        settled = old.status != "DEGRADED" and not (earlier.awaits_judge or passed_over or unjudged)
        unsettled = data_changed(old) and reference_key(old_case) == reference_key(attempt.case)
        keep = old.cause == "target" or (settled and self.result_builder.plan.only_degraded)
        never_answered = old.cause == "target" and reply is None
        if never_answered or unsettled or (keep and self._is_unedited(old_case, attempt.case)):
            outcome = replace(old, case_id=attempt.case_id, failure_class=attempt.case.failure_class)
            return replace(earlier, outcome=outcome, awaits_judge=False)
        if reply is None:
            return _skipped(attempt, f"run {self.source.id} has no reply: it was pruned or skipped")
        if _question_key(old_case) != _question_key(attempt.case):
            return _skipped(attempt, "the question has changed, so the stored reply does not answer it")
        attempt.call_stats = CallStats(calls=old.calls, waited_ms=old.waited_ms)
        reference = await self._reference(attempt, old_case, earlier.trace)
        reply = replace(reply, recorded_status=old.status)
        rescored = await self.result_builder.build(attempt, reply, old.duration_ms or 0, reference)
        untagged = not self.source.plan.setting_digests  # such a run's masks cannot be put back
        if untagged and (old.status, rescored.outcome.status) == ("PASS", "FAIL") and shows_mask(rescored.outcome):
            rescored = replace(rescored, outcome=replace(rescored.outcome, **WITHHELD))
        doubtful = reference and _ran_today(reference) and rescored.outcome.status == "FAIL"
        warnings = rescored.outcome.warnings + ((_FRESH_REFERENCE_WARNING,) if doubtful else ())
        # A judge reads "today" from this time, so it must stay that of the reply.
        outcome = replace(rescored.outcome, finished_at=old.finished_at, warnings=warnings, reused=old.reused)
        trace = replace(rescored.trace, schema_digest=earlier.trace.schema_digest)
        return replace(rescored, outcome=outcome, trace=trace)

    async def _reference(self, attempt: Attempt, old_case: Case, trace: Trace) -> Reference | None:
        """Reuse the stored rows if the reference is unchanged, so that the agent is not blamed for newer data."""
        case = attempt.case
        if not (case.reference_sql or case.reference_query):
            return None
        old_keys = [reference_key(each) for each in old_case.per_reference()]
        stored = trace.rows_by_reference or (trace.reference_rows,)
        variants = case.per_reference()
        # Ties are not looked up after one reference has matched, so stored rows are valid only as a full set.
        none_removed = all(key in map(reference_key, variants) for key in old_keys)
        references = []
        for each in variants:
            kept = (rows for key, rows in zip(old_keys, stored, strict=False) if key == reference_key(each))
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


def data_changed(old: Outcome) -> bool:
    """Whether the data changed while the agent answered. If so, no later rows can show whether it was right."""
    paths = {mismatch.path for mismatch in old.mismatches}
    return old.cause == "reference" and old.reason == "reply" and bool(paths & {"referenceSql", "referenceQuery"})


def _question_key(case: Case) -> object:
    return case.question, case.history, case.as_of, case.cellset_digest, case.vars


def reference_key(case: Case) -> object:
    return case.reference_sql, case.reference_query, case.warehouse


def _skipped(attempt: Attempt, why: str) -> Result:
    return Result(attempt.outcome(status="SKIPPED", reason=NO_REPLY, mismatches=(Mismatch("reply", why),)), Trace())
