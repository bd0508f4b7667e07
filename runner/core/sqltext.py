"""Finds the SQL in a reply that does not state it. This runs on every reply, so it uses no SQL parser."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from runner.core import jsonio
from runner.core.reply import Reply, Step

# Models also open a fence in the middle of a line, which a Markdown parser would not take for one.
_FENCE = re.compile(r"(?P<mark>```+|~~~+)(?P<code>.*?)(?:(?P=mark)|\Z)", re.DOTALL)
_LANGUAGE = re.compile(r"""[ \t]* \{? (?P<name>\w*+(?:[-/]\w++)?) \}? (?:[ \t]+\w+=\S[^\n]*+)?""", re.VERBOSE)
_SQL_LANGUAGE = re.compile(r"sql|^(?:postgres|duckdb|bigquery|snowflake|mariadb|redshift|trino)$", re.IGNORECASE)
_COMMENTS = re.compile(r"(?:\s|--[^\n]*+|/\*.*?\*/)*+", re.DOTALL)
_RULED_LINE = re.compile(r"^[ |+:]*+-{3}[-|+: ]*+\r?$", re.MULTILINE)
_QUOTED_QUERY = re.compile(r"""("{3}|'{3}|["'`]) \s*+ ((?:select|with)\s (?:\\.|(?!\1).)*+)""", re.I | re.X | re.S)
_ONLY_WORDS = re.compile(r"select(?: (?!(?:from|as|distinct)\b)[a-z]++){2,}+", re.IGNORECASE)
_STATEMENT = re.compile(
    r"""(?: \s | \( | --[^\n]*+ | /\*.*?\*/ )*+
        (?P<opening> select (?=[\s*(])
          | with \s+ (?:recursive\s+)? [^\s(]++ \s* (?:\([^()]*+\)\s*)? as \b [\w\s]{0,20} \(
          | (?-i:FROM) (?=\s+[a-z_"]) | from \s+ \S++ \s+ select \b  # DuckDB's order
          | values \s* \( | insert \s+ into \b | update \s+ \S++ \s+ set \b | delete \s+ from \b
          | (?:create|drop|alter|truncate) \s+ (?:table|view|index|schema|database) \b )""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_SOURCE = re.compile(r"\b(?:from|into|table|set)\b", re.IGNORECASE)  # "select top customers" is a search
_INPUT_KEYS = ("sql", "query", "statement", "sql_query", "sqlQuery")


def sql_of(reply: Reply) -> str | None:
    """The SQL that a reply states, or else that of its answer, or else that of its last successful SQL step."""
    if reply.sql and (stated := reply.sql.strip()):
        return (None if _STATEMENT.match(stated) else _last_block(stated)) or _before_fence(stated)
    if reply.answer and (found := _last_block(reply.answer) or _statement(_before_fence(reply.answer))):
        return found
    return next(filter(None, (sql_of_step(step) for step in reversed(reply.steps) if not step.error)), None)


def sql_of_step(step: Step) -> str | None:
    given: Any = step.input
    if isinstance(given, str) and given.lstrip().startswith("{"):
        with suppress(ValueError):
            given = jsonio.loads(given)
    texts = [given.get(key) for key in _INPUT_KEYS] if isinstance(given, dict) else [given]
    return next(filter(None, (_statement(text) for text in texts if isinstance(text, str))), None)


def every_sql(reply: Reply) -> dict[str, str]:
    """Each distinct piece of SQL in a reply and its steps, failed ones included, with where it stands."""
    found = {own: "the SQL"} if (own := sql_of(reply)) else {}
    for sql in filter(_STATEMENT.match, _blocks(reply.answer or "")):
        found.setdefault(sql, "SQL in the answer")
    for number, step in enumerate(reply.steps, 1):
        for sql in _sql_within(step.input, "query", "sql" in step.tool.lower()):
            found.setdefault(sql, f"the SQL of step {number}")
    return found


def _sql_within(given: Any, key: str, is_sql_tool: bool) -> Iterator[str]:
    """At any depth and under any key. Text that is plainly meant as SQL counts even if it does not open like SQL."""
    if isinstance(given, str) and given.lstrip().startswith(("{", '["')):
        with suppress(ValueError):
            given = jsonio.loads(given)
    if isinstance(given, dict | list | tuple):
        for name, item in given.items() if isinstance(given, dict) else ((key, item) for item in given):
            yield from _sql_within(item, str(name), is_sql_tool)
    elif isinstance(given, str) and (text := given.strip()):
        pieces = _blocks(text) or filter(None, [_statement(text)])
        if found := [sql for sql in pieces if is_sql_tool or _SOURCE.search(sql)]:
            yield from found
        elif " " in text and (key.lower().endswith("sql") or (is_sql_tool and key in _INPUT_KEYS)):
            yield text
        else:
            yield from _quoted_queries(text)


def _quoted_queries(code: str) -> Iterator[str]:
    """The queries in a program's strings, as in `read_sql("SELECT ...")`."""
    for found in _QUOTED_QUERY.finditer(code):
        text = re.sub(r"\\(.)", lambda escape: "\n" if escape[1] in "nrt" else escape[1], found[2])
        if (sql := _statement(text)) and _SOURCE.search(sql):
            yield sql


def without_sql(answer: str) -> str:
    """An answer without the SQL that it sets apart as code."""
    answer = _FENCE.sub(lambda fence: " " if _sql_of_block(fence["code"]) else fence[0], answer)
    return re.sub(r"`[^`\n]++`", lambda span: " " if _statement(span[0]) else span[0], answer)


def _last_block(text: str) -> str | None:
    return next(reversed(_blocks(text)), None)


def _blocks(text: str) -> list[str]:
    if "```" not in text and "~~~" not in text:
        return []
    return [sql for fence in _FENCE.finditer(text) if (sql := _sql_of_block(fence["code"]))]


def _sql_of_block(block: str) -> str | None:
    """A block that is marked as SQL counts even if it is bad SQL, unless it only shows a result."""
    language = _LANGUAGE.match(block)
    if not (language and _SQL_LANGUAGE.search(language["name"])):
        return _statement(block)
    code = block[language.end() :].strip()
    is_table = _RULED_LINE.search(code) and not (_STATEMENT.match(code) or _SOURCE.search(code))
    return None if is_table or _COMMENTS.fullmatch(code) else code


def _before_fence(text: str) -> str:
    """Small models close a fence that they never opened."""
    return text.partition("\n```")[0]


def _statement(text: str) -> str | None:
    """The text, if it is SQL. "Select a region from the list." is a sentence."""
    text = text.strip()
    if text.startswith("`") and text.endswith("`"):
        text = text.strip("`").strip()
    found = _STATEMENT.match(text)
    is_sentence = text.endswith((".", "?", "!")) or _ONLY_WORDS.fullmatch(text)
    return text if found and (found["opening"].isupper() or not is_sentence) else None
