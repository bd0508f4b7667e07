"""Edits one case in the file that holds it. Only the field's own characters change, so comments and layout stay."""

import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from runner.core.datafile import RecordFile
from runner.core.suite import Case
from runner.loading.coerce import field_names
from runner.loading.editing.fields import FieldEdit, edit_mapping, flow
from runner.loading.editing.spans import NodeSpan, NotEditable, json_span, yaml_span
from runner.loading.nodes import Diagnostics
from runner.loading.records import Records
from runner.loading.table import TableFile, folded

__all__ = ["CasePlace", "FieldEdit", "NotEditable", "edited"]

_BOM = "\ufeff"
_LINE_BREAK = re.compile(r"\r\n?|\n")


class CasePlace(NamedTuple):
    path: Path
    source: RecordFile | None  # None if the case is in the suite's own file
    line: int
    position: int  # among the cases of its suite, from 0


def edited(original: str, place: CasePlace, edit: FieldEdit) -> str:
    """The file's new text. Raise `NotEditable` if the field is not written where it can be changed."""
    text = original.removeprefix(_BOM)
    if place.source is None:
        new = _in_case(text, yaml_span(text).require("cases").children[place.position], edit)
    else:
        records = Records(place.path, place.source, field_names(Case), Diagnostics(""))
        new = (
            _in_table(text, records, records.table, place, edit)
            if records.table
            else _in_json(text, records, place, edit)
        )
    return original[: len(original) - len(text)] + new


def _in_case(text: str, case: NodeSpan, edit: FieldEdit, keys: dict[str, str] | None = None) -> str:
    """`keys` has the file's own name for a field."""
    keys = keys or {}
    if edit.turn is not None:
        return _in_turns(text, case.require(keys.get("turns", "turns")), edit)
    return edit_mapping(text, case, keys.get(edit.replaces, edit.replaces), keys.get(edit.field, edit.field), edit)


def _in_turns(text: str, turns: NodeSpan, edit: FieldEdit) -> str:
    if turns.kind != "list":
        raise NotEditable("its turns are written elsewhere")
    return edit_mapping(text, turns.children[edit.turn or 0], edit.replaces, edit.field, edit)


def _in_json(text: str, records: Records, place: CasePlace, edit: FieldEdit) -> str:
    first = re.search(r"^\s*([\[{])", text, re.MULTILINE)
    if first and first[1] == "[":
        case = json_span(text, first.start(1)).children[place.position]
    else:
        case = json_span(text, text.index("{", _line_start(text, place.line)))
    columns = place.source and place.source.columns
    keys = columns | records.headings_among([key.text for key, _ in case.entries]) if columns else {}
    return _in_case(text, case, edit, keys)


def _in_table(text: str, records: Records, table: TableFile, place: CasePlace, edit: FieldEdit) -> str:
    """A field that has no column gets one. The other rows need no cell for it."""
    row = _CsvRow(place.line, table.separator)
    headings = [folded(_unquoted(cell[0])) for cell in _CsvRow(table.line, table.separator).cells(text)]

    def column(field: str) -> int:
        return headings.index(folded(records.headings[field])) if field in records.headings else len(headings)

    if edit.turn is not None:
        cell = _unquoted(row.cells(text)[column("turns")][0])
        return row.put(text, column("turns"), _in_turns(cell, yaml_span(cell), edit))
    if edit.replaces != edit.field and edit.replaces in records.headings:
        text = row.put(text, column(edit.replaces), "")
    text = row.put(text, column(edit.field), flow(edit.value, as_json=True))
    if edit.field not in records.headings:
        text = _CsvRow(table.line, table.separator).put(text, len(headings), edit.field)
    return text


class _CsvRow(NamedTuple):
    line: int
    separator: str

    def cells(self, text: str) -> list[re.Match[str]]:
        pattern = re.compile(rf' *"(?:[^"]|"")*+"|[^{self.separator}\r\n]*')
        cells: list[re.Match[str]] = []
        at = _line_start(text, self.line)
        while (not cells or text[at - 1 : at] == self.separator) and (cell := pattern.match(text, at)):
            cells.append(cell)
            at = cell.end() + 1
        return cells

    def put(self, text: str, column: int, value: str) -> str:
        cells = self.cells(text)
        written = value if re.fullmatch(r"\w*", value) else '"' + value.replace('"', '""') + '"'
        if column < len(cells):
            return text[: cells[column].start()] + written + text[cells[column].end() :]
        end = cells[-1].end()
        return text[:end] + self.separator * (column + 1 - len(cells)) + written + text[end:]


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if cell.startswith('"') else cell


def _line_start(text: str, line: int) -> int:
    return next(islice(_LINE_BREAK.finditer(text), line - 2, None)).end() if line > 1 else 0
