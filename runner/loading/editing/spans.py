"""Where each value of a YAML or JSON text starts and ends."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import yaml

_JSON_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class NotEditable(Exception):
    """Its message says why, as in "its turns are written elsewhere"."""


class NodeSpan(NamedTuple):
    kind: Literal["scalar", "alias", "list", "mapping"]
    start: int
    end: int  # just after its last character, without the comments and empty lines that follow
    text: str = ""  # of a scalar
    is_flow: bool = False  # a list or mapping in brackets
    children: tuple["NodeSpan", ...] = ()  # a mapping's keys and values take turns

    @property
    def entries(self) -> list[tuple["NodeSpan", "NodeSpan"]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True)) if self.kind == "mapping" else []

    def entry(self, name: str) -> tuple["NodeSpan", "NodeSpan"] | None:
        return next((each for each in self.entries if each[0].text == name), None)

    def require(self, name: str) -> "NodeSpan":
        if not (found := self.entry(name)) or found[1].kind != "list":
            raise NotEditable(f"its {name} are written elsewhere")
        return found[1]

    def scalars(self) -> Iterator["NodeSpan"]:
        if self.kind == "scalar":
            yield self
        for child in self.children:
            yield from child.scalars()


def yaml_span(text: str) -> NodeSpan:
    """The first document of a text that is known to load."""
    next_event = yaml.CBaseLoader(text).get_event
    try:
        while not isinstance(event := next_event(), yaml.NodeEvent):
            pass
        return _from_events(text, event, next_event)
    except yaml.YAMLError:
        raise NotEditable("it cannot be read as YAML") from None


def _from_events(text: str, event: Any, next_event: Callable[[], Any]) -> NodeSpan:
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        return NodeSpan("alias", start, end)
    if isinstance(event, yaml.ScalarEvent):
        return NodeSpan("scalar", start, start + len(text[start:end].rstrip(" \r\n")), event.value)
    children = []
    while type(child := next_event()) not in (yaml.MappingEndEvent, yaml.SequenceEndEvent):
        children.append(_from_events(text, child, next_event))
    end = child.end_mark.index if event.flow_style else children[-1].end
    is_mapping = isinstance(event, yaml.MappingStartEvent)
    return NodeSpan("mapping" if is_mapping else "list", start, end, "", bool(event.flow_style), tuple(children))


def json_span(text: str, start: int) -> NodeSpan:
    """The value at this place, in a text that is known to load."""
    if text[start] not in "[{":
        value, end = _DECODER.raw_decode(text, start)
        return NodeSpan("scalar", start, end, str(value))
    children, at = [], start + 1
    while (gap := _JSON_GAP.match(text, at)) and text[gap.end()] not in "]}":
        children.append(json_span(text, gap.end()))
        at = children[-1].end
    end = (gap.end() if gap else at) + 1
    return NodeSpan("list" if text[start] == "[" else "mapping", start, end, "", True, tuple(children))
