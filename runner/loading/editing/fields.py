"""Changes one field of a YAML or JSON mapping, in the style in which the mapping is written."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from runner.loading.editing.spans import NodeSpan, NotEditable
from runner.loading.promptset import as_yaml

_WORDS = re.compile(r"(?!(?:true|false|null|yes|no|on|off)$)[^\W\d]\w*(?: \w+)*", re.IGNORECASE)
_BREAKS_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_LINE_END = re.compile(r"[^\r\n]*")


@dataclass(frozen=True)
class FieldEdit:
    """A case's new source of expected rows: a list of queries or of rows."""

    field: str
    value: Sequence[Any]
    replaces: str  # the field that is the source now, which may be the same
    old: Sequence[Any]  # what that field holds, if it is the same
    turn: int | None = None


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def edit_mapping(text: str, mapping: NodeSpan, old_key: str, new_key: str, edit: FieldEdit) -> str:
    if mapping.kind != "mapping":
        raise NotEditable("it has no fields of its own")
    for start, end, new in sorted(_Editor(text, mapping).splices(old_key, new_key, edit), reverse=True):
        text = text[:start] + new + text[end:]
    return text


def flow(value: Any, *, as_json: bool) -> str:
    """A value on one line. YAML is JSON without the quotes around plain words."""
    if isinstance(value, dict):
        pairs = (f"{flow(key, as_json=as_json)}: {flow(item, as_json=as_json)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(flow(item, as_json=as_json) for item in value) + "]"
    if isinstance(value, str) and not as_json and _WORDS.fullmatch(value):
        return value
    return _BREAKS_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


class _Editor:
    def __init__(self, text: str, mapping: NodeSpan) -> None:
        self._text = text
        self._mapping = mapping
        self._as_json = mapping.is_flow and text[mapping.children[0].start] == '"'
        self._newline = found[0] if (found := re.search(r"\r\n?|\n", text)) else "\n"
        self._indent = self._column(mapping.children[0].start)

    def splices(self, old_key: str, new_key: str, edit: FieldEdit) -> Iterator[_Splice]:
        old, new = self._mapping.entry(old_key), self._mapping.entry(new_key)
        if old and new and old != new:  # as in a table that was exported, where each record has every key
            yield _Splice(old[1].start, old[1].end, "null")
            yield self._replace(*new, new_key, edit.value)
        elif not (entry := old or new):
            yield self._add(new_key, edit.value)
        elif edit.old and _has_same_shape(entry[1], edit):
            yield from self._changed_cells(entry[1], edit)
            yield from self._append(entry[1], edit.value[len(edit.old) :])
        elif len(edit.old) == 1 and entry[1].kind == "scalar" and entry[1].text == edit.old[0]:
            yield self._make_list(*entry, edit.value[1])
        else:
            yield self._replace(*entry, new_key, edit.value)

    def _changed_cells(self, rows: NodeSpan, edit: FieldEdit) -> Iterator[_Splice]:
        for row, old, new in zip(rows.children, edit.old, edit.value, strict=False):
            for key, cell in row.entries:
                if self._flow(old[key.text]) != (written := self._flow(new[key.text])):
                    yield _Splice(cell.start, cell.end, written)

    def _append(self, items: NodeSpan, values: Sequence[Any]) -> Iterator[_Splice]:
        last = items.children[-1]
        if items.is_flow:
            gap = self._gap_before(last)
            yield _Splice(last.end, last.end, "".join(f",{gap}{self._flow(value)}" for value in values))
        else:
            end = self._line_end(last.end)
            yield _Splice(end, end, self._block(values, self._column(self._text.rindex("-", 0, last.start))))

    def _make_list(self, key: NodeSpan, query: NodeSpan, added: str) -> _Splice:
        """One query becomes the first of two, and keeps its spelling and its comment."""
        if self._mapping.is_flow:
            return _Splice(query.start, query.end, f"[{self._text[query.start : query.end]}, {self._flow(added)}]")
        end, indent = self._line_end(query.end), self._indent + 2
        first = re.sub(r"(?<=[\r\n])(?=[^\r\n])", "  ", self._text[query.start : end])
        colon = self._text[key.end : query.start].rstrip()
        return _Splice(key.end, end, f"{colon}{self._break(indent)}- {first}{self._block([added], indent)}")

    def _replace(self, key: NodeSpan, old: NodeSpan, name: str, values: Sequence[Any]) -> _Splice:
        """The comments within the old value are kept above the field."""
        end = old.end if self._mapping.is_flow else self._line_end(old.end)
        edges = [key.end, *(edge for each in old.scalars() for edge in (self._text_start(each), each.end)), end]
        between = (self._text[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True))
        comments = (comment for gap in between for comment in re.findall(r"#[^\r\n]*", gap))
        return _Splice(key.start, end, self._break(self._indent).join([*comments, self._field(name, values)]))

    def _text_start(self, scalar: NodeSpan) -> int:
        """A comment may follow the | or > that opens a block of text."""
        return self._line_end(scalar.start) if self._text.startswith(("|", ">"), scalar.start) else scalar.start

    def _add(self, name: str, values: Sequence[Any]) -> _Splice:
        key, last = self._mapping.entries[-1]
        if self._mapping.is_flow:
            return _Splice(last.end, last.end, f",{self._gap_before(key)}{self._field(name, values)}")
        end = self._line_end(last.end)
        if self._is_open_ended(last):
            return _Splice(key.start, key.start, self._field(name, values) + self._break(self._indent))
        return _Splice(end, end, self._break(self._indent) + self._field(name, values))

    def _is_open_ended(self, value: NodeSpan) -> bool:
        """Whether it ends in a block of text that would gain or lose a line break if a field came next."""
        return any(
            self._text_start(each) > each.start and (each.end == len(self._text) or each.text.endswith("\n\n"))
            for each in list(value.scalars())[-1:]
        )

    def _field(self, name: str, values: Sequence[Any]) -> str:
        if self._mapping.is_flow or not values:
            return f"{self._flow(name)}: {self._flow(values)}"
        return f"{name}:{self._block(values, self._indent + 2)}"

    def _block(self, values: Sequence[Any], indent: int) -> str:
        items = (as_yaml([each], width=10**6) if isinstance(each, str) else f"- {self._flow(each)}" for each in values)
        return "".join(self._break(indent if line else 0) + line for item in items for line in item.splitlines())

    def _flow(self, value: Any) -> str:
        return flow(value, as_json=self._as_json)

    def _gap_before(self, item: NodeSpan) -> str:
        """A line break if the item starts its line, so that the next one is laid out alike."""
        column = self._column(item.start)
        before = self._text[item.start - column : item.start]
        return " " if before.strip() else self._newline + before

    def _break(self, indent: int) -> str:
        return self._newline + " " * indent

    def _column(self, at: int) -> int:
        return at - 1 - max(self._text.rfind(char, 0, at) for char in "\r\n")

    def _line_end(self, at: int) -> int:
        rest = _LINE_END.match(self._text, at)
        return rest.end() if rest else at


def _has_same_shape(items: NodeSpan, edit: FieldEdit) -> bool:
    """Whether the list only grows or has cells changed, so that each item can stay where it is."""
    if items.kind != "list" or not len(items.children) == len(edit.old) <= len(edit.value):
        return False
    return all(
        isinstance(new, str)
        or (
            {key.text for key, _ in row.entries} == new.keys()
            and all(cell.kind == "scalar" and cell.start < cell.end for _, cell in row.entries)
        )
        for row, new in zip(items.children, edit.value, strict=False)
    )
