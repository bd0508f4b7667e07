"""The records of a file as people have it: CSV, a workbook, JSON Lines or a JSON array, under headings of their own."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from runner.core.datafile import RecordFile
from runner.core.errors import InvalidFiles, Problem
from runner.core.text import clip, suggest
from runner.loading.nodes import Diagnostics, PlainScalar
from runner.loading.storage import encoding_advice, file_error, open_text
from runner.loading.table import FENCE, TABLES, TableFile, folded
from runner.loading.yamlfile import TOO_DEEP

LARGEST_DOCUMENT = 256 * 2**20  # characters in one line, or in a file that is not JSON Lines

_MOST_HEADINGS = 100  # that are remembered for messages
_IDENTIFYING = ("name", "case", "question")  # such a heading keeps its own meaning when it also feeds another field
_DOTTED_VAR = re.compile(r"vars\s*\.\s*(\S.*)", re.I)
_GAP = re.compile(r"\s*")
_JSON_HINTS = {  # \0 marks where the parser stopped
    r"\0```": "remove the ``` lines around it",
    r"\0(//|/\*|#)": "JSON has no comments",
    r"(,\0|\0,)\s*([]}]|$)": "remove the comma after the last item",
    r"\0['“”]": "JSON takes plain double quotes",
}


class Records:
    """Iterate over it for each record's line and its values by field. What stops the reading raises `InvalidFiles`.

    A heading that spells one of `fields` needs no entry in the source's `columns`. A table's values are text. JSON
    keeps its types, with numbers as `PlainScalar`, and without `columns` it keeps every key as it is written.
    """

    def __init__(self, path: Path, source: RecordFile, fields: Collection[str], diagnostics: Diagnostics) -> None:
        self._path, self._source, self._diagnostics = path, source, diagnostics
        self._columns = source.columns or {}
        self._spellings = {folded(name): name for name in fields}
        self.table: TableFile | None = None
        self.headings: dict[str, str] = {}  # of a table, by field
        self.passed_over: dict[str, int] = {}  # with `columns`: the first line of each heading or key that is not read
        if path.name.lower().endswith(TABLES):
            known = (*self._columns.values(), *fields)
            self.table = TableFile(path, optional=known, source=source)
            self._require_columns([self.table.columns], self.table.line, "heading")
            self.headings = self._choose(self.table.columns, self.table.line)
        elif self._columns:
            self._require_columns(
                (each for _, each in self._objects(Diagnostics("")) if isinstance(each, dict)), 1, "key"
            )

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        if self.table:
            for line, cells in self.table:
                yield line, {field: cells[heading] for field, heading in self.headings.items()}
            return
        for line, record in self._objects(self._diagnostics):
            if self._columns and isinstance(record, dict):
                mapped = {field: record[key] for field, key in self._choose(record, line).items()}
                yield line, dict.fromkeys(self._columns) | mapped
            else:
                yield line, record

    def unread(self) -> Iterator[tuple[int, str, Any]]:
        """The line, heading and value of each cell that feeds no field."""
        if self.table or self._columns:
            for line, record in self.table or self._objects(Diagnostics("")):
                if isinstance(record, dict):
                    read = self.headings_among(record).values()
                    yield from ((line, heading, value) for heading, value in record.items() if heading not in read)

    def headings_among(self, present: Collection[str]) -> dict[str, str]:
        mapped = {field: found for field, heading in self._columns.items() if (found := _find(heading, present))}
        own = {}
        for heading in present:
            field = self._spellings.get(folded(heading))
            if "vars" in self._spellings and (var := _DOTTED_VAR.fullmatch(heading)):
                field = f"vars.{var[1]}"
            if field and field not in self._columns and (field in _IDENTIFYING or heading not in mapped.values()):
                own[field] = heading
        return own | mapped

    def _choose(self, present: Collection[str], line: int) -> dict[str, str]:
        headings = self.headings_among(present)
        if self._columns and len(self.passed_over) < _MOST_HEADINGS:
            for heading in set(present).difference(headings.values()):
                self.passed_over.setdefault(heading, line)
        return headings

    def _require_columns(self, records: Iterable[Collection[str]], line: int, noun: str) -> None:
        """A key may be absent from some records, but not from all."""
        missing, seen = dict.fromkeys(self._columns.values()), dict[str, None]()
        for present in records:
            missing = {heading: None for heading in missing if not _find(heading, present)}
            if not missing:
                return
            if len(seen) < _MOST_HEADINGS:
                seen |= dict.fromkeys(present)
        if seen:
            found = f"the {noun}s are {clip(', '.join(seen))}"
            said = (f'"columns" names "{name}", which is not here; {found}{suggest(name, seen)}' for name in missing)
            raise InvalidFiles(Problem("MISSING_FIELD", str(self._path), line, message) for message in said)

    def _objects(self, diagnostics: Diagnostics) -> Iterator[tuple[int, Any]]:
        """A broken line is recorded and passed over, so that one reading shows them all."""
        advice = f"{encoding_advice(self._source.file)}, or save it as UTF-8"
        with open_text(self._path, self._source.encoding, "MALFORMED_JSON", advice) as stream:
            lines = enumerate(iter(lambda: stream.readline(LARGEST_DOCUMENT + 1), ""), 1)
            for place, (line, text) in enumerate(each for each in lines if not _is_filler(each[1])):
                is_array = place == 0 and text.lstrip().startswith("[")
                whole = text + stream.read(LARGEST_DOCUMENT) if is_array else text
                if len(whole) > LARGEST_DOCUMENT:
                    raise self._malformed(line, "more than 256 MiB in one piece; write one record on each line")
                if is_array:
                    yield from self._items(whole, line)
                elif text.strip() == "{":
                    message = "this starts a spread-out object; write one object on each line, or one array of them"
                    raise self._malformed(line, message)
                else:
                    try:
                        yield line, _DECODER.decode(text)
                    except (ValueError, RecursionError) as error:
                        message = f"each line must be one whole JSON object: {json_error(error)}"
                        diagnostics.error("MALFORMED_JSON", line, message)

    def _items(self, text: str, first_line: int) -> Iterator[tuple[int, Any]]:
        """The items of an array, decoded one at a time so that each has its line."""
        line, counted, at = first_line, 0, _skip(text, text.index("[") + 1)
        try:
            more = not text.startswith("]", at)
            while more:
                line, counted = line + text.count("\n", counted, at), at
                item, end = _DECODER.raw_decode(text, at)
                yield line, item
                at = _skip(text, end)
                if more := text.startswith(",", at):
                    at = _skip(text, at + 1)
            if not text.startswith("]", at):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, at)
            if not _is_filler(text[at + 1 :]):
                raise json.JSONDecodeError("Extra data", text, _skip(text, at + 1))
        except (ValueError, RecursionError) as error:
            line = first_line + error.lineno - 1 if isinstance(error, json.JSONDecodeError) else line
            raise self._malformed(line, f"this is not a JSON array of objects: {json_error(error)}") from None

    def _malformed(self, line: int, message: str) -> InvalidFiles:
        return file_error(self._path, line, "MALFORMED_JSON", message)


def json_error(error: Exception) -> str:
    """What the parser expected, and the usual cause where the text shows it."""
    if not isinstance(error, json.JSONDecodeError):
        return TOO_DEEP if isinstance(error, RecursionError) else str(error)
    around = error.doc[: error.pos].rstrip()[-1:] + "\0" + error.doc[error.pos :][:200]
    cause = next((f"; {hint}" for sign, hint in _JSON_HINTS.items() if re.search(sign, around)), "")
    return f"{error.msg} at column {error.colno}{cause}"


def _find(heading: str, present: Collection[str]) -> str | None:
    return heading if heading in present else next((each for each in present if folded(each) == folded(heading)), None)


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _is_filler(line: str) -> bool:
    return not line.strip() or FENCE.fullmatch(line.strip()) is not None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f'"{key}" is given twice')
        mapping[key] = value
    return mapping


_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_int=PlainScalar, parse_float=PlainScalar)
