"""Tables, colour and escaping, for terminals and for Markdown. Whatever passes through here stays text."""

import html
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TextIO

from runner.core.text import clip, one_line, printable

Table = Sequence[Sequence[str]]  # the first row is the heading; the first column is a name, the others figures
Paint = Callable[[str, str], str]  # takes a style and text

MARKDOWN_BYTES = 60_000  # a GitHub comment holds 65,536 characters
_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33"}
_MARKUP = re.compile(r"[\\`*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])")
_MENTION_OR_LINK = re.compile(r"(?<!\bpass)@|:(?=//)|www(?=\.)", re.IGNORECASE)
_JOINER = "&#8288;"  # invisible, and enough to keep GitHub from making a mention or a link


def painter(stream: TextIO) -> Paint:
    if stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        return lambda style, text: f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
    return lambda _, text: text


def aligned(table: Table, names: int = 1) -> list[str]:
    """The first `names` columns are aligned left, and the others right."""
    rows = [[one_line(clip(cell, 60)) for cell in row] for row in table]
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]

    def pad(column: int, cell: str) -> str:
        space = " " * (widths[column] - width(cell))
        return cell + space if column < names else space + cell

    return ["  ".join(pad(column, cell) for column, cell in enumerate(row)).rstrip() for row in rows]


def width(text: str) -> int:
    """In the columns of a terminal."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text)


def escape(text: str, limit: int = 600) -> str:
    """Text for one line of Markdown."""
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(clip(text, limit)))
    return _MENTION_OR_LINK.sub(rf"\g<0>{_JOINER}", html.escape(escaped, quote=False))


def code(text: str, limit: int = 300) -> str:
    """A code span that nothing in `text` can close."""
    text = one_line(clip(text, limit))
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"`{text}`" if fence == "`" and text else f"{fence} {text} {fence}"


def fenced(text: str, language: str = "text") -> str:
    """A code block that nothing in `text` can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{plain(text)}\n{fence}"


def plain(text: str) -> str:
    """Text that keeps its lines, with other control characters as escapes."""
    return printable(text.replace("\r\n", "\n")).rstrip()


def indented(text: str, spaces: int) -> str:
    """Unlike `textwrap.indent`, it takes only a newline for the end of a line, as Markdown and XML do."""
    return "\n".join(" " * spaces + line for line in text.split("\n"))


def markdown_table(table: Table, names: int = 1) -> Iterator[str]:
    for number, row in enumerate(table):
        yield "| " + " | ".join(re.sub("^  ", "&emsp;", escape(cell, 80)) for cell in row) + " |"
        if number == 0:
            yield "|" + "---|" * names + "--:|" * (len(row) - names)


def within(budget: int, lines: Iterable[str], rest: str) -> Iterator[str]:
    """As many of the lines as fit in `budget` bytes, and then `rest` if any were left out."""
    for line in lines:
        budget -= len(line.encode()) + 1
        if budget < 0:
            yield f"\n{rest}"
            return
        yield line


def write_lines(stream: TextIO, lines: Iterable[str]) -> None:
    stream.writelines(f"{line}\n" for line in lines)
