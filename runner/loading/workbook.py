"""One sheet of an .xlsx workbook, as the cells of text that a table is read from."""

import re
from collections.abc import Iterator
from datetime import date, time
from pathlib import Path
from xml.etree import ElementTree as ET
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from runner.core.text import clip, suggest
from runner.loading.cells import unwrapped
from runner.loading.nodes import PlainScalar
from runner.loading.storage import file_error


def read_sheet(path: Path, sheet: str | None) -> list[list[str]]:
    """Every row from the first. A cell that the workbook holds as a number is `PlainScalar`."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if sheet is None:
                shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
                names = [name for name in shown if book.get_sheet_by_name(name).height] or names[:1]
            name = _choose(path, sheet, names)
            rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        for cell, trouble in _without_value(path, name):
            raise file_error(path, int(re.sub(r"\D", "", cell) or 1), "INVALID_VALUE", f"cell {cell} {trouble}")
    except (CalamineError, OSError, BadZipFile, KeyError, ET.ParseError) as error:
        raise file_error(path, 1, "UNREADABLE_FILE", f"cannot read this file as a workbook: {error}") from None
    return [[_as_text(cell) for cell in row] for row in rows]


def _choose(path: Path, sheet: str | None, names: list[str]) -> str:
    fitting = [name for name in names if sheet is None or name.strip().casefold() == sheet.strip().casefold()]
    if len(fitting) == 1:
        return fitting[0]
    listed = f"this workbook has the sheets {clip(', '.join(names))}"
    if sheet is None:
        raise file_error(path, 1, "MISSING_FIELD", f"{listed}; choose one, as in {{file: {path.name}, sheet: NAME}}")
    raise file_error(path, 1, "INVALID_VALUE", f'{listed}, and none named "{sheet}"{suggest(sheet, names)}')


def _without_value(path: Path, sheet: str) -> Iterator[tuple[str, str]]:
    """Errors, and formulas that were never calculated. Calamine reads both as empty, which would drop a check."""
    with ZipFile(path) as archive:
        sheets = {each.get("name"): each for each in ET.XML(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")}
        links = {each.get("Id"): each.attrib["Target"] for each in ET.XML(archive.read("xl/_rels/workbook.xml.rels"))}
        part = next(links[link] for key, link in sheets[sheet].items() if key.endswith("}id"))
        cells = ET.XML(archive.read(part[1:] if part.startswith("/") else f"xl/{part}")).iterfind(".//{*}c")
    for cell in cells:
        value, kind = cell.findtext("{*}v"), cell.get("t")
        if kind == "e":
            yield cell.get("r", ""), f"holds the error {value}; mend its formula, or empty the cell"
        elif not value and kind != "str" and cell.find("{*}f") is not None:
            yield cell.get("r", ""), "holds a formula with no result; open the workbook in a spreadsheet and save it"


def _as_text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int | float):
        return PlainScalar(int(cell) if abs(cell) < 2**53 and cell == int(cell) else cell)
    if isinstance(cell, date | time):
        return cell.isoformat()
    return unwrapped(str(cell).replace("\r\n", "\n"))
