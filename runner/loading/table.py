"""CSV or a sheet as people save it: any usual separator, a title above the header, empty rows, any letter case."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from runner.core.datafile import DataFile
from runner.core.errors import InvalidFiles
from runner.core.text import clip, suggest
from runner.loading.cells import Cell, Notation, unwrapped
from runner.loading.nodes import PlainScalar, number
from runner.loading.storage import encoding_advice, file_error, open_text

TABLES = (".csv", ".tsv", ".xlsx")
SEPARATORS = (",", ";", "\t", "|")
HEADER_WITHIN = 50  # rows
MAX_CELL = 2**24  # characters; a trace in a cell is far larger than the csv module allows
FENCE = re.compile(r"```\w*")  # around a table that was copied from a chat


class TableRecord(NamedTuple):
    line: int
    cells: dict[str, str]  # trimmed text under every column; an empty cell is ""


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def folded(heading: str) -> str:
    return re.sub(r"[\s_-]+", "", heading).casefold()


class TableFile:
    """Iterate over it for the records below the header. Whatever is wrong is raised as `InvalidFiles`.

    A heading that differs from a `required` or `optional` one only in case, spaces, _ or - takes that spelling.
    """

    def __init__(
        self,
        path: Path,
        required: Collection[str] = (),
        optional: Collection[str] = (),
        *,
        source: DataFile | None = None,
    ) -> None:
        """`source` is given where the user can name a sheet and an encoding."""
        self.path, self._source = path, source
        self._sheet: list[list[str]] | None = None
        if path.suffix.lower() == ".xlsx":
            from runner.loading.workbook import read_sheet

            self._sheet = read_sheet(path, source.sheet if source else None)
        elif source and source.sheet:
            raise self.error(1, '"sheet" is only for an .xlsx workbook', "INVALID_VALUE")
        self._spellings = {folded(name): name for name in (*optional, *required)}
        samples = {separator: self._sample(separator) for separator in SEPARATORS}
        if not samples[","]:
            raise self.error(1, "this file is empty", "MISSING_FIELD")
        headers = {separator: self._find_header(sample) for separator, sample in samples.items() if sample}
        self.separator = max(headers, key=lambda separator: self._merit(headers[separator], samples[separator]))
        self.line, self._header = headers[self.separator]
        self._headings = [self._spellings.get(folded(cell), str(cell)) for cell in self._header]
        self.columns = tuple(filter(None, self._headings))
        self._refuse_duplicates()
        self.require(required)

    def __iter__(self) -> Iterator[TableRecord]:
        width = len(self._headings)
        for line, cells in self._rows(self.separator):
            if line <= self.line or (width > 1 and cells == self._header):  # files joined end to end repeat it
                continue
            record = dict(zip(self._headings, cells + [""] * (width - len(cells)), strict=False))
            record.pop("", None)
            if sum(map(bool, record.values())) != sum(map(bool, cells)):
                advice = f'name every column, and put quotes around text that holds "{self.separator}"'
                advice = "name every column" if self._sheet else advice
                raise self.error(line, f"this row has a value under no heading; {advice}")
            yield TableRecord(line, record)

    def value(self, record: TableRecord, column: str) -> Cell:
        """A cell as what it spells: None, a boolean, a number, a date as 2025-03-31, or else its text."""
        cell = record.cells[column]
        try:
            return number(cell) if isinstance(cell, PlainScalar) else self._notation.read(cell)
        except ValueError as error:
            raise self.error(record.line, f'under "{column}", {error}', "INVALID_VALUE") from None

    def error(self, line: int, message: str, code: str = "MALFORMED_CSV") -> InvalidFiles:
        return file_error(self.path, line, code, message)

    @cached_property
    def _notation(self) -> Notation:
        texts = (cell for record in self for cell in record.cells.values() if not isinstance(cell, PlainScalar))
        return Notation.of(texts, self.separator)

    def _rows(self, separator: str, *, strict: bool = True) -> Iterator[_Row]:
        """The rows that are not empty."""
        if self._sheet is not None:
            yield from (_Row(line, cells) for line, cells in enumerate(self._sheet, 1) if any(cells))
            return
        encoding, advice = None, 'in a spreadsheet, save it as "CSV UTF-8"'
        if self._source:
            encoding, advice = self._source.encoding, f"{encoding_advice(self._source.file)}, or, {advice}"
        csv.field_size_limit(MAX_CELL)
        line = 1
        try:
            with open_text(self.path, encoding, "MALFORMED_CSV", advice) as stream:
                reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)
                for row in reader:
                    if any(cells := [unwrapped(cell) for cell in row]) and not FENCE.fullmatch("".join(cells)):
                        yield _Row(line, cells)
                    line = reader.line_num + 1
        except csv.Error as error:
            message = f"the quotes in this row do not pair up ({error}); double a quote within text"
            raise self.error(line, message) from None

    def _sample(self, separator: str) -> list[_Row]:
        return list(islice(self._rows(separator, strict=False), HEADER_WITHIN))

    def _known(self, row: _Row) -> int:
        return len(self._spellings.keys() & map(folded, row.cells))

    def _find_header(self, sample: list[_Row]) -> _Row:
        """The row with the most known headings, or else the first that is as full as the table below it."""
        if self._known(best := max(sample, key=self._known)):
            return best
        for place, row in enumerate(sample):
            if not _is_title(row, sample[place + 1 :]):
                return row
        return sample[0]

    def _merit(self, header: _Row, sample: list[_Row]) -> tuple[int, bool, int, int]:
        """How well a separator fits. The right one splits the header, and the rows below it into as many cells."""
        fitting = [row for row in sample if row.line >= header.line and len(row.cells) == len(header.cells)]
        # Lines are counted, since a wrong separator makes several rows out of one that holds a quoted line break.
        lines = sum(1 + "".join(row.cells).count("\n") for row in fitting)
        return self._known(header), len(header.cells) > 1, lines, header.filled

    def _refuse_duplicates(self) -> None:
        for name, times in Counter(map(folded, self.columns)).items():
            if times > 1:
                heading = next(column for column in self.columns if folded(column) == name)
                raise self.error(self.line, f'two columns are headed "{heading}"')

    def require(self, required: Iterable[str], advice: str = "") -> None:
        for name in required:
            if name not in self.columns:
                found = f"the headings are {clip(', '.join(self.columns))}"
                close = suggest(name, set(self.columns) - set(self._spellings.values()))
                hint = close.replace("did you mean", "is it") or advice
                raise self.error(self.line, f'no column is headed "{name}"; {found}{hint}', "MISSING_FIELD")


def _is_title(row: _Row, below: list[_Row]) -> bool:
    """A title leaves columns unnamed that a row of headings, further down, does name."""
    return any(
        other.filled > row.filled and _could_head(other, below[place + 1 :]) for place, other in enumerate(below)
    )


def _could_head(row: _Row, below: list[_Row]) -> bool:
    alike = sum(len(other.cells) == len(row.cells) for other in below)
    return alike > len(below) / 2 and not _has_figures(row) and all(other.filled <= row.filled for other in below)


def _has_figures(row: _Row) -> bool:
    """Years are left out, since they head the columns of a pivot."""
    return any(re.fullmatch(r"(?!(?:19|20)\d\d$)[-+]?[\d.,]+", cell) for cell in row.cells)
