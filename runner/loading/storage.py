"""Opening a file of data: as text in its stated encoding, or as a sheet of a workbook."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time
from pathlib import Path
from typing import TextIO

from runner.core.errors import InvalidFiles, Problem
from runner.core.text import clip, suggest
from runner.loading.cells import unwrapped
from runner.loading.nodes import Bare

WORKBOOKS = (".xlsx",)


def file_error(path: Path, line: int, code: str, message: str) -> InvalidFiles:
    return InvalidFiles([Problem(code, str(path), line, message)])


def encoding_advice(file: str) -> str:
    return f"name its encoding, as in {{file: {file}, encoding: cp1252}}"


@contextmanager
def open_text(path: Path, encoding: str | None, code: str, advice: str) -> Iterator[TextIO]:
    """Raise `InvalidFiles` if it cannot be read, with `code` and `advice` if it is not in that encoding."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    codec = codecs.lookup(encoding or "utf-8").name
    try:
        with opener(path, "rt", encoding="utf-8-sig" if codec == "utf-8" else codec) as stream:
            yield stream
    except UnicodeError:
        raise file_error(path, 1, code, f"this is not {encoding or 'UTF-8'} text; {advice}") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise file_error(path, 1, "UNREADABLE_FILE", f"cannot read this file: {reason}") from None


def read_sheet(path: Path, sheet: str | None) -> list[list[str]]:
    """Every row from the first, as text. A cell that the workbook holds as a number is `Bare`."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if sheet is None:
                shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
                names = [name for name in shown if book.get_sheet_by_name(name).height] or names[:1]
            rows = book.get_sheet_by_name(_choose(path, sheet, names)).to_python(skip_empty_area=False)
    except (CalamineError, OSError) as error:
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


def _as_text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int | float):
        return Bare(int(cell) if abs(cell) < 2**53 and cell == int(cell) else cell)
    if isinstance(cell, date | time):
        return cell.isoformat()
    return unwrapped(str(cell).replace("\r\n", "\n"))
