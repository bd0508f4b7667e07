"""Recordings from a table, or from JSON under other names: what a benchmark calls a file of predictions."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import structlog

from runner.core.datafile import RecordFile
from runner.core.errors import EvalError, InvalidFiles
from runner.loading.coerce import unknown_field
from runner.loading.nodes import Diagnostics, untyped
from runner.loading.records import Records
from runner.loading.table import TableFile, TableRecord
from runner.targets.replay import ReplayConfig
from runner.targets.replay.recording import decoded

log = structlog.get_logger()

_WHICH = ("case", "question", "suite", "repeat")
_SAID = ("sql", "answer", "rows", "refusal", "intent", "steps", "messages")
_FIELDS = (*_WHICH, *_SAID, "target", "columns", "chart", "model", "usage", "cost", "durationMs")
_NUMBERS = ("cost", "durationMs")
_STRUCTURED = ("rows", "columns", "steps", "messages", "usage")
_QUERY = re.compile(r"\s*(```\w*\s*)?(SELECT\s.*\sFROM\s|WITH\s.*\sSELECT\s)", re.IGNORECASE | re.DOTALL)
_CELLS_SAMPLED = 1000


def predictions_in(path: Path, settings: ReplayConfig) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with its place, for messages. Raise `EvalError` if the file cannot be read."""
    for field in settings.columns or ():
        if field not in _FIELDS:
            raise EvalError(f'"columns" maps a field of a recording to a heading: {unknown_field(field, _FIELDS)}')
    source = RecordFile(file=settings.file, columns=settings.columns, sheet=settings.sheet, encoding=settings.encoding)
    # Such a file often holds the right answers too, under "SQL" or "answer". They must not be taken for the reply.
    maps_reply = not set(_SAID).isdisjoint(settings.columns or ())
    diagnostics = Diagnostics(str(path))
    records = Records(path, source, _WHICH if maps_reply else _FIELDS, diagnostics)
    if records.table:
        _check_headings(records.table, records.headings)
    if not maps_reply:
        _refuse_unread_queries(path, records)
    for line, record in records:
        if not isinstance(record, dict):
            raise EvalError(f"{path}:{line}: a recording should be a JSON object")
        try:
            yield f"{path}:{line}", {field: _value(records, line, field, value) for field, value in record.items()}
        except RecursionError:
            raise EvalError(f"{path}:{line}: this recording is nested too deeply") from None
    if diagnostics.problems:
        raise InvalidFiles(diagnostics.problems)


def _check_headings(table: TableFile, headings: dict[str, str]) -> None:
    if {"runId", "violatedRule"} <= set(table.columns):
        raise table.error(table.line, "a CSV export holds no replies; export the run as .jsonl", "MISSING_FIELD")
    for fields, what in ((("case", "question", "messages"), "which case a row answers"), (_SAID, "the reply")):
        if headings.keys().isdisjoint(fields):
            advice = f"name one, as in columns: {{{fields[0]}: HEADING}}; the headings are {', '.join(table.columns)}"
            raise table.error(table.line, f"no column holds {what}; {advice}", "MISSING_FIELD")


def _refuse_unread_queries(path: Path, records: Records) -> None:
    """If the reply were the column of right answers, every case would pass."""
    for line, heading, value in islice(records.unread(), _CELLS_SAMPLED):
        if _is_query(value):
            raise EvalError(_may_be_the_reply(f"{path}:{line}", heading))


def warn_of_unread_query(place: str, record: dict[str, Any]) -> None:
    """For JSON with no `columns`. There "sql" is the reply by definition, so the file is not refused."""
    others = (key for key, value in record.items() if key not in _FIELDS and _is_query(value))
    if "sql" in record and "reply" not in record and (key := next(others, None)):
        log.warning(_may_be_the_reply(place, key))


def _is_query(value: Any) -> bool:
    return isinstance(value, str) and _QUERY.match(value) is not None


def _may_be_the_reply(place: str, heading: str) -> str:
    advice = "name the reply's column, as in columns: {sql: HEADING}"
    return f'{place}: "{heading}" holds a query, so it may be the reply; {advice}'


def _value(records: Records, line: int, field: str, value: Any) -> Any:
    if value == "":
        return None
    if field in _STRUCTURED:
        return decoded(untyped(value))
    if field not in _NUMBERS:
        return str(value) if isinstance(value, str) else value
    heading = records.headings.get(field, field)
    return records.table.value(TableRecord(line, {heading: value}), heading) if records.table else untyped(value)
