"""Folds the events of a stream into the fields of one reply."""

import re
from collections.abc import Mapping
from typing import Any

from runner.core import jsonio
from runner.core.errors import Fault
from runner.core.text import clip
from runner.net.events import UNNAMED, Event
from runner.targets.http.rules import Extractor

_CONTENT = ("delta", "answer", "rows", "moreRows", "refusal")
_TEXT = ("delta", "answer", "refusal", "sql")
# Such as AG-UI's RUN_ERROR, Agno's RunError, and OpenAI's response.failed and thread.run.failed.
_FAILURE = re.compile(r"error|(?:thread\.)?(?:run|response)[._-]?(?:error|failed)", re.IGNORECASE)


class StreamFolder:
    """Steps, pieces of the answer and further rows add up. Any other field keeps its last value."""

    def __init__(self, by_name: Mapping[str, Extractor], others: Extractor | None) -> None:
        self._by_name = by_name
        self._others = others
        self._fields: dict[str, Any] = {}
        self._pieces: list[str] = []
        self.deltas = 0  # how many events have added text to the answer
        self._rows: list[Any] | None = None
        self._steps: list[Any] = []

    def add(self, event: Event) -> bool:
        """Return whether the event held some of the answer. Raise `Fault` if it reports an error of the server."""
        if event.name == "ping":
            return False
        data, is_json = parsed(event.data)
        name = event_name(event, data)
        extractor = self._by_name.get(name) or self._by_name.get(event.name)
        is_failure = _FAILURE.fullmatch(name)
        if is_failure and name not in self._by_name:
            raise _reported(event)
        part = self._read(event, name, data, is_json, extractor or self._others)
        has_content = any(part.get(field) for field in _CONTENT)
        steps = [part["steps"]] if isinstance(part.get("steps"), dict) else part.get("steps")
        if isinstance(steps, list):
            self._steps += steps
        if isinstance(data, dict) and data.get("error") and not is_failure:
            has_step = isinstance(steps, list) and any(map(_is_step, steps))
            if not ("tool" in name.lower() or _is_step(data) or (has_step and not has_content)):
                raise _reported(event)
            self._fail_step(data, has_step)
        if isinstance(part.get("delta"), str):
            self._pieces.append(part["delta"])
            self.deltas += bool(part["delta"])
        self._add_rows(part)
        self._fields |= part
        return has_content

    @property
    def has_trace(self) -> bool:
        """Without any `steps`, the steps that failed are known, but not the others."""
        return "steps" in self._fields

    def fields(self) -> dict[str, Any]:
        fields = dict(self._fields)
        if any(self._pieces) and not fields.get("answer"):  # a first or last event often holds an empty one
            fields["answer"] = "".join(self._pieces)
        if self._rows is not None:
            fields["rows"] = self._rows
        if self._steps:
            fields["steps"] = self._steps
        return fields

    def _read(self, event: Event, name: str, data: Any, is_json: bool, extractor: Extractor | None) -> dict[str, Any]:
        whole = [field for field in _TEXT if extractor and extractor.rules.get(field) == "@"]
        if not is_json and not whole and event.data.startswith('{"'):
            raise Fault(f"an event is broken JSON: {clip(event.data)}")
        if extractor is None:
            if self._by_name and (name != UNNAMED or not isinstance(data, dict)):
                return {}
            if not isinstance(data, dict):
                raise Fault(f'an event is not a JSON object: {clip(event.data)}; to read text, extract {{delta: "@"}}')
            return {field: value for field, value in data.items() if value is not None}
        # A piece of text may happen to be JSON, such as " 1.50" or "null", and must stay as it was written.
        is_encoded = isinstance(data, str) and event.data == event.data.strip()
        return extractor(data) | ({} if is_encoded else dict.fromkeys(whole, event.data))

    def _add_rows(self, part: dict[str, Any]) -> None:
        if "rows" in part and (part["rows"] != [] or "moreRows" not in self._fields):
            self._rows = list(part["rows"]) if isinstance(part["rows"], list) else None
        if (more := part.get("moreRows")) is not None:
            is_one_row = not isinstance(more, list) or not all(isinstance(row, dict | list) for row in more)
            self._rows = self._rows or []
            self._rows += [more] if is_one_row else more

    def _fail_step(self, data: dict[str, Any], has_step: bool) -> None:
        """Give the error to the event's own step, or else to the latest step of its tool."""
        tool = None if has_step else data.get("tool") or data.get("name")
        steps = [step for step in self._steps if _is_step(step) and tool in (None, step["tool"])]
        if steps:
            steps[-1]["error"] = steps[-1].get("error") or data["error"]
        elif isinstance(tool, str):
            self._steps.append({**data, "tool": tool})


def parsed(text: str) -> tuple[Any, bool]:
    """The data of an event, and whether it is JSON."""
    try:
        return jsonio.loads_in_thread(text), True
    except ValueError:
        return text, False


def event_name(event: Event, data: Any) -> str:
    """JSON lines have no names, and many servers give none to their events, so the data may hold it."""
    if event.name == UNNAMED and isinstance(data, dict):
        return next((data[key] for key in ("event", "type") if isinstance(data.get(key), str)), UNNAMED)
    return event.name


def _is_step(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("tool"), str)


def _reported(event: Event) -> Fault:
    return Fault(f"the stream reported an error: {clip(event.data)}", "server")
