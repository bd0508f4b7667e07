"""Cases that a suite keeps in a file of their own: CSV or JSON Lines."""

import difflib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from runner.core.errors import InvalidFiles
from runner.core.suite import Case, Tolerance
from runner.core.text import clip
from runner.loading.nodes import Bare, Findings, Mapping, Sequence
from runner.loading.shapes import Spot, field_names, unknown_field
from runner.loading.table import FENCE, Record, Table, folded
from runner.loading.yamlfile import MAX_DEPTH, TOO_DEEP, Items, read_cell

TABLES = (".csv", ".tsv")
CASE_FILES = (*TABLES, ".jsonl", ".ndjson")

_TOLERANCES = {f"tolerance.{name}": name for name in field_names(Tolerance)}
_STRUCTURED = {"history", "expectedRows", "referenceQuery", "tolerance", "columnAliases"}
_PHRASES = {"expectation", "expectedAnswerContains", "expectedInsightContains"}  # one to a line
NAME_LISTS = {
    "tags",
    "orderBy",
    "exactColumns",
    "expectedColumnOrder",
    "expectedTools",
    "forbiddenTools",
    "check",
    "rubric",
}
_TYPED = {*_TOLERANCES, "asOf", "maxSteps", "maxDuration"}
_JSON_HINTS = {  # \0 marks where the parser stopped
    r"\0```": "remove the ``` lines around it",
    r"\0(//|/\*|#)": "JSON has no comments",
    r"(,\0|\0,)\s*([]}]|$)": "remove the comma after the last item",
    r"\0['“”]": "JSON takes plain double quotes",
}
_MEANINGFUL = re.compile(
    "expect|reference|answer|result|output|truth|gold|ideal|correct|sql|query|prompt|input|intent|rows|assert|toleran",
    re.I,
)


def names_file(value: Any, endings: tuple[str, ...]) -> bool:
    return isinstance(value, str) and value.lower().endswith(endings)


def beside(name: str, spot: Spot) -> Path | None:
    """The file that a field names. Its path starts at the file in which the field stands."""
    path = Path(spot.findings.file).parent / name.replace("\\", "/")
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        return path
    spot.refuse("UNREADABLE_FILE", f"names {path}, but there is no such file")
    return None


def read_cases(path: Path, findings: Findings) -> Items:
    try:
        yield from _table_cases(path, findings) if names_file(path.name, TABLES) else _json_cases(path, findings)
    except InvalidFiles as error:
        findings.problems += error.problems


def _table_cases(path: Path, findings: Findings) -> Items:
    known = (*field_names(Case), *_TOLERANCES)
    table = Table(path, required=["question"], optional=known)
    columns = [column for column in table.columns if column in known]
    for column in table.columns:
        if column not in known and not column.startswith("#"):
            advice = "(to have a column ignored, start its heading with #)"
            if _could_matter(column, known):
                findings.error("UNKNOWN_FIELD", table.line, f"{unknown_field(column, known)} {advice}")
            else:
                message = f'the column "{clip(column, 60)}" is no field of a case, and is ignored'
                findings.warn("IGNORED_FIELD", table.line, f"{message}; start its heading with # to say so")
    for record in table:
        yield _case_of(table, record, columns, findings), record.line


def _could_matter(column: str, known: tuple[str, ...]) -> bool:
    """Whether a heading may be a misspelt field or a check by another name. Ignoring it would weaken the cases."""
    near = difflib.get_close_matches(folded(column), [folded(name) for name in known], n=1, cutoff=0.75)
    return bool(near or _MEANINGFUL.search(column))


def _case_of(table: Table, record: Record, columns: list[str], findings: Findings) -> Mapping:
    case, tolerance, line = Mapping(record.line), Mapping(record.line), record.line
    for column in columns:
        if not record.cells[column]:  # an empty cell leaves the suite's default in force
            continue
        value = _cell(table, record, column, findings)
        if column in _TOLERANCES:
            tolerance.put(_TOLERANCES[column], value, line)
            case.put("tolerance", tolerance, line)
        else:
            case.put(column, value, line)
    if "name" not in columns and "question" in case:  # unlike a row's number, its question survives sorting
        case.put("name", " ".join(case["question"].split()), line)
    return case


def _cell(table: Table, record: Record, column: str, findings: Findings) -> Any:
    text = record.cells[column]
    if column in _TYPED:
        return Bare(table.value(record, column))
    is_list = column in _PHRASES or column in NAME_LISTS
    if (column in _STRUCTURED and not names_file(text, TABLES)) or (is_list and text[0] + text[-1] == "[]"):
        try:
            return located(read_cell(text), record.line)
        except ValueError as error:
            return Spot(findings, column, record.line).refuse("MALFORMED_YAML", f"must be YAML or JSON: {error}")
    if is_list:
        items = re.split(r"[\n,;]" if column in NAME_LISTS else r"\n", text)
        return located([item.strip() for item in items if item.strip()], record.line)
    return Bare(text)


def _json_cases(path: Path, findings: Findings) -> Items:
    for line, text in _lines(path, findings):
        if text.strip() == "{" or text.lstrip().startswith("["):
            message = "this starts a JSON array or a spread-out object, but JSON Lines has one case to a line"
            findings.error("MALFORMED_JSON", line, f"{message}; `jq -c '.[]'` turns an array into that")
            return
        try:
            yield located(json.loads(text, object_pairs_hook=_unique, parse_int=Bare, parse_float=Bare), line), line
        except (ValueError, RecursionError) as error:
            message = f"each line must be one whole case as a JSON object: {json_error(error)}"
            findings.error("MALFORMED_JSON", line, message)


def json_error(error: Exception) -> str:
    """What the parser expected, and the usual cause where the text shows it."""
    if not isinstance(error, json.JSONDecodeError):
        return TOO_DEEP if isinstance(error, RecursionError) else str(error)
    around = error.doc[: error.pos].rstrip()[-1:] + "\0" + error.doc[error.pos :][:200]
    cause = next((f"; {hint}" for sign, hint in _JSON_HINTS.items() if re.search(sign, around)), "")
    return f"{error.msg} at column {error.colno}{cause}"


def _lines(path: Path, findings: Findings) -> Iterator[tuple[int, str]]:
    try:
        with path.open(encoding="utf-8-sig") as stream:
            yield from ((line, text) for line, text in enumerate(stream, 1) if not _is_filler(text))
    except OSError as error:
        findings.error("UNREADABLE_FILE", 1, f"cannot read this file: {error.strerror}")
    except UnicodeDecodeError:
        findings.error("MALFORMED_JSON", 1, "this is not UTF-8 text; save it as UTF-8")


def _is_filler(line: str) -> bool:
    return not line.strip() or FENCE.fullmatch(line.strip()) is not None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f'"{key}" is given twice')
        mapping[key] = value
    return mapping


def located(value: Any, line: int, depth: int = 0) -> Any:
    """Plain data as nodes that all stand on one line. Raise ValueError for what no YAML file could hold."""
    if not isinstance(value, dict | list):
        if isinstance(value, str):
            value.encode()  # JSON can spell half a character
        return value
    if depth >= MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if isinstance(value, dict):
        mapping = Mapping(line)
        for key, item in value.items():
            mapping.put(located(key, line), located(item, line, depth + 1), line)
        return mapping
    sequence = Sequence()
    for item in value:
        sequence.add(located(item, line, depth + 1), line)
    return sequence
