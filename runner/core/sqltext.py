"""Finds the SQL in a reply that does not state it. This runs on every reply, so it uses no SQL parser."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from runner.core import jsonio
from runner.core.reply import Reply, Step

# Models also open a fence in the middle of a line, which a Markdown parser would not take for one.
_FENCE = re.compile(r"(?P<mark>```+|~~~+)[ \t]*(?P<language>\w*)(?P<code>.*?)(?:(?P=mark)|\Z)", re.DOTALL)
_SQL_LANGUAGE = re.compile(r"\w*sql\w*|postgres|duckdb|bigquery|snowflake|mariadb|redshift|trino", re.IGNORECASE)
_STATEMENT = re.compile(
    r"""(?: \s | \( | --[^\n]*+ | /\*.*?\*/ )*+
        (?P<opening> select (?=[\s*(])
          | with \s+ (?:recursive\s+)? [^\s(]++ \s* (?:\([^()]*+\)\s*)? as \b [\w\s]{0,20} \(
          | values \s* \( | insert \s+ into \b | update \s+ \S++ \s+ set \b | delete \s+ from \b
          | (?:create|drop|alter|truncate) \s+ (?:table|view|index|schema|database) \b )""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_SOURCE = re.compile(r"\b(?:from|into|table|set)\b", re.IGNORECASE)  # "select top customers" is a search
_INPUT_KEYS = ("sql", "query", "statement", "sql_query", "sqlQuery")


def sql_of(reply: Reply) -> str | None:
    """The SQL that a reply states, or else that of its answer, or else that of its last successful SQL step."""
    if reply.sql and (stated := reply.sql.strip()):
        return (_last_block(stated) if stated.startswith("```") else None) or _before_fence(stated)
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
        sql = _last_block(text) or _statement(text)
        if sql and (_SOURCE.search(sql) or is_sql_tool):
            yield sql
        elif " " in text and (key.lower().endswith("sql") or (is_sql_tool and key in _INPUT_KEYS)):
            yield text


def without_sql(answer: str) -> str:
    """An answer without its fenced blocks of SQL."""
    return _FENCE.sub(lambda fence: " " if _last_block(fence[0]) else fence[0], answer)


def _last_block(text: str) -> str | None:
    if "```" not in text and "~~~" not in text:
        return None
    for fence in reversed(list(_FENCE.finditer(text))):
        language, code = fence["language"], fence["code"]
        if found := code.strip() if _SQL_LANGUAGE.fullmatch(language) else _statement(language + code):
            return found
    return None


def _before_fence(text: str) -> str:
    """Small models close a fence that they never opened."""
    return text.partition("\n```")[0]


def _statement(text: str) -> str | None:
    """The text, if it is SQL. "Select a region from the list." is a sentence."""
    text = text.strip()
    if text.startswith("`") and text.endswith("`"):
        text = text.strip("`").strip()
    found = _STATEMENT.match(text)
    return text if found and (found["opening"].isupper() or not text.endswith((".", "?", "!"))) else None
