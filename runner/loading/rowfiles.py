"""A case's expected rows from CSV or a sheet, with a warning for what a spreadsheet adds that is likely no data."""

import re
from collections.abc import Iterator
from typing import Any

from runner.core.datafile import DataFile
from runner.core.errors import InvalidFiles
from runner.core.suite import Row
from runner.core.text import clip
from runner.loading.casefiles import beside, names_file
from runner.loading.coerce import BAD, Location, build
from runner.loading.nodes import MappingNode
from runner.loading.table import TABLES, TableFile

_FILE_ENDING = re.compile(r"\.[a-z]\w{1,7}$", re.I)
_TOTAL = re.compile(r"(grand )?(totals?|sum)\b", re.I)
_DATE_COLUMN = re.compile(
    r"""(?i: (?:\b|_) (?:date|day|dt|datum) (?:\b|_) | [\s_](?:at|on)$
           | ^(?:opened|closed|created|updated|started|ended|joined|hired|born|due|since|until|month|week|timestamp)$ )
        | [a-z](?:Date|Day|At|On)\b""",
    re.VERBOSE,
)
_SERIAL_DATES = range(32_874, 54_789)  # 1990 to 2049, in the days since 1900 that a spreadsheet counts


def names_rows(given: Any) -> bool:
    """Whether `expectedRows` names a file of any type, as a path or as a mapping."""
    name = given.get("file") if isinstance(given, MappingNode) else given
    return isinstance(name, str) and bool(_FILE_ENDING.search(name))


def read_rows(given: Any, location: Location) -> Any:
    """The rows, or BAD."""
    diagnostics = location.diagnostics
    source = build(DataFile, given, diagnostics) if isinstance(given, MappingNode) else DataFile(file=str(given))
    if source and not names_file(source.file, TABLES):
        advice = f"save it as one of {', '.join(TABLES)}, or list the rows here"
        return location.refuse("TYPE_MISMATCH", f"names {clip(source.file)}, a type of file that is not read; {advice}")
    if source is None or (path := beside(source.file, location)) is None:
        return BAD
    try:
        table = TableFile(path, source=source)
        rows = {record.line: {name: table.value(record, name) for name in table.columns} for record in table}
    except InvalidFiles as error:
        diagnostics.problems += error.problems
        return BAD
    for line, message in _doubts(table, rows):
        diagnostics.about(path).warn("DOUBTFUL_VALUE", line, message)
    return tuple(rows.values())


def _doubts(table: TableFile, rows: dict[int, Row]) -> Iterator[tuple[int, str]]:
    if not rows:
        yield table.line, "there is nothing below this header, so only a reply with no rows would pass"
        return
    last = max(rows)
    if len(rows) > 1 and _TOTAL.match(str(rows[last][table.columns[0]])):
        yield last, "this looks like a row of totals; remove it unless the agent should return it too"
    for column in table.columns:
        numbers = {line: row[column] for line, row in rows.items() if type(row[column]) in (int, float)}
        texts = {line: row[column] for line, row in rows.items() if _is_words(row[column])}
        if 0 < len(texts) < len(numbers):
            line = min(texts)
            yield line, f'"{clip(texts[line], 60)}" is expected as text, though "{column}" otherwise holds numbers'
        if numbers and _DATE_COLUMN.search(column) and all(int(day) in _SERIAL_DATES for day in numbers.values()):
            yield min(numbers), f'"{column}" seems to hold dates as serial numbers; format them as 2025-03-31'


def _is_words(value: Any) -> bool:
    """Text that is no amount, such as n/a, or the $ in a row of units."""
    return isinstance(value, str) and (any(map(str.isalpha, value)) or not any(map(str.isdigit, value)))
