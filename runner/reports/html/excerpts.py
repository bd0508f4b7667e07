"""Shortens a text around its marks, and says how much it left out."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from runner.reports.html.marks import Mark, Role

_AROUND = 60  # characters kept on each side of a mark
_LEAST_CUT = 40  # characters; saying that fewer were left out would take more room than they do
_SQL_WORD = re.compile(
    r"'[^']*'|\"[^\"]*\"|\b(select|from|where|(?:group|order|partition) by|having|limit|(?:left |inner )?join|on|as|and"
    r"|or|not|in|between|like|with|union|case|when|then|else|end|distinct|over|desc|asc)\b",
    re.IGNORECASE,
)


class TextSpan(NamedTuple):
    text: str
    role: Role = ""


def excerpt(text: str, limit: int, marks: Sequence[Mark] = (), *, is_sql: bool = False) -> list[TextSpan]:
    """About `limit` characters: first the marks, in the order given, and then the start and the end."""
    if len(text) <= limit and not (marks or is_sql):
        return [TextSpan(text)]
    spans: list[TextSpan] = []
    at = 0
    for start, end in [*_kept(len(text), limit, marks), (len(text), len(text))]:
        if start > at:
            hidden = sum(at < mark.start < start and mark.role == "changed" for mark in marks)
            among = f", {hidden:,} more of the differences among them," if hidden else ""
            spans.append(TextSpan(f" [… {start - at:,} characters{among} left out …] ", "omitted"))
        for span in _marked(text, start, end, marks):
            spans += _keywords(span.text) if is_sql and not span.role else [span]
        at = end
    return spans


def _kept(length: int, limit: int, marks: Sequence[Mark]) -> list[tuple[int, int]]:
    if length <= limit:
        return [(0, length)]
    wanted, left, widest = [], limit, max(limit // 4, _AROUND)
    for mark in marks:
        if left <= limit // 4:
            break
        start, end = max(0, mark.start - _AROUND), min(length, mark.end + _AROUND)
        # Both ends of a long difference are sure to differ, while its middle may not.
        parts = [(start, min(end, mark.start + widest)), (max(start, mark.end - widest // 4), end)]
        wanted += parts
        left = limit - sum(end - start for start, end in _merged(wanted))
    left = limit // 4 if marks else limit  # any more would bury the marks
    return _merged([*wanted, (0, left - left // 4), (length - left // 4, length)])


def _merged(ranges: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1] + _LEAST_CUT:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _marked(text: str, start: int, end: int, marks: Sequence[Mark]) -> Iterator[TextSpan]:
    """A word that a judge quoted stays marked as quoted, even if it changed."""
    within = [mark for mark in marks if mark.start < end and start < mark.end and mark.start < mark.end]
    quotes = [mark for mark in within if mark.role == "quoted"]
    changes = sorted((mark for mark in within if mark.role == "changed"), reverse=True)
    edges = sorted({start, end, *(edge for mark in within for edge in mark[:2] if start < edge < end)})
    for first, last in pairwise(edges):
        while changes and changes[-1].end <= first:
            changes.pop()
        if any(mark.start <= first < mark.end for mark in quotes):
            yield TextSpan(text[first:last], "quoted")
        else:
            yield TextSpan(text[first:last], "changed" if changes and changes[-1].start <= first else "")


def _keywords(sql: str) -> Iterator[TextSpan]:
    at = 0
    for found in _SQL_WORD.finditer(sql):
        if found[1]:
            yield from (TextSpan(sql[at : found.start()]), TextSpan(found[1], "keyword"))
            at = found.end()
    yield TextSpan(sql[at:])
