"""Builds the result for a reply, with every check applied except the judge's."""

import zlib
from dataclasses import dataclass, replace

from runner.core import jsonio
from runner.core.errors import Fault
from runner.core.offload import run_sized
from runner.core.outcome import JUDGE_MISSING, JUDGE_OFF, Cause, Mismatch, Result, Trace
from runner.core.reply import Reply
from runner.core.run import Plan
from runner.core.secrets import Secrets, has_tags, restore
from runner.core.sqltext import sql_of
from runner.core.suite import Case, Row
from runner.core.text import clip
from runner.engine.attempt import Attempt
from runner.engine.unmasking import known_texts, unless_masked
from runner.scoring.agent_sql import lacks_result
from runner.scoring.alternatives import trace_of
from runner.scoring.intent import intent_of
from runner.scoring.scorer import Reference, Scorer, Verdict
from runner.targets.normalize import normalized
from runner.targets.tables import with_rows_from

ANSWER_LIMIT = 10_000  # characters in reports; the trace keeps the whole


@dataclass(frozen=True)
class ResultBuilder:
    scorer: Scorer
    plan: Plan
    secrets: Secrets

    async def build(self, attempt: Attempt, reply: Reply, duration_ms: float, reference: Reference | None) -> Result:
        """Every reply is scored through here, and only after it has become exactly the value that will be stored."""
        recorded_status = reply.recorded_status
        stored = bool(recorded_status or reply.replayed)
        settings = self.plan.config["targets"][attempt.target]
        try:
            if stored:
                reply = await run_sized(reply, self._unmasked, reply, attempt.case, reference)
            reply, digest = await run_sized(reply, _prepared, reply, settings.get("rowsFrom"))
        except Fault as fault:
            return degraded(attempt, fault, duration_ms=round(duration_ms, 3))
        case, usage, text = attempt.case, reply.usage, reply.answer or reply.refusal
        if settings.get("runSql"):
            reply, verdict = await self.scorer.run_and_score(case, reply, duration_ms, reference)
            digest = await run_sized(reply.rows, _digest, reply)
        else:
            verdict = await self.scorer.score(case, reply, duration_ms, reference)
        if stored:
            verdict = await run_sized(reply, unless_masked, case, reply, recorded_status, verdict)
        unjudged = len(case.rubrics)
        can_judge = bool(unjudged) and not self.plan.no_judge and not self._missing_judges(case)
        awaits_judge = can_judge and not lacks_result(reply)  # a judge would blame the agent for the missing rows
        if unjudged and not awaits_judge and verdict.status == "PASS":
            verdict = self._without_judge(case, verdict)
        outcome = attempt.outcome(
            status=verdict.status,
            cause=verdict.cause,
            reason=verdict.reason,
            mismatches=verdict.mismatches,
            warnings=reply.warnings + verdict.warnings,
            rubrics_not_applied=0 if awaits_judge else unjudged,
            intent=intent_of(case, reply),
            model=reply.model,
            answer=text and clip(text, ANSWER_LIMIT),
            sql=reply.sql and clip(reply.sql, ANSWER_LIMIT),
            digest=digest,
            duration_ms=round(duration_ms, 3),
            stall_ms=reply.stall_ms or None,
            first_token_ms=reply.first_token_ms,
            input_tokens=usage and usage.input_tokens,
            output_tokens=usage and usage.output_tokens,
            cost=reply.cost,
            replayed=reply.replayed,
        )
        trace = trace_of(reply, verdict, reference)
        if attempt.warehouse:
            trace = replace(trace, schema_digest=attempt.schema_digest)
        return Result(outcome, trace, awaits_judge)

    def _unmasked(self, reply: Reply, case: Case, reference: Reference | None) -> Reply:
        reply = replace(normalized(reply), recorded_status=None)
        return restore(reply, known_texts(self.secrets, case, reference)) if has_tags(reply) else reply

    def _missing_judges(self, case: Case) -> list[str]:
        rubrics = (self.plan.rubrics[each] if isinstance(each, str) else each for each in case.rubrics)
        configured = self.plan.config["judges"]
        return [judge for rubric in rubrics for judge in rubric.judge if judge not in configured]

    def _without_judge(self, case: Case, passed: Verdict) -> Verdict:
        if not self.plan.no_judge:
            missing = self._missing_judges(case)[0]
            reason, why = JUDGE_MISSING, f'the config has no judge "{missing}"; add one, or pass --no-judge'
        elif not case.has_checks:
            reason, why = JUDGE_OFF, "only a judge can score this case, and judging is off"
        else:
            return passed
        return replace(passed, status="SKIPPED", reason=reason, mismatches=(Mismatch("rubric", why),))


def degraded(attempt: Attempt, fault: Fault, cause: Cause = "target", **metrics: float | None) -> Result:
    """The result of an attempt that has no reply to score."""
    why = (Mismatch("target" if cause == "target" else "warehouse", clip(str(fault), ANSWER_LIMIT)),)
    return Result(
        attempt.outcome(status="DEGRADED", cause=cause, reason=fault.kind, mismatches=why, **metrics), Trace()
    )


def crash(error: Exception) -> Fault:
    """Turn a bug of ours into a fault, so that it neither fails the agent nor ends the run."""
    return Fault(f"evalrunner could not handle the reply: {error!r}", "crash")


def unstorable(result: Result, error: ValueError) -> Result:
    """Keep only the metrics of a result that cannot be written as JSON, such as one with a circular reference."""
    why = (Mismatch("target", str(crash(error))),)
    stripped = replace(result.outcome, mismatches=why, warnings=(), intent=None, model=None, answer=None, sql=None)
    return Result(replace(stripped, status="DEGRADED", cause="target", reason="crash", score=None), Trace())


def _prepared(reply: Reply, rows_from: str | None) -> tuple[Reply, int]:
    reply = normalized(reply)
    if rows_from and (with_rows := with_rows_from(reply, rows_from)) is not reply:
        reply = normalized(with_rows)
    if (sql := sql_of(reply)) != reply.sql:
        reply = replace(reply, sql=sql)
    return reply, _digest(reply)


def _digest(reply: Reply) -> int:
    if reply.rows is None:
        return zlib.crc32(jsonio.dumps(reply.answer or reply.refusal))
    return rows_digest(reply.rows)


def rows_digest(rows: list[Row]) -> int:
    return sum(zlib.crc32(jsonio.dumps(row)) for row in rows)  # a sum, so that order does not count as drift
