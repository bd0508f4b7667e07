"""One recorded attempt, whatever format it came in."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from runner.core import jsonio
from runner.core.outcome import Status
from runner.core.reply import Reply
from runner.targets.protocol import milliseconds, to_reply


@dataclass(frozen=True, slots=True, kw_only=True)
class Recording:
    target: str = ""
    suite: str = ""
    case: str = ""  # without one, it answers whichever case has its question
    question: str = ""
    repeat: int | None = None  # without one, it follows the case's earlier recordings
    fields: dict[str, Any] = field(default_factory=dict)  # the reply, in the default protocol's names
    fault: str | None = None  # why there is no reply
    context: dict[str, Any] = field(default_factory=dict)  # its history, vars and asOf, which only `convert` reads
    turns: tuple["Recording", ...] = ()  # where it holds a conversation
    follows: tuple[str, ...] | None = None  # of a trace, which is one turn: the questions that came before it


def reply_of(fields: dict[str, Any]) -> Reply:
    """Raise `Fault` if a field has the wrong shape, or if there is nothing to score."""
    reply = to_reply(fields)
    return replace(
        reply,
        failure=str(fields["failure"]) if fields.get("failure") else None,
        steps_unknown=reply.steps_unknown or bool(fields.get("stepsUnknown")),
        rows_truncated=bool(fields.get("rowsTruncated")),
        duration_ms=milliseconds("durationMs", fields.get("durationMs")),
        stall_ms=milliseconds("stallMs", fields.get("stallMs")) or 0,
        replayed=True,
        recorded_status=fields["status"] if fields.get("status") in get_args(Status) else None,
        ran_sql=bool(fields.get("ranSql")),
        sql_error=str(fields["sqlError"]) if fields.get("sqlError") else None,
    )


def decoded(value: Any) -> Any:
    """Arguments and results are often JSON within text. Any other text stays as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return jsonio.loads(value)
    return value
