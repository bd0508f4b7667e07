"""Whatever an agent or a tool wrote, as text, a table or named parts, within a budget of characters."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

from runner.core import jsonio
from runner.core.transcript import as_text, shorten

MOST_COLUMNS = 40
WIDEST_CELL = 200
_CELL_MARKUP = 8  # characters that a cell's HTML counts against the limit
_MOST_FIELDS = 30
_SQL = re.compile(r"\s*(select\s.*\b(from|on)\b|with\s.*\bas\s*\()", re.IGNORECASE | re.DOTALL)
_SQL_WORD = re.compile(
    r"'[^']*'|\"[^\"]*\"|\b(select|from|where|(?:group|order|partition) by|having|limit|(?:left |inner )?join|on|as|and"
    r"|or|not|in|between|like|with|union|case|when|then|else|end|distinct|over|desc|asc)\b",
    re.IGNORECASE,
)


class TextSpan(NamedTuple):
    text: str
    role: Literal["", "quoted", "keyword", "changed"] = ""


class TextView(NamedTuple):
    spans: list[TextSpan]
    kind: Literal["prose", "code"]


class CellView(NamedTuple):
    text: str
    numeric: bool = False
    mark: Literal["", "wrong", "wanted", "quoted", "changed"] = ""


class TableView(NamedTuple):
    columns: list[str]
    rows: list[list[CellView]]
    more_rows: int
    kind: Literal["table"] = "table"


class FieldsView(NamedTuple):
    parts: "list[tuple[str, ValueView]]"
    kind: Literal["fields"] = "fields"


ValueView = TextView | TableView | FieldsView


def show(value: Any, limit: int, quotes: Sequence[str] = (), depth: int = 2) -> ValueView:
    """`quotes` are what a judge cited, and are marked where they stand word for word."""
    value = _parsed(value)
    if isinstance(value, list | tuple) and (table := _table(value, limit, quotes)):
        return table
    if isinstance(value, dict) and depth and 0 < len(value) <= _MOST_FIELDS:
        return _fields(value, limit, quotes, depth)
    text = shorten(as_text(value), limit)
    is_sql = isinstance(value, str) and bool(_SQL.match(text[:2000]))
    is_code = is_sql or isinstance(value, dict | list | tuple)
    return TextView(list(_spans(text.strip("\n"), quotes, is_sql)), "code" if is_code else "prose")


def show_sql(sql: str, limit: int) -> TextView:
    """For text that is known to be SQL, whatever it looks like."""
    return TextView(list(_keywords(shorten(sql, limit).strip("\n"))), "code")


def cell(value: Any, limit: int = WIDEST_CELL) -> CellView:
    return CellView(shorten(as_text(value), limit), isinstance(value, int | float) and not isinstance(value, bool))


def _parsed(value: Any) -> Any:
    """Tools often return their JSON as text."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return jsonio.loads(value)
        except ValueError:
            return value
    return value


def _fields(value: dict[str, Any], limit: int, quotes: Sequence[str], depth: int) -> FieldsView:
    """The limit is split evenly among the long fields. Short fields are shown whole."""
    if _is_columnar(value):
        rows = [dict(zip(value["columns"], row, strict=True)) for row in value["rows"]]
        value = {name: rows if name == "rows" else part for name, part in value.items() if name != "columns"}
    long = sum(len(as_text(part)) > limit // len(value) for part in value.values())
    share = limit // max(long, 1)
    return FieldsView([(cell(name).text, show(part, share, quotes, depth - 1)) for name, part in value.items()])


def _is_columnar(value: dict[str, Any]) -> bool:
    columns, rows = value.get("columns"), value.get("rows")
    return bool(
        isinstance(columns, list)
        and len({name for name in columns if isinstance(name, str)}) == len(columns)
        and isinstance(rows, list)
        and rows
        and all(isinstance(row, list) and len(row) == len(columns) for row in rows)
    )


def _table(rows: Sequence[Any], limit: int, quotes: Sequence[str]) -> TableView | None:
    """None unless a table would show the rows faithfully."""
    if not all(isinstance(row, dict) for row in rows):
        return None
    columns = list(dict.fromkeys(chain.from_iterable(islice(rows, limit // _CELL_MARKUP))))
    if not 0 < len(columns) <= MOST_COLUMNS:
        return None
    shown: list[list[CellView]] = []
    left = limit
    for row in rows:
        cells = [cell(row.get(column, ""), max(WIDEST_CELL, limit // 20)) for column in columns]
        left -= sum(len(each.text) + _CELL_MARKUP for each in cells)
        if shown and left < 0:
            break
        shown.append([each._replace(mark="quoted") if each.text in quotes else each for each in cells])
    return TableView([cell(column).text for column in columns], shown, len(rows) - len(shown))


def _spans(text: str, quotes: Sequence[str], is_sql: bool) -> Iterator[TextSpan]:
    sought = (r"\s+".join(map(re.escape, quote.split())) for quote in sorted(quotes, key=len, reverse=True))
    pattern = "|".join(filter(None, sought))
    for number, piece in enumerate(re.split(f"({pattern})", text) if pattern else [text]):
        if number % 2:
            yield TextSpan(piece, "quoted")
        else:
            yield from _keywords(piece) if is_sql else [TextSpan(piece)]


def _keywords(sql: str) -> Iterator[TextSpan]:
    at = 0
    for found in _SQL_WORD.finditer(sql):
        if found[1]:
            yield from (TextSpan(sql[at : found.start()]), TextSpan(found[1], "keyword"))
            at = found.end()
    yield TextSpan(sql[at:])
