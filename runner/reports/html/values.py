"""Whatever an agent or a tool wrote, as text, a table or named parts, within a budget of characters.

Quotes and differences are found in the whole value, and they decide what is kept when it is shortened.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple

from runner.core import jsonio
from runner.core.transcript import as_text, shorten
from runner.reports.alignment import canonical, stretches
from runner.reports.html import marks
from runner.reports.html.excerpts import TextSpan, excerpt

MOST_COLUMNS = 40
WIDEST_CELL = 200
LEADING_ROWS = 5  # of a table that is cut and has marked rows, which more would bury
UNCOMPARED = object()  # as a counterpart: the value is shown by itself
ABSENT = object()  # as a value or a counterpart: that side has no such cell, field or part

_CELL_MARKUP = 8  # characters that a cell's HTML counts against the limit
_MOST_FIELDS = 30
_IN_SIGHT = 3  # columns that half a page is sure to show
_SQL = re.compile(r"\s*(select\s.*\b(from|on)\b|with\s.*\bas\s*\()", re.IGNORECASE | re.DOTALL)
_EASILY_MISREAD = re.compile(r"\A(null|true|false|)\Z|\A | \Z")


class TextView(NamedTuple):
    spans: list[TextSpan]
    kind: Literal["prose", "code"]


class CellView(NamedTuple):
    spans: list[TextSpan]
    kind: Literal["text", "num", "literal"] = "text"  # a literal is null, true, false or the absence of a cell
    mark: Literal["", "wrong", "wanted"] = ""

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


class TableView(NamedTuple):
    columns: list[str]
    rows: dict[int, list[CellView]]  # by position, from 0 as in a mismatch's path
    more_rows: int
    more_changed: int  # of the rows left out
    reordered: bool
    kind: Literal["table"] = "table"


class FieldsView(NamedTuple):
    parts: "list[tuple[str, ValueView]]"
    kind: Literal["fields"] = "fields"


ValueView = TextView | TableView | FieldsView


def show(value: Any, limit: int, quotes: Sequence[str] = (), other: Any = UNCOMPARED, depth: int = 2) -> ValueView:
    """`quotes` are what a judge cited, and `other` is the value's counterpart in another trace."""
    parsed, counterpart = _parsed(value, quotes), _parsed(other)
    if parsed is not value and value != other and _same(parsed, counterpart):  # only how it was written differs
        return show_text(value, limit, quotes, other)
    if isinstance(parsed, list | tuple) and (table := _table(parsed, limit, quotes, counterpart)):
        return table
    if isinstance(parsed, dict) and depth and 0 < len(parsed) <= _MOST_FIELDS:
        return _fields(parsed, limit, quotes, counterpart, depth)
    return show_text(parsed, limit, quotes, counterpart)


def show_text(
    value: Any, limit: int, quotes: Sequence[str] = (), other: Any = UNCOMPARED, *, is_sql: bool = False
) -> TextView:
    """`is_sql` is for text that is known to be SQL, whatever it looks like."""
    is_sql = is_sql or (isinstance(value, str) and bool(_SQL.match(value[:2000])))
    text, other_text = (each.strip("\n") for each in _texts(value, other))
    spans = excerpt(text, limit, _marks(text, quotes, None if other is UNCOMPARED else other_text), is_sql=is_sql)
    return TextView(spans, "code" if is_sql or isinstance(value, dict | list | tuple) else "prose")


def cell(value: Any, limit: int = WIDEST_CELL, quotes: Sequence[str] = (), other: Any = UNCOMPARED) -> CellView:
    text, other_text = _texts(value, other)
    if value is ABSENT:
        return CellView([TextSpan("(absent)", "" if other in (UNCOMPARED, ABSENT) else "changed")], "literal")
    if text is value and len(text) <= WIDEST_CELL and _EASILY_MISREAD.search(text):
        text, other_text = _literal(value), _literal(other)
    spans = excerpt(text, limit, _marks(text, quotes, None if other is UNCOMPARED else other_text))
    if value is None or isinstance(value, bool):
        return CellView(spans, "literal")
    return CellView(spans, "num" if isinstance(value, int | float) else "text")


def heading(name: str) -> str:
    return shorten(name, WIDEST_CELL)


def _marks(text: str, quotes: Sequence[str], other: str | None) -> list[marks.Mark]:
    return [*marks.quoted(text, quotes), *(() if other is None else marks.changed(text, other))]


def _texts(value: Any, other: Any) -> tuple[str, str]:
    """Values that differ but would look alike are written as JSON, which shows their types and their spaces."""
    text, other_text = ("" if each is UNCOMPARED or each is ABSENT else as_text(each) for each in (value, other))
    if other is UNCOMPARED or _same(value, other) or max(len(text), len(other_text)) > WIDEST_CELL:
        return text, other_text
    return (_literal(value), _literal(other)) if _visible(text) == _visible(other_text) else (text, other_text)


def _visible(text: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFC", text) if not _is_blank(each))


def _is_blank(character: str) -> bool:
    return character.isspace() or unicodedata.category(character) == "Cf"


def _literal(value: Any) -> str:
    text = "" if value is UNCOMPARED or value is ABSENT else jsonio.dumps(value).decode()
    return "".join(ascii(each)[1:-1] if _is_blank(each) or unicodedata.combining(each) else each for each in text)


def _same(value: Any, other: Any) -> bool:
    return other is not UNCOMPARED and value == other and canonical(value) == canonical(other)


def _parsed(value: Any, quotes: Sequence[str] = ()) -> Any:
    """Tools often return their JSON as text. It stays text if parsing would respell what was quoted."""
    if not (isinstance(value, str) and value.startswith(("{", "["))):
        return value
    try:
        parsed = jsonio.loads(value)
    except ValueError:
        return value
    respelt = any(marks.quoted(value, [each]) and not marks.quoted(as_text(parsed), [each]) for each in quotes)
    return value if respelt else parsed


def member(container: Any, name: str) -> Any:
    """The counterpart of one field, from the counterpart of its mapping."""
    if container is UNCOMPARED:
        return UNCOMPARED
    return container.get(name, ABSENT) if isinstance(container, dict) else ABSENT


def _fields(value: dict[str, Any], limit: int, quotes: Sequence[str], other: Any, depth: int) -> FieldsView:
    """The limit is split evenly among the long fields. Short fields are shown whole."""
    long = sum(len(as_text(part)) > limit // len(value) for part in value.values())
    share = limit // max(long, 1)
    pieces, records = marks.quoted_members(value, quotes), _records(value)
    parts: list[tuple[str, ValueView]] = []
    for at, (name, part) in enumerate(value.items()):
        own, counterpart = pieces.get(at, ()), member(other, name)
        table = None
        if records and name == "rows":
            table = _table(records, share, own, _records(other) or counterpart, written=part)
        if not (records and name == "columns" and not own and len(part) <= MOST_COLUMNS):
            parts.append((heading(name), table or show(part, share, own, counterpart, depth - 1)))
    return FieldsView(parts)


def _records(value: Any) -> list[dict[str, Any]] | None:
    """The rows of a result that gives its `columns` once, and each of its `rows` as a list."""
    columns, rows = member(value, "columns"), member(value, "rows")
    if not (isinstance(columns, list) and isinstance(rows, list)):
        return None
    named = len({name for name in columns if isinstance(name, str)}) == len(columns) > 0
    if not (named and all(isinstance(row, list) and len(row) == len(columns) for row in rows)):
        return None
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _table(
    rows: Sequence[Any], limit: int, quotes: Sequence[str], other: Any, written: Sequence[Any] = ()
) -> TableView | None:
    """None unless a table would show the rows faithfully. `written` is the form in which the judge saw them."""
    if not all(isinstance(row, dict) for row in rows):
        return None
    columns = list(dict.fromkeys(chain.from_iterable(rows)))
    if not 0 < len(columns) <= MOST_COLUMNS:
        return None
    written = written or rows
    quoted, changed = marks.quoted_members(written, quotes), _changed_rows(rows, other)
    ordered = _changed_first(columns, rows, changed)
    shown: dict[int, list[CellView]] = {}
    left, widest = limit, max(WIDEST_CELL, limit // 20)
    for at in chain(quoted, changed, range(len(rows))):
        if at in shown:
            continue
        row, counterpart = rows[at], changed.get(at, UNCOMPARED)
        pieces = {list(row)[n]: own for n, own in marks.quoted_members(written[at], quoted.get(at, ())).items()}
        cells = [cell(member(row, name), widest, pieces.get(name, ()), member(counterpart, name)) for name in ordered]
        left -= sum(len(each.text) + _CELL_MARKUP for each in cells)
        if shown and left < 0:
            break
        shown[at] = cells
    if len(shown) < len(rows) and (quoted or changed):
        shown = {at: cells for at, cells in shown.items() if at < LEADING_ROWS or at in quoted or at in changed}
    more = len(rows) - len(shown), len(changed.keys() - shown)
    return TableView(list(map(heading, ordered)), dict(sorted(shown.items())), *more, ordered != columns)


def _changed_first(columns: list[str], rows: Sequence[Any], changed: dict[int, Any]) -> list[str]:
    """The first column keeps its place, since it tends to name the row."""

    def is_unchanged(name: str) -> bool:
        pairs = ((rows[at], other) for at, other in changed.items() if isinstance(other, dict))
        return all(_same(member(row, name), member(other, name)) for row, other in pairs)

    return columns if len(columns) <= _IN_SIGHT else [columns[0], *sorted(columns[1:], key=is_unchanged)]


def _changed_rows(rows: Sequence[Any], other: Any) -> dict[int, Any]:
    """By position, each with its counterpart."""
    if other is UNCOMPARED:
        return {}
    others = other if isinstance(other, list | tuple) else ()
    keys, other_keys = list(map(canonical, rows)), list(map(canonical, others))
    return {
        at: others[theirs[n]] if n < len(theirs) else ABSENT
        for equal, own, theirs in stretches(keys, other_keys)
        for n, at in enumerate(() if equal else own)
        if n >= len(theirs) or keys[at] != other_keys[theirs[n]]
    }
