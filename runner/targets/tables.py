"""`rowsFrom`: takes a reply's rows from a Markdown table in its answer, or from the result of a tool."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from runner.core import jsonio
from runner.core.errors import Fault
from runner.core.reply import Reply
from runner.core.suite import Row
from runner.core.text import suggest
from runner.targets.protocol import to_reply

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_MARKUP = re.compile(r"[*_`\[\\&<]")
_EMPHASIS_TAG = re.compile(r"</?(?:b|strong|i|em|code)>")
_RULE = re.compile(r"[\s>]*\|?(?:\s*:?-{3,}:?\s*\|)+(?:\s*:?-{3,}:?)?\s*")  # such as a line above the total
_TEXT_FENCES = ("", "markdown", "md", "text", "txt", "plain", "plaintext")


def with_rows_from(reply: Reply, source: str) -> Reply:
    """A table in the answer replaces the rows that the reply states. A tool's result is used only if it states none."""
    if source == "answer":
        rows = last_table(reply.answer or "")
    else:
        tables = (_table_of(step.output) for step in reversed(reply.steps) if step.tool == source and not step.error)
        rows = next((table for table in tables if table is not None), None) if reply.rows is None else None
        if rows is None and reply.rows is None and (doubt := _doubt(reply, source)) and doubt not in reply.warnings:
            return replace(reply, warnings=(*reply.warnings, doubt))
    return reply if rows is None else replace(reply, rows=rows, ran_sql=False, sql_error=None)


def _doubt(reply: Reply, tool: str) -> str | None:
    """Why the setting, and not the agent, may be the reason that there are no rows."""
    if any(step.tool == tool and step.output and not step.error for step in reply.steps):
        return f'rowsFrom: the output of "{tool}" is neither JSON rows nor a Markdown table'
    tools = dict.fromkeys(step.tool for step in reply.steps)
    if tool not in tools and (near := suggest(tool, tools)):
        return f'rowsFrom: no step is of the tool "{tool}"{near}'
    return None


def last_table(text: str) -> list[Row] | None:
    """Its cells are text, without emphasis or links. An empty cell, or one that says NULL, is null."""
    tables = list(_tables(text)) if "|" in text else []
    if not tables:
        return None
    headings, *rows = tables[-1]
    cells = [[None if (cell := _plain(each)) in ("", "NULL", "null") else cell for each in row] for row in rows]
    return to_reply({"rows": cells, "columns": [_plain(each) for each in headings]}).rows


def _tables(text: str) -> Iterator[list[list[str]]]:
    lines = re.split(r"\r\n?|\n", text)
    table: list[list[str]] = []
    row: list[str] = []
    for token in _parser(blocks_only=True).parse(text):
        match token.type:
            case "table_open":
                table = []
            case "tr_open":
                row = []
                # Markdown takes a sentence directly below a table for one more row.
                if token.map and "|" in (line := lines[token.map[0]]) and not (table and _RULE.fullmatch(line)):
                    table.append(row)
            case "inline":
                row.append(token.content)
            case "tr_close":
                row = []
            case "table_close":
                yield table
            case "fence" if token.info.strip().lower() in _TEXT_FENCES:
                yield from _tables(token.content)


def _plain(cell: str) -> str:
    if not _MARKUP.search(cell):
        return cell
    parts = _parser(blocks_only=False).parseInline(_EMPHASIS_TAG.sub("", cell))[0].children or ()
    return "".join(part.content for part in parts).strip()


@cache
def _parser(*, blocks_only: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable("code")  # a table may be indented
    return parser.disable("inline") if blocks_only else parser


def _table_of(output: Any) -> list[Row] | None:
    """A list of objects, an object with `rows`, either of those as JSON text, or a Markdown table."""
    if isinstance(output, str):
        try:
            output = jsonio.loads(output)
        except ValueError:
            return last_table(output)
    table = output if isinstance(output, dict) else {"rows": output}
    with suppress(Fault):
        return to_reply({"rows": table.get("rows"), "columns": table.get("columns")}).rows
    return None
