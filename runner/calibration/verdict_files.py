"""Verdicts in a spreadsheet, as people and other tools spell them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from runner.core.text import clip
from runner.loading.table import TableFile, TableRecord

_WORDS = {
    **dict.fromkeys(("pass", "passed", "yes", "y", "true", "correct", "ok"), True),
    **dict.fromkeys(("fail", "failed", "no", "n", "false", "incorrect", "wrong"), False),
}
_NOTES = ("note", "notes")
_NO_VERDICT = ("", "-", "?", "n/a", "#n/a", "na", "nan", "null", "none", "degraded", "skipped")


@dataclass(frozen=True, slots=True)
class ParsedVerdict:
    passed: bool
    score: int | None = None


@dataclass(frozen=True, slots=True)
class VerdictPair:
    """Two verdicts on one item."""

    name: str
    person: ParsedVerdict | None
    judge: ParsedVerdict | None
    note: str | None = None  # the person's
    rationale: str | None = None  # the judge's


@dataclass(frozen=True, slots=True)
class LabelRow:
    line: int
    case: str  # NAME or SUITE/NAME
    target: str | None
    repeat: int | None
    passed: bool
    note: str | None


def verdict(word: str) -> bool | None:
    return {**_WORDS, "1": True, "0": False}.get(word.strip().casefold())


def read_pairs(path: Path, person: str, judge: str, pass_score: int | None = None) -> Iterator[VerdictPair]:
    """From the two columns so headed. With a `pass_score`, numbers are scores from 0 to 3."""
    table = TableFile(path, required=(person, judge), optional=_NOTES)
    naming = next((column for column in table.columns if column not in (person, judge, *_NOTES)), None)
    for record in table:
        name = f"{naming} {record.cells[naming]}" if naming and record.cells[naming] else f"line {record.line}"
        marks = (_mark(table, record, column, pass_score) for column in (person, judge))
        yield VerdictPair(name, next(marks), next(marks), _first(record, *_NOTES))


def read_labels(path: Path) -> Iterator[LabelRow]:
    """Rows with no verdict have not been labelled yet, and are passed over."""
    known = ("case", "caseName", "suite", "suiteName", "target", "repeat", *_NOTES)
    table = TableFile(path, required=("verdict",), optional=known)
    if not {"case", "caseName"} & set(table.columns):  # the second is how `export` heads it
        why = f'no column is headed "case"; the headings are {clip(", ".join(table.columns))}'
        raise table.error(table.line, why, "MISSING_FIELD")
    for record in table:
        if (mark := _mark(table, record, "verdict", None)) is None:
            continue
        cells, repeat = record.cells, table.value(record, "repeat") if "repeat" in record.cells else None
        if repeat is not None and not (isinstance(repeat, int | float) and 1 <= repeat < 2**31 and repeat % 1 == 0):
            raise table.error(record.line, f'"{clip(cells["repeat"])}" is not the number of a repeat', "INVALID_VALUE")
        case, suite = _first(record, "case", "caseName"), _first(record, "suite", "suiteName")
        if not case:
            raise table.error(record.line, "this row has a verdict but no case", "MISSING_FIELD")
        name, number = f"{suite}/{case}" if suite else case, int(repeat) if repeat else None
        yield LabelRow(record.line, name, _first(record, "target"), number, mark.passed, _first(record, *_NOTES))


def _mark(table: TableFile, record: TableRecord, column: str, pass_score: int | None) -> ParsedVerdict | None:
    word = record.cells[column].casefold()
    if word in _NO_VERDICT:
        return None
    if word in _WORDS:
        return ParsedVerdict(_WORDS[word])
    value = table.value(record, column)
    if isinstance(value, int | float) and value in range(4 if pass_score else 2):
        return ParsedVerdict(value >= pass_score, int(value)) if pass_score else ParsedVerdict(bool(value))
    allowed = "a score from 0 to 3" if pass_score else "1 or 0" + " (scores need --pass-score)" * (value in (2, 3))
    why = f'under "{column}", "{clip(record.cells[column])}" is no verdict; write pass or fail, or {allowed}'
    raise table.error(record.line, why, "INVALID_VALUE")


def _first(record: TableRecord, *columns: str) -> str | None:
    return next(filter(None, map(record.cells.get, columns)), None)
