"""One sheet of an .xlsx workbook, as the cells of text that a table is read from."""

import zlib
from collections.abc import Iterator
from datetime import date, time
from functools import reduce
from pathlib import Path
from xml.etree import ElementTree as ET
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from runner.core.text import clip, suggest
from runner.loading.cells import unwrapped
from runner.loading.nodes import PlainScalar
from runner.loading.storage import file_error

LARGEST_WORKBOOK = 128 * 2**20  # bytes, unzipped
MOST_CELLS = 5_000_000  # from A1 to a sheet's last row and column that hold a value, since all are held in memory

_SAVE_AS_CSV = 'save the sheet as "CSV UTF-8", which has no such limit'


def read_sheet(path: Path, sheet: str | None) -> list[list[str]]:
    """Every row from the first. A cell that the workbook holds as a number is `PlainScalar`."""
    try:
        with ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > LARGEST_WORKBOOK:
                message = f"this workbook is over {LARGEST_WORKBOOK >> 20} MiB when unzipped; {_SAVE_AS_CSV}"
                raise file_error(path, 1, "UNREADABLE_FILE", message)
            with CalamineWorkbook.from_path(path) as book:
                names = book.sheet_names
                if sheet is None:
                    shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
                    names = [name for name in shown if next(_filled_cells(archive, name), None)] or names[:1]
                name = _choose(path, sheet, names)
                _check_cells(path, _filled_cells(archive, name))
                rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except (CalamineError, OSError, BadZipFile, zlib.error, KeyError, ValueError, ET.ParseError) as error:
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


def _filled_cells(archive: ZipFile, sheet: str) -> Iterator[tuple[int, int, ET.Element]]:
    """Each cell that holds something, with its row and column from 1. Only one row is in memory at a time."""
    sheets = {each.get("name"): each for each in ET.XML(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")}
    links = {each.get("Id"): each.attrib["Target"] for each in ET.XML(archive.read("xl/_rels/workbook.xml.rels"))}
    part = next(links[link] for key, link in sheets[sheet].items() if key.endswith("}id"))
    line = 0
    with archive.open(part[1:] if part.startswith("/") else f"xl/{part}") as stream:
        for row in (each for _, each in ET.iterparse(stream) if each.tag.endswith("}row")):
            line, column = int(row.get("r", line + 1)), 0
            for cell in row:
                letters = cell.get("r", "").rstrip("0123456789").upper()
                column = reduce(lambda number, letter: number * 26 + ord(letter) - 64, letters, 0) or column + 1
                if len(cell):
                    yield line, column, cell
            row.clear()


def _check_cells(path: Path, cells: Iterator[tuple[int, int, ET.Element]]) -> None:
    """Calamine reads an error, or a formula that was never calculated, as empty, which would drop a check."""
    width = 0
    for line, column, cell in cells:
        value, kind, width = cell.findtext("{*}v"), cell.get("t"), max(width, column)
        if line * width > MOST_CELLS:
            trouble = f"makes the sheet span more than {MOST_CELLS:,} cells; delete what is stray, or {_SAVE_AS_CSV}"
        elif kind == "e":
            trouble = f"holds the error {value}; fix its formula, or empty the cell"
        elif not value and kind != "str" and cell.find("{*}f") is not None:
            trouble = "holds a formula with no result; open the workbook in a spreadsheet and save it"
        else:
            continue
        raise file_error(path, line, "INVALID_VALUE", f"cell {cell.get('r', column)} {trouble}")


def _as_text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int | float):
        return PlainScalar(int(cell) if abs(cell) < 2**53 and cell == int(cell) else cell)
    if isinstance(cell, date | time):
        return cell.isoformat()
    return unwrapped(str(cell).replace("\r\n", "\n"))
