"""A run's results for other programs: with their traces as JSON, which `type: replay` reads, or as CSV."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import lru_cache, partial
from typing import Any, TextIO

from pydantic.alias_generators import to_camel

from runner.core import jsonio
from runner.core.conversation import asked_turns, deciding_turn
from runner.core.outcome import Outcome, Result, Trace
from runner.core.reply import Reply
from runner.core.run import Run
from runner.core.suite import Case
from runner.core.text import printable
from runner.reports.outcome_json import outcome_json
from runner.store import cases, results
from runner.store.database import Database

SCHEMA_VERSION = 1

_key = lru_cache(to_camel)
# Where a spreadsheet may start a cell. In many countries it splits on semicolons, and then ignores our quotes.
_FORMULA = re.compile(r"""(^|[;\t\n])(?=(?:[^\S\t\n]|")*[=+\-@＝＋－＠])|^(?=[\t\n])""")
_CSV_COLUMNS = (
    *("runId", "suiteName", "caseName", "target", "repeat", "question", "status", "cause", "reason", "score"),
    *("violatedRule", "failureClass", "mismatches", "warnings", "actualIntent", "actualModel", "answer"),
    *("durationMs", "inputTokens", "outputTokens", "cost", "judgeCost", "replayed", "confirming", "sql", "reused"),
)


def write(db: Database, run: Run, format: str, stream: TextIO, **only: Any) -> None:
    """`only` may name a suite, a target and a status. Results are read one at a time."""
    case_of = lru_cache(maxsize=1)(partial(cases.get, db, run))
    if format == "csv":
        _write_csv((_summary(run, case_of(o.case_id), o) for o in results.outcomes(db, run, **only)), stream)
        return
    records = (_record(run, case_of(each.outcome.case_id), each) for each in results.results(db, run, **only))
    lines = (jsonio.dumps(record).decode() for record in records)
    stream.writelines(_as_array(lines) if format == "json" else (f"{line}\n" for line in lines))


def _as_array(lines: Iterable[str]) -> Iterator[str]:
    yield "["
    for number, line in enumerate(lines):
        yield f"{',' if number else ''}\n{line}"
    yield "\n]\n"


def _write_csv(summaries: Iterable[dict[str, Any]], stream: TextIO) -> None:
    writer = csv.writer(stream)
    writer.writerow(_CSV_COLUMNS)
    for summary in summaries:
        summary["mismatches"] = "\n".join(f"{each.path}: {each.message}" for each in summary["mismatches"])
        summary["warnings"] = "\n".join(summary["warnings"])
        writer.writerow(_cell(summary[column]) for column in _CSV_COLUMNS)


def _cell(value: Any) -> Any:
    """Text stays text: an apostrophe goes before whatever a spreadsheet would run."""
    if isinstance(value, str):
        return _FORMULA.sub(lambda found: f"{found[0]}'", printable(value.replace("\r\n", "\n")))
    return str(value).lower() if isinstance(value, bool) else value


def _summary(run: Run, case: Case, outcome: Outcome) -> dict[str, Any]:
    return {
        "runId": run.id,
        "suiteName": outcome.suite,
        "target": outcome.target,
        **outcome_json(outcome, deciding_turn(case, Result(outcome, Trace())).case.question),
        "durationMs": outcome.duration_ms,
        "inputTokens": outcome.input_tokens,
        "outputTokens": outcome.output_tokens,
        "cost": outcome.cost,
        "judgeCost": outcome.judge_cost,
        "replayed": outcome.replayed,
        "confirming": outcome.confirming,
    }


def _record(run: Run, case: Case, result: Result) -> dict[str, Any]:
    record = {"schemaVersion": SCHEMA_VERSION, **_with_trace(run, case, result)}
    if case.turns:
        record["turns"] = [_with_trace(run, *each) for each in asked_turns(case, result)]
    return record


def _with_trace(run: Run, case: Case, result: Result) -> dict[str, Any]:
    outcome, trace = result.outcome, result.trace
    return {
        **_summary(run, case, outcome),
        "history": [turn.model_dump() for turn in case.history],
        "reply": trace.reply and _reply(trace.reply, outcome),
        "referenceRows": trace.reference_rows,
        **({"rowsByReference": trace.rows_by_reference} if trace.rows_by_reference else {}),
        "judgements": [
            _camel(each) | {"evidence": [_camel(item) for item in each.evidence]} for each in trace.judgements
        ],
        "pruned": trace.pruned,
    }


def _reply(reply: Reply, outcome: Outcome) -> dict[str, Any]:
    """In the names of the `http` target's default protocol."""
    intent = "CLARIFY" if outcome.intent == "CLARIFY" else reply.actual_intent  # which the case may have inferred
    named = _camel(reply) | {"intent": intent, "usage": reply.usage and _camel(reply.usage)}
    del named["recordedStatus"]  # the record's own `status` is that
    # A replayed attempt's own time is only that of reading the file.
    return named | {"durationMs": reply.duration_ms if named.pop("replayed") else outcome.duration_ms}


def _camel(data: Any) -> dict[str, Any]:
    return {_key(field.name): getattr(data, field.name) for field in fields(data)}
