"""Pinning "now" in SQL, so that "last 7 days" means the same days to the agent and to the reference."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from runner.core.text import clip
from runner.warehouse.clock_functions import CLOCK_NAMES, fill, functions_of
from runner.warehouse.statement import Statement
from runner.warehouse.table import ClockRead, SqlError

# Most queries match neither of these, and are never split into tokens.
_MAY_READ_CLOCK = re.compile(rf"\b(?:{'|'.join(CLOCK_NAMES)}|as_of|age|ago|tomorrow)\b", re.IGNORECASE)
_MAY_IMPLY_NOW = re.compile(r"\b(?:date|time|datetime|julianday|unixepoch|strftime)\b\W*\(", re.IGNORECASE)

_SYSTEM_SCHEMAS = ("pg_catalog", "main", "system")
_BEFORE_A_VALUE = {"select", "where", "and", "or", "between", "when", "then", "else", "on", "by"}
_SQLITE_FUNCTIONS = {"date", "time", "datetime", "julianday", "unixepoch", "strftime", "timediff"}
_POSTGRES_MOMENTS = {
    "now": "{now}",
    "today": "CAST({now} AS DATE)",
    "yesterday": "(CAST({now} AS DATE) - 1)",
    "tomorrow": "(CAST({now} AS DATE) + 1)",
}
_POSTGRES_MOMENT = re.compile(r"[\d\s:.,]*(?:now|today|yesterday|tomorrow)(?:[\s,]+\d[\w\s:.+/-]*|\s+allballs|\s*)")
_POSTGRES_TYPE = re.compile(r"(?:date|time(?:stamp)?(?:tz)?)(?: \( \d \))?(?: with(?:out)? time zone)?")
_BESIDE_TEXT = {"||", "like", "ilike"}


@dataclass(frozen=True, slots=True)
class _Read:
    first: int  # the first and last of its tokens
    last: int
    expression: str | None  # what replaces them, as in clock_functions.py; None if it cannot be pinned
    opening: int = 0  # the bracket before its argument, if it has one
    digits: str = ""


def pin(statement: Statement, as_of: datetime | None) -> str:
    """The SQL as if the database's clock read `as_of`. With none, only `:as_of` changes: it is the present."""
    if as_of is None:
        return replace_parameter(statement, "CURRENT_TIMESTAMP")
    edits = []
    for read in _reads(statement):
        if read.expression:
            before, split, after = fill(read.expression, statement.dialect, as_of, read.digits).partition("{argument}")
            edits.append((read.first, read.opening if split else read.last, before))
            if split:
                edits.append((read.last, read.last, after))
    return _edited(statement, edits)


def replace_parameter(statement: Statement, replacement: str) -> str:
    """The SQL with this in the place of each `:as_of`."""
    reads = _reads(statement) if ":as_of" in statement.source.lower() else ()
    parameters = (read for read in reads if statement.words[read.first] == ":")
    return _edited(statement, [(read.first, read.last, replacement) for read in parameters])


def _edited(statement: Statement, edits: list[tuple[int, int, str]]) -> str:
    """Each edit has the first and the last token to replace, and their replacement."""
    pieces, done = [], 0
    for first, last, replacement in sorted(edits):
        start = statement.tokens[first].start
        space = " " * (statement.text[start - 1 : start].isalnum() and statement.words[first] != ")")  # SELECT:as_of
        pieces += [statement.text[done:start], space, replacement]
        done = statement.tokens[last].end + 1
    return "".join([*pieces, statement.text[done:]])


def clock_reads(sql: str, dialect: str, definitions: Mapping[str, Sequence[str]]) -> tuple[ClockRead, ...]:
    """`definitions` has the SQL of the views and stored functions, whose clocks cannot be pinned."""
    statement = Statement.read(sql, dialect)
    found = [ClockRead(_spelling(statement, read), read.expression is not None) for read in _reads(statement)]
    seen: set[str] = set()
    waiting = [(name, name) for name in _names(statement, definitions)]
    for used, name in waiting:  # this grows as one view leads to another
        if name not in seen:
            seen.add(name)
            for body in definitions[name]:
                with suppress(SqlError):  # an empty one, which the user may not see
                    inner = Statement.read(body, dialect)
                    reads = (read for read in _reads(inner) if inner.words[read.first] != ":")
                    found += (ClockRead(f"{_spelling(inner, read)} inside {used}", False) for read in reads)
                    waiting += ((used, other) for other in _names(inner, definitions))
    return tuple(dict.fromkeys(found))


def _names(statement: Statement, definitions: Mapping[str, object]) -> list[str]:
    lowered = statement.source.lower()
    if not any(name in lowered for name in definitions):
        return []
    return [name for word in statement.words if (name := word.strip('"`[]')) in definitions]


def _spelling(statement: Statement, read: _Read) -> str:
    return clip(statement.source[statement.tokens[read.first].start : statement.tokens[read.last].end + 1])


def _reads(statement: Statement) -> Iterator[_Read]:
    dialect, source = statement.dialect, statement.source
    if not (_MAY_READ_CLOCK.search(source) or (dialect == "sqlite" and _MAY_IMPLY_NOW.search(source))):
        return
    words = [*statement.words, "", "", ""]  # so that looking past either end finds nothing
    brackets: list[tuple[int, int]] = []  # each one that is open, with the number of commas directly inside it
    in_date_function = 0
    for at, word in enumerate(statement.words):
        read = None
        if word in ("(", "[", "{"):
            brackets.append((at, 0))
            in_date_function += words[at - 1] in _SQLITE_FUNCTIONS
        elif word == "," and brackets:
            brackets[-1] = (brackets[-1][0], brackets[-1][1] + 1)
        elif word in (")", "]", "}") and brackets:
            opening, commas = brackets.pop()
            in_date_function -= words[opening - 1] in _SQLITE_FUNCTIONS
            read = _call(words, opening, at, dialect) if word == ")" and not commas else None
        elif word == ":" and words[at + 1] == "as_of":
            read = _parameter(statement, at)
        elif word in functions_of(dialect).keywords:
            read = _keyword(words, at, dialect)
        elif dialect == "sqlite":
            read = _sqlite_literal(words, at, bool(in_date_function))
        elif dialect == "postgresql" and word[-1] in "'$":
            read = _postgres_literal(words, at, statement.tokens[at].text.lower())
        if read:
            yield read


def _parameter(statement: Statement, at: int) -> _Read | None:
    """`:as_of`, but not the field in Snowflake's `v:as_of`, nor the column in `{'day': as_of}`."""
    start = statement.tokens[at].start
    follows_name = re.match(r"""[\w"'`)\]]""", statement.source[start - 1 : start])
    if statement.tokens[at + 1].start > start + 1 or (follows_name and statement.words[at - 1] not in _BEFORE_A_VALUE):
        return None
    return _Read(at, at + 1, functions_of(statement.dialect).keywords["current_timestamp"])


def _keyword(words: list[str], at: int, dialect: str) -> _Read | None:
    is_field = words[at - 1] == ":" and dialect in ("snowflake", "databricks")
    if is_field or words[at - 1] in (".", "as", "@") or words[at + 1] == "(":
        return None
    return _Read(at, at, functions_of(dialect).keywords[words[at]])


def _call(words: list[str], opening: int, closing: int, dialect: str) -> _Read | None:
    """A call with at most one argument: `now()`, `current_timestamp(3)`, `pg_catalog.now()` or `age(born)`."""
    functions, first = functions_of(dialect), opening - 1
    name = words[first].strip('"`')
    digits = words[opening + 1] if closing == opening + 2 and re.fullmatch("[0-9]", words[opening + 1]) else ""
    if words[first - 1] in ("as", "with") or words[closing + 1 : closing + 3] == ["as", "("]:
        return None  # a table and its columns: WITH age(years) AS (...)
    while words[first - 1] == "." and words[first - 2].strip('"') in _SYSTEM_SCHEMAS:
        first -= 2
    is_bare = closing == opening + 1
    if words[first - 1] == ".":  # somebody's own function, or DuckDB's born.age()
        is_clock = is_bare and (name in CLOCK_NAMES or name in functions.with_argument)
        return _Read(first - 2, closing, None) if is_clock else None
    if not is_bare and name in functions.with_argument:
        return _Read(first, closing, functions.with_argument[name], opening)
    if is_bare or (digits and name in CLOCK_NAMES and name != "unix_timestamp"):
        expression = functions.keywords.get(name) or functions.calls.get(name)
        return _Read(first, closing, expression, digits=digits) if expression or name in CLOCK_NAMES else None
    is_clock = name in ("now", "now64") or name in functions.keywords  # in a zone, as in ClickHouse's now('UTC')
    return _Read(first, closing, None) if is_clock else None


def _sqlite_literal(words: list[str], at: int, in_date_function: bool) -> _Read | None:
    """`date('now', '-7 days')`, and `unixepoch('subsec')`, where 'now' is implied."""
    word = words[at]
    if word in ("'subsec'", "'subsecond'"):
        is_first = words[at - 1] == "(" and words[at - 2] in _SQLITE_FUNCTIONS
        is_time = is_first or words[max(at - 4, 0) : at - 2] == ["strftime", "("]
        return _Read(at, at, f"{{now}}, {word}") if is_time else None
    if word not in ("'now'", '"now"') or {"=", "==", "<>", "!=", "like"} & {words[at - 1], words[at + 1]}:
        return None
    if in_date_function:
        return _Read(at, at, "{now}")
    return _Read(at, at, None) if word == "'now'" and not _SQLITE_FUNCTIONS.isdisjoint(words) else None


def _postgres_literal(words: list[str], at: int, text: str) -> _Read | None:
    """`'today'::date`, `TIMESTAMP 'now'` and the like. In `day >= 'today'` only the server knows if it is a date."""
    if not _POSTGRES_MOMENT.fullmatch(text):
        return None
    moment, before, after = _POSTGRES_MOMENTS.get(text.strip()), words[at - 1], words[at + 1]
    is_cast = after == "::" or (after == "as" and words[at - 2 : at] == ["cast", "("])
    if (is_cast and _POSTGRES_TYPE.fullmatch(words[at + 2])) or words[at - 2 : at] == ["date", "("]:
        return _Read(at, at, moment)
    for first in range(max(at - 7, 0), at):
        if _POSTGRES_TYPE.fullmatch(kind := " ".join(words[first:at])):
            return _Read(first, at, moment and f"CAST({moment} AS {kind})")
    is_label = not is_cast and (before in ("select", "then", "else") or after == "as")
    return None if is_label or _BESIDE_TEXT & {before, after} else _Read(at, at, None)
