"""Finds what matters in a whole value: where a judge quoted it, and where it differs from its counterpart."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import Any, Literal, NamedTuple

from runner.core import jsonio
from runner.core.quotes import fold_quote
from runner.reports.alignment import stretches

Role = Literal["", "quoted", "keyword", "changed", "omitted"]

_MOST_PLACES = 5  # at which one quote is marked
_WORD = re.compile(r"\s{1,60}|\S{1,60}")
_BETWEEN = r"(?:[\s\\]|(?<=\\)[nrtbf])*"  # what the check on quotes ignores: layout, and JSON's escapes of it


class Mark(NamedTuple):
    start: int
    end: int  # equal to `start` where only the counterpart has something
    role: Role


def quoted(text: str, quotes: Sequence[str]) -> list[Mark]:
    sought = (re.findall(r"\w+|\S", fold_quote(quote).strip('"')) for quote in quotes)
    patterns = (_BETWEEN.join(map(re.escape, words)) for words in sought if words)
    found = (islice(re.finditer(pattern, text), _MOST_PLACES) for pattern in patterns)
    return [Mark(*each.span(), "quoted") for places in found for each in places]


def quoted_members(container: dict[str, Any] | Sequence[Any], quotes: Sequence[str]) -> dict[int, list[str]]:
    """A judge quotes JSON, which may run over several members. Gives each member, by position, its own piece."""
    if not quotes:
        return {}
    is_mapping = isinstance(container, dict)
    values = list(map(_json, container.values() if isinstance(container, dict) else container))
    members = [f"{_json(key)}:{text}" for key, text in zip(container, values, strict=True)] if is_mapping else values
    text = ("{%s}" if is_mapping else "[%s]") % ",".join(members)
    ends = list(accumulate(len(member) + 1 for member in members))
    pieces: dict[int, list[str]] = {}
    for start, end, _ in quoted(text, quotes):
        touched = range(bisect_right(ends, start), min(bisect_right(ends, end - 1) + 1, len(ends)))
        found = {at: text[max(start, ends[at] - len(values[at])) : min(end, ends[at])] for at in touched}
        for at, piece in found.items():
            # Where only a name was quoted, its value is marked.
            pieces.setdefault(at, []).append(piece if any(found.values()) else values[at][:200])
    return pieces


def _json(value: Any) -> str:
    return jsonio.dumps(value).decode()


def changed(text: str, other: str) -> Iterator[Mark]:
    """The words of `text` that differ from those of `other`."""
    if text == other:
        return
    words = _WORD.findall(text)
    starts = [0, *accumulate(map(len, words))]
    for equal, own, _ in stretches(words, _WORD.findall(other)):
        if not equal:
            yield Mark(starts[own.start], starts[max(own.start, own.stop)], "changed")
