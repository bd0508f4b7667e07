"""YAML, built from libyaml's events: that gives lines, our own typing of scalars, and a long list item by item."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, SequenceStartEvent

from runner.core.text import clip
from runner.loading.nodes import Diagnostics, MappingNode, PlainScalar, SequenceNode

MAX_DEPTH = 64
TOO_DEEP = f"nesting is deeper than the limit of {MAX_DEPTH} levels"
# Written out, a file's aliases may come to this many characters, plus so many for each character of the file.
ALIAS_ALLOWANCE = 16_000_000
ALIAS_RATIO = 100

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_STANDARD = "tag:yaml.org,2002:"
_TEXT_TAGS = ("!", _STANDARD + "str")
_TAGS = {*_TEXT_TAGS, *(_STANDARD + name for name in ("int", "float", "bool", "null", "timestamp", "map", "seq"))}
_HINTS = {
    "```": "remove the ``` lines around the file",
    "\u00a0": "replace the no-break spaces, which come with text from a web page, by plain ones",
    "\t": "indent with spaces, not tabs",
    "mapping values are not allowed": "put quotes around text that holds a colon, and check the indentation",
    "cannot start any token": "put quotes around text that starts with @, % or `",
    "expected ',' or": "inside [ ] and { }, put quotes around text that holds ${...}, brackets, commas or #",
    "expected key": "check the indentation, and that quotes enclose the whole of a value",
    "unknown escape": "use single quotes around text that holds a backslash",
}

Items = Iterator[tuple[Any, int]]  # each with its line
# Takes the top-level fields read so far and the items of `cases`. What it returns stands in for the list.
CaseSink = Callable[[MappingNode, Items], Any]


def read_yaml(path: Path, diagnostics: Diagnostics, sink: CaseSink | None = None) -> MappingNode | None:
    """Read a file whose top level is a mapping. Return None where it cannot be read to the end."""
    try:
        with path.open("rb") as stream:
            top = _Parser(stream, diagnostics, sink, _number_signs(path)).document()
        if top is None:
            return MappingNode()
        if not isinstance(top, MappingNode):
            raise _FatalYamlError("TYPE_MISMATCH", 1, "the file must be a mapping of fields, each as `field: value`")
        return top.only({key for key in top if not key.startswith("x-")})  # those are a place to define anchors
    except OSError as error:
        diagnostics.error("UNREADABLE_FILE", 1, f"cannot read this file: {error.strerror}")
    except _FatalYamlError as refusal:
        diagnostics.error(*refusal.args)
    except yaml.MarkedYAMLError as error:
        diagnostics.error("MALFORMED_YAML", *_syntax_error(error, path))
    except yaml.reader.ReaderError as error:
        with path.open("rb") as stream:
            line = stream.read(error.position).count(b"\n") + 1
        diagnostics.error("MALFORMED_YAML", line, f"{error.reason}; save the file as UTF-8 text")
    return None


def read_cell(text: str) -> Any:
    """Read YAML or JSON that stands within another file. Raise ValueError if it is neither."""
    own = Diagnostics("")
    try:
        value = _Parser(text, own).document()
    except _FatalYamlError as refusal:
        raise ValueError(refusal.args[2]) from None
    except yaml.YAMLError as error:
        raise ValueError(getattr(error, "problem", "it holds a control character")) from None
    if own.problems:
        raise ValueError(own.problems[0].message)
    return value


def _number_signs(path: Path) -> dict[int, int]:
    """The line and column of each # before a digit, as in "our #1 store". YAML takes it for a comment, unseen."""
    if not path.is_file():  # a pipe can be read only once
        return {}
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        found = ((row, re.search(r" #\d", text)) for row, text in enumerate(stream) if " #" in text)
        return {row: sign.start() for row, sign in found if sign}


def _syntax_error(error: yaml.MarkedYAMLError, path: Path) -> tuple[int, str]:
    """libyaml tells what it expected. The usual cause is told as well, from the lines around if they show it."""
    message = str(error.problem).replace("exceeded maximum nesting depth", TOO_DEEP)  # it looks ahead of us
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    start = error.context_mark.line + 1 if error.context_mark else line
    if start != line:
        message += f" {error.context} that starts on line {start}"
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        evidence = "".join(islice(stream, max(line - 2, 0), line)) + message
    return line, message + next((f"; {hint}" for sign, hint in _HINTS.items() if sign in evidence), "")


class _FatalYamlError(Exception):
    """A code, a line and a message, after which there is no reading on."""


class _Anchor(NamedTuple):
    value: Any
    size: int  # in characters, with its own aliases written out
    height: int


class _Parser:
    def __init__(
        self,
        stream: IO[bytes] | str,
        diagnostics: Diagnostics,
        sink: CaseSink | None = None,
        signs: dict[int, int] | None = None,
    ) -> None:
        self._signs = signs or {}
        self._next: Callable[[], Any] = yaml.CBaseLoader(stream).get_event
        self._diagnostics = diagnostics
        self._sink = sink
        self._anchors: dict[str, _Anchor] = {}
        self._aliased = 0  # characters that aliases have stood for
        self._deepest = 0
        self._closing: Any = None  # the event that closed the last list or mapping

    def document(self) -> Any:
        top = None
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if not isinstance(event, yaml.NodeEvent):
                continue
            line = _line(event)
            if top is not None and getattr(event, "value", None) != "":
                raise _FatalYamlError(
                    "MALFORMED_YAML", line, "a second document starts here; give it a file of its own"
                )
            top = self._value(event, 0) if top is None else top
        return top

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is AliasEvent:
            return self._alias(event, depth)
        if event.anchor is not None:
            return self._anchored(event, depth)
        if event.tag is not None and event.tag not in _TAGS:
            message = "this tag is not supported; put quotes around text that starts with !"
            self._diagnostics.error("MALFORMED_YAML", _line(event), message)
        if type(event) is ScalarEvent:
            if event.style or event.tag in _TEXT_TAGS:
                return event.value
            if self._signs:
                self._warn_if_cut(event.value, event.end_mark)
            return None if event.value in _NULLS else PlainScalar(event.value)
        if depth >= self._deepest:
            self._reach(depth + 1, event)
        if type(event) is MappingStartEvent:
            return self._mapping(event, depth + 1)
        sequence = SequenceNode()
        for item, line in self._items(depth + 1):
            sequence.add(item, line)
        return sequence

    def _warn_if_cut(self, text: str, end: Any) -> None:
        if self._signs.get(end.line) == end.column:
            message = f'the value ends as "{clip(text, 60)}", since # starts a comment; put quotes around all of it'
            self._diagnostics.warn("DOUBTFUL_VALUE", end.line + 1, message)

    def _items(self, depth: int) -> Items:
        while type(event := self._next()) is not SequenceEndEvent:
            yield self._value(event, depth), event.start_mark.line + 1
        self._closing = event

    def _mapping(self, start: Any, depth: int) -> MappingNode:
        mapping = MappingNode(start.start_mark.line + 1)
        lines = mapping.lines
        while type(event := self._next()) is not MappingEndEvent:
            line = event.start_mark.line + 1
            key = event.value if type(event) is ScalarEvent and event.anchor is None else self._key(event, depth)
            if key in lines:
                self._diagnostics.error("MALFORMED_YAML", line, f'"{key}" is given twice, first on line {lines[key]}')
            lines[key] = line
            key_event, event = event, self._next()
            if depth == 1 and key == "cases" and self._sink and type(event) is SequenceStartEvent:
                mapping[key] = self._sink(mapping, self._items(depth + 1))
                continue
            mapping[key] = value = self._value(event, depth)
            if value is None and start.flow_style and _is_stray(key_event, event):
                message = f'"{key}" stands alone; put quotes around a value that holds a comma'
                self._diagnostics.error("MALFORMED_YAML", line, message)
        self._closing = event
        if "<<" in mapping:
            self._merge(mapping)
        return mapping

    def _key(self, event: Any, depth: int) -> str:
        key = None if isinstance(event, yaml.CollectionStartEvent) else self._value(event, depth)
        if not isinstance(key, str):
            raise _FatalYamlError(
                "MALFORMED_YAML", _line(event), "a key must be text; put quotes around {{...}} and the like"
            )
        return str(key)

    def _merge(self, mapping: MappingNode) -> None:
        merged, line = mapping.pop("<<"), mapping.lines.pop("<<")
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, MappingNode):
                raise _FatalYamlError("MALFORMED_YAML", line, "<< takes a mapping or a list of mappings")
            for key, value in source.items():
                if key not in mapping:
                    mapping.put(key, value, source.lines[key])

    def _anchored(self, event: Any, depth: int) -> Any:
        name, event.anchor = event.anchor, None
        aliased, deepest, self._deepest = self._aliased, self._deepest, depth
        value = self._value(event, depth)
        end = (self._closing if isinstance(value, MappingNode | SequenceNode) else event).end_mark.index
        size = end - event.start_mark.index + self._aliased - aliased
        self._anchors[name] = _Anchor(value, size, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            message = "this alias names no anchor that ends before it; put quotes around text that starts with *"
            raise _FatalYamlError("MALFORMED_YAML", _line(event), message)
        self._aliased += anchor.size
        if self._aliased > ALIAS_ALLOWANCE + ALIAS_RATIO * event.start_mark.index:
            limit = f"{ALIAS_ALLOWANCE:,} characters plus {ALIAS_RATIO} times the file's size"
            raise _FatalYamlError("MALFORMED_YAML", _line(event), f"aliases expand past the limit of {limit}")
        self._reach(depth + anchor.height, event)
        return anchor.value

    def _reach(self, depth: int, event: Any) -> None:
        if depth > MAX_DEPTH:
            raise _FatalYamlError("MALFORMED_YAML", _line(event), TOO_DEEP)
        self._deepest = max(depth, self._deepest)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _is_stray(key: Any, value: Any) -> bool:
    """A key with no colon. To YAML, {sales: 1,204.50} has a column named 204.50, and {city: Paris, TX} one named TX."""
    if getattr(value, "value", None) != "":
        return False
    # Only the marks show a colon, and a space there looks the same. The tail of a number gives itself away.
    is_tail = re.fullmatch(r"\d{3}(\.\d+)?", getattr(key, "value", ""))
    return bool(is_tail or key.end_mark.index == value.start_mark.index)
