"""A result as a row of the `results` table, and back. Secrets are masked here, on the only way in."""

import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from operator import attrgetter
from typing import Any

from pydantic import TypeAdapter, ValidationError

from runner.core import jsonio
from runner.core.offload import LARGE_BYTES
from runner.core.outcome import Mismatch, Outcome, Result, Trace
from runner.core.secrets import Secrets

_PLAIN = (
    *("case_id", "suite", "case", "failure_class", "target", "repeat", "status", "cause", "reason", "score"),
    *("violated_rule", "rubrics_not_applied", "digest", "finished_at", "duration_ms", "waited_ms", "first_token_ms"),
    *("calls", "input_tokens", "output_tokens", "cost", "judge_tokens", "judge_cost", "replayed", "confirming"),
    *("streamed_tokens", "inter_token_ms"),
    *("stage", "lag_ms", "stall_ms", "deciding_turn", "reused"),
)
_TEXT = ("intent", "model", "mismatches", "warnings", "answer", "sql")  # what an agent or a server may have written
_FIELDS = (*_PLAIN, "turn_ms", *_TEXT)
_plain = attrgetter(*_PLAIN)

_BEFORE_SQL = ", ".join("case_name" if field == "case" else field for field in _FIELDS[:-1])
_INDEXED_STALL = """(SELECT stall_ms FROM results AS same INDEXED BY results_stall
    WHERE same.id = outcomes.id AND stall_ms IS NOT NULL)"""
# Of the `outcomes` view. Reading them never reads a trace, since the columns stored after it come from indexes.
OUTCOME_COLUMNS = f"{_BEFORE_SQL.replace('stall_ms', _INDEXED_STALL)}, indexed_sql"
COLUMNS = f"run, awaits_judge, {_BEFORE_SQL}, sql, trace"
COMPRESS_ABOVE = 512  # bytes


def encode(run_key: int, result: Result, secrets: Secrets, large: bool = False) -> list[Any]:
    """Values for COLUMNS. A `large` trace is compressed as it is written, and any other by `compress`."""
    outcome = result.outcome
    text = [
        outcome.intent,
        outcome.model,
        _json(outcome.mismatches, secrets, secrets.mask).decode() if outcome.mismatches else "[]",
        _json(outcome.warnings, secrets, secrets.mask).decode() if outcome.warnings else "[]",
        outcome.answer,
        outcome.sql,
    ]
    trace = _streamed(result.trace, secrets) if large else _json(result.trace, secrets, secrets.tag)
    turn_ms = jsonio.dumps(outcome.turn_ms).decode() if outcome.turn_ms else None
    masked = secrets.mask(text) if secrets else text
    return [run_key, int(result.awaits_judge), *_plain(outcome), turn_ms, *masked, trace]


def compress(rows: list[list[Any]]) -> None:
    for row in rows:
        if len(row[-1]) > COMPRESS_ABOVE and row[-1].startswith(b"{"):
            row[-1] = zlib.compress(row[-1], 3)


def decode_outcome(values: Sequence[Any]) -> Outcome:
    """From values for OUTCOME_COLUMNS."""
    fields = dict(zip(_FIELDS, values, strict=True))
    mismatches, warnings = fields["mismatches"], fields["warnings"]
    fields["mismatches"] = () if mismatches == "[]" else tuple(Mismatch(**each) for each in jsonio.loads(mismatches))
    fields["warnings"] = () if warnings == "[]" else tuple(jsonio.loads(warnings))
    for flag in ("replayed", "reused", "confirming"):
        fields[flag] = bool(fields[flag])
    fields["turn_ms"] = tuple(jsonio.loads(fields["turn_ms"])) if fields["turn_ms"] else ()
    return Outcome(**fields)


def decode(values: Sequence[Any]) -> Result:
    """From values for COLUMNS."""
    _, awaits_judge, *outcome, blob = values
    trace = Trace(pruned=True) if blob is None else _trace(blob if blob.startswith(b"{") else zlib.decompress(blob))
    return Result(decode_outcome(outcome), trace, bool(awaits_judge))


def _trace(document: bytes) -> Trace:
    if len(document) <= LARGE_BYTES:
        with suppress(ValidationError):  # a trace from before the limit on nesting may be too deep for this parser
            return _traces().validate_json(document)
    return _traces().validate_python(jsonio.consume(bytearray(document)))


def _streamed(trace: Trace, secrets: Secrets) -> bytes:
    deflater = zlib.compressobj(3)
    pieces = jsonio.pieces(trace, partial(_json, secrets=secrets, mask=secrets.tag))
    return b"".join([*map(deflater.compress, pieces), deflater.flush()])


def _json(value: Any, secrets: Secrets, mask: Callable[[Any], Any]) -> bytes:
    document = jsonio.dumps(value)
    return jsonio.dumps(mask(jsonio.loads(document))) if secrets.may_be_in(document) else document


@cache
def _traces() -> TypeAdapter[Trace]:
    return TypeAdapter(Trace)
