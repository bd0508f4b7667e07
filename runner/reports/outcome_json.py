"""An outcome as JSON, under the names that report.json, `show`, exports and the HTTP API share."""

from typing import Any

from runner.core.outcome import Outcome
from runner.store.aggregates import AttemptRecord


def outcome_json(outcome: Outcome | AttemptRecord, question: str) -> dict[str, Any]:
    """What was asked, what the agent replied, and the verdict."""
    return {
        "caseName": outcome.case,
        "repeat": outcome.repeat,
        "question": question,
        "status": outcome.status,
        "cause": outcome.cause,
        "reason": outcome.reason,
        "score": outcome.score,
        "violatedRule": outcome.violated_rule,
        "failureClass": outcome.failure_class,
        "mismatches": outcome.mismatches,
        "warnings": outcome.warnings,
        "actualIntent": outcome.intent,
        "actualModel": outcome.model,
        "answer": outcome.answer,
        "sql": outcome.sql,
        "reused": bool(outcome.reused),
    }


def usage_json(outcome: Outcome | AttemptRecord) -> dict[str, Any]:
    """The time, tokens and money that the agent used."""
    tokens = {"inputTokens": outcome.input_tokens, "outputTokens": outcome.output_tokens}
    return {
        "durationMs": None if outcome.duration_ms is None else round(outcome.duration_ms),
        "usage": None if outcome.input_tokens is None else tokens,
        "cost": outcome.cost,
    }
