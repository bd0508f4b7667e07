"""Pinning "now" in SQL, so that "last 7 days" means the same days to the agent and to the reference."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from sqlglot import exp

from runner.warehouse.statement import Statement, sqlglot_dialect

# The type that each name for the current time returns. Keywords stand alone; the others are called, as in now().
_KEYWORDS = {
    "current_date": "date",
    "current_time": "time",
    "localtime": "time",
    "current_timestamp": "instant",
    "localtimestamp": "timestamp",
    "sysdate": "timestamp",
}
_FUNCTIONS = {
    **dict.fromkeys(["today", "curdate"], "date"),
    **dict.fromkeys(["getdate", "sysdatetime", "current_datetime", "current_localtimestamp"], "timestamp"),
    **dict.fromkeys(["now", "get_current_timestamp", "clock_timestamp"], "instant"),
    **dict.fromkeys(["transaction_timestamp", "statement_timestamp"], "instant"),
    **_KEYWORDS,
}
_SQLITE_FUNCTIONS = {"date", "time", "datetime", "julianday", "unixepoch", "strftime", "timediff"}
_SQLITE_FORMATS = {"date": "%Y-%m-%d", "time": "%H:%M:%S"}
_POSTGRES_DAYS = {"'yesterday'": -1, "'today'": 0, "'tomorrow'": 1}
_POSTGRES_TYPES = {"date", "timestamp", "timestamptz"}

Edit = tuple[int, int, str]  # the first and last token to replace, and their replacement


def pin(statement: Statement, as_of: datetime | None) -> str:
    """The SQL as if the database's clock read `as_of`. With none, only `:as_of` changes: it is the present."""
    text, tokens = statement.text, statement.tokens
    for first, last, replacement in reversed(list(_edits(statement, as_of))):
        text = text[: tokens[first].start] + replacement + text[tokens[last].end + 1 :]
    return text


def _edits(statement: Statement, as_of: datetime | None) -> Iterator[Edit]:
    words = [*statement.words, "", "", ""]  # so that looking past either end finds nothing
    dialect = statement.dialect
    for at, word in enumerate(words):
        if word == ":" and words[at + 1] == "as_of":
            yield at, at + 1, _literal(as_of, "instant", dialect) if as_of else "CURRENT_TIMESTAMP"
        elif as_of is None or words[at - 1] in (".", "as"):
            continue
        elif word in _FUNCTIONS and (last := _end_of_call(words, at)) is not None:
            yield at, last, _literal(as_of, _FUNCTIONS[word], dialect)
        elif dialect == "sqlite":
            yield from _sqlite_edits(words, at, as_of)
        elif dialect == "postgresql":
            yield from _postgres_edits(words, at, as_of)


def _end_of_call(words: list[str], at: int) -> int | None:
    """The last token of `now()`, `current_timestamp(3)` or `current_date`; None for a column that is named `now`."""
    if words[at + 1] != "(":
        return at if words[at] in _KEYWORDS else None
    closing = at + 2 + words[at + 2].isdigit()
    return closing if words[closing] == ")" else None


def _literal(as_of: datetime, kind: str, dialect: str) -> str:
    if dialect == "sqlite":  # whose clock is in UTC, and whose dates are text
        moment = as_of.astimezone(UTC) if as_of.tzinfo else as_of
        return f"'{moment.strftime(_SQLITE_FORMATS.get(kind, '%Y-%m-%d %H:%M:%S'))}'"
    instant = exp.cast(exp.Literal.string(as_of.isoformat(" ")), "timestamptz" if as_of.tzinfo else "timestamp")
    return (instant if kind == "instant" else exp.cast(instant, kind)).sql(sqlglot_dialect(dialect))


def _sqlite_edits(words: list[str], at: int, as_of: datetime) -> Iterator[Edit]:
    """`date('now', '-7 days')`, and `date()` or `strftime('%Y')`, where 'now' is implied."""
    if words[at] in ("'now'", '"now"') and _SQLITE_FUNCTIONS.intersection(_callers(words, at)):
        yield at, at, _literal(as_of, "instant", "sqlite")
    elif words[at] == ")" and words[at - 1] == "(" and words[at - 2] in _SQLITE_FUNCTIONS:
        yield at, at, f"{_literal(as_of, 'instant', 'sqlite')})"
    elif words[at] == ")" and words[at - 3 : at - 1] == ["strftime", "("]:
        yield at, at, f", {_literal(as_of, 'instant', 'sqlite')})"


def _postgres_edits(words: list[str], at: int, as_of: datetime) -> Iterator[Edit]:
    """`'today'::date`, `TIMESTAMP 'now'` and `CAST('yesterday' AS date)`, and `age(born)`, which counts from today."""
    word = words[at]
    if word == "'now'" or word in _POSTGRES_DAYS:
        cast = words[at + 1] in ("::", "as") and words[at + 2] in _POSTGRES_TYPES
        if cast or words[at - 1] in _POSTGRES_TYPES:
            moment = as_of if word == "'now'" else as_of.date() + timedelta(_POSTGRES_DAYS[word])
            yield at, at, f"'{moment}'"
    elif word == "(" and words[at - 1] == "age" and _has_one_argument(words, at):
        yield at, at, f"({_literal(as_of, 'date', 'postgresql')}, "


def _callers(words: list[str], at: int) -> Iterator[str]:
    """The word before each bracket that is open at this token."""
    depth = 0
    for index in range(at, 0, -1):
        depth += (words[index] == ")") - (words[index] == "(")
        if depth < 0:
            depth = 0
            yield words[index - 1]


def _has_one_argument(words: list[str], opening: int) -> bool:
    depth = 0
    for word in words[opening:]:
        depth += (word == "(") - (word == ")")
        if depth == 0 or (depth == 1 and word == ","):
            return depth == 0
    return False
