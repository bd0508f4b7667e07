"""Cases that a suite keeps in a file of their own: CSV, a workbook, JSON Lines or a JSON array."""

import difflib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from runner.core.columns import near_miss
from runner.core.datafile import RecordFile
from runner.core.errors import InvalidFiles
from runner.core.suite import Case, Tolerance, Trait, fields_with
from runner.core.text import clip
from runner.loading.coerce import Location, build, field_names, unknown_field
from runner.loading.nodes import Diagnostics, MappingNode, PlainScalar, SequenceNode
from runner.loading.records import Records, json_error
from runner.loading.table import TABLES, TableFile, TableRecord, folded
from runner.loading.yamlfile import MAX_DEPTH, TOO_DEEP, Items, read_cell

CASE_FILES = (*TABLES, ".jsonl", ".ndjson", ".json")

_TOLERANCES = tuple(f"tolerance.{name}" for name in field_names(Tolerance))
_FIELDS = (*field_names(Case), *_TOLERANCES)
NOT_SKIPPED = ("false", "no", "n", "off", "0")  # what a column of ticks holds for the cases to run
_STRUCTURED = fields_with(Trait.STRUCTURED)
_PHRASES = fields_with(Trait.PHRASES)
_PATTERNS = fields_with(Trait.PATTERNS)
NAME_LISTS = fields_with(Trait.NAMES)
_TYPED = {*_TOLERANCES, *fields_with(Trait.TYPED)}
_MEANINGFUL = re.compile(
    "expect|reference|answer|result|output|truth|gold|ideal|correct|sql|query|prompt|input|intent|rows|assert|toleran"
    "|forbid|must|check",
    re.I,
)


def names_file(value: Any, endings: tuple[str, ...]) -> bool:
    return isinstance(value, str) and value.lower().endswith(endings)


def beside(name: str, location: Location) -> Path | None:
    """The file that a field names. Its path starts at the file in which the field stands."""
    path = Path(location.diagnostics.file).parent / name.replace("\\", "/")
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        return path
    location.refuse("UNREADABLE_FILE", f"names {path}, but there is no such file")
    return None


def case_file(given: Any, location: Location) -> RecordFile | None:
    """What `cases` says of its file, as a path or as a mapping."""
    if not isinstance(given, MappingNode):
        return RecordFile(file=str(given))
    source = build(RecordFile, given, location.diagnostics)
    if source is None:
        return None
    before = len(location.diagnostics.problems)
    if not names_file(source.file, CASE_FILES):
        location.refuse("INVALID_VALUE", f"must name a file that ends in one of {', '.join(CASE_FILES)}")
    for field in source.columns or ():
        if field not in _FIELDS and not re.fullmatch(r"vars\..+", field):
            message = f'"columns" maps a field of a case to a heading: {unknown_field(field, _FIELDS)}'
            location.diagnostics.error("UNKNOWN_FIELD", given["columns"].line_of(field), message)
    return source if len(location.diagnostics.problems) == before else None


def read_cases(path: Path, source: RecordFile, diagnostics: Diagnostics) -> Items:
    try:
        records = Records(path, source, _FIELDS, diagnostics)
        if table := records.table:
            _check_headings(table, records.headings, source, diagnostics)
        for line, record in records:
            try:
                case = _from_cells(records, table, line, record, diagnostics) if table else located(record, line)
            except ValueError as error:
                diagnostics.error("MALFORMED_JSON", line, f"this case cannot be read: {error}")
                continue
            if isinstance(case, MappingNode):
                _nest(case)
                if not table and isinstance(sql := case.get("referenceSql"), str) and sql.startswith("["):
                    case["referenceSql"] = _cell("referenceSql", sql, line, diagnostics)  # as a table was exported
                if str(case.get("skip")).lower() in NOT_SKIPPED:
                    case["skip"] = None
                if (table or source.columns) and "name" not in record and isinstance(case.get("question"), str):
                    # Unlike a row's number, its question survives sorting.
                    case.put("name", " ".join(case["question"].split()), line)
            yield case, line
        _warn_of_misspellings(records, source, diagnostics)
    except InvalidFiles as error:
        diagnostics.problems += error.problems


def _check_headings(table: TableFile, headings: dict[str, str], source: RecordFile, diagnostics: Diagnostics) -> None:
    if "question" not in headings and "turns" not in headings:
        table.require(["question"], f"; name it, as in {{file: {source.file}, columns: {{question: HEADING}}}}")
    for column in () if source.columns else table.columns:
        if column not in headings.values() and not column.startswith("#"):
            advice = '(to have a column ignored, start its heading with #; "columns" maps headings to fields)'
            if _could_matter(column, _FIELDS):
                diagnostics.error("UNKNOWN_FIELD", table.line, f"{unknown_field(column, _FIELDS)} {advice}")
            else:
                message = f'the column "{clip(column, 60)}" is no field of a case, and is ignored'
                diagnostics.warn("IGNORED_FIELD", table.line, f"{message}; start its heading with # to say so")


def _warn_of_misspellings(records: Records, source: RecordFile, diagnostics: Diagnostics) -> None:
    """A published file has many headings of its own, so only one that is very like an unused field is doubted."""
    unused = [field for field in _FIELDS if field not in ("question", *(source.columns or ()), *records.headings)]
    for heading, line in records.passed_over.items():
        if not heading.startswith("#") and (field := near_miss(heading, unused, 0.85)):
            message = f'"{clip(heading, 60)}" is ignored; if it holds "{field}", say so under "columns"'
            diagnostics.warn("IGNORED_FIELD", line, message)


def _could_matter(column: str, known: tuple[str, ...]) -> bool:
    """Whether a heading may be a misspelt field or a check by another name. Ignoring it would weaken the cases."""
    near = difflib.get_close_matches(folded(column), [folded(name) for name in known], n=1, cutoff=0.75)
    return bool(near or _MEANINGFUL.search(column))


def _from_cells(
    records: Records, table: TableFile, line: int, cells: dict[str, str], diagnostics: Diagnostics
) -> MappingNode:
    case = MappingNode(line)
    for field, text in cells.items():
        heading = records.headings[field]
        if text and field in _TYPED:
            case.put(field, PlainScalar(table.value(TableRecord(line, {heading: text}), heading)), line)
        elif text:  # an empty cell leaves the suite's default in force
            case.put(field, _cell(field, text, line, diagnostics), line)
    return case


def _nest(case: MappingNode) -> None:
    """Move `vars.NAME` and `tolerance.absolute` into their mappings."""
    for dotted in [key for key in case if key.startswith("vars.") or key in _TOLERANCES]:
        field, _, key = dotted.partition(".")
        if (value := case.pop(dotted)) is None:
            continue
        if case.get(field) is None:
            case.put(field, MappingNode(case.line), case.line)
        if isinstance(case[field], MappingNode):  # anything else is refused when the case is checked
            case[field].put(key, value, case.line)


def _cell(column: str, text: str, line: int, diagnostics: Diagnostics) -> Any:
    if column.startswith("vars."):
        return str(text)
    if column == "referenceSql" and text.startswith("["):  # not YAML, which would cut a query at its commas
        try:
            return located(json.loads(text), line)
        except (ValueError, RecursionError) as error:
            message = f"must be one query, or a JSON array of them: {json_error(error)}"
            return Location(diagnostics, column, line).refuse("MALFORMED_JSON", message)
    if column in _PATTERNS:
        return located(_patterns(text), line)
    is_list = column in _PHRASES or column in NAME_LISTS
    is_yaml = (is_list and text[0] + text[-1] == "[]") or (column in NAME_LISTS and text.startswith(("{", "- ")))
    if is_yaml or (column in _STRUCTURED and not names_file(text, TABLES)):
        try:
            return located(read_cell(text), line)
        except ValueError as error:
            return Location(diagnostics, column, line).refuse("MALFORMED_YAML", f"must be YAML or JSON: {error}")
    if is_list:
        items = re.split(r"[\n,;]" if column in NAME_LISTS else r"\n", text)
        return located([item.strip() for item in items if item.strip()], line)
    return PlainScalar(text)


def _patterns(text: str) -> list[str]:
    """One on each line, or a JSON array of texts. `[0-9]` is a pattern, though YAML would read it as a list."""
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(text), list) and all(isinstance(item, str) for item in items):
            return items
    return [item.strip() for item in text.split("\n") if item.strip()]


def located(value: Any, line: int, depth: int = 0) -> Any:
    """Plain data as nodes that all stand on one line. Raise ValueError for what no YAML file could hold."""
    if not isinstance(value, dict | list):
        if isinstance(value, str):
            value.encode()  # JSON can spell half a character
        return value
    if depth >= MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if isinstance(value, dict):
        mapping = MappingNode(line)
        for key, item in value.items():
            mapping.put(located(key, line), located(item, line, depth + 1), line)
        return mapping
    sequence = SequenceNode()
    for item in value:
        sequence.add(located(item, line, depth + 1), line)
    return sequence
