"""Finds the paths in a raw reply that look like the answer, the rows and the SQL, and proposes rules for them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from runner.core import jsonio
from runner.core.reply import Reply
from runner.core.sqltext import sql_of
from runner.net.events import UNNAMED, EventParser, LineParser
from runner.targets.http.stream import event_name, parsed

Rules = dict[str, str]

_NAMES = {
    "answer": re.compile("answer|text|content|message|response|output|result|summary|reply|delta|token", re.I),
    "rows": re.compile("rows|data|records|results?|table|values|items", re.I),
    "columns": re.compile("col|header|heading|field|names|schema", re.I),
}
_NOT_CONTENT = re.compile(r"(?:^|_)(?:id|type|role|event|status|state|error|model|url|title|suggestions?)$", re.I)
_OTHER_SPEAKER = re.compile(r"=='(?:user|human|system|tool)'|think|thought|reason|status|progress", re.I)
_DEEPEST = 12
_NAMED_ANSWER = 4  # the least score of a text whose path says "answer"
_ADDS_UP = {"answer": "delta", "rows": "moreRows"}


class SuggestedRule(NamedTuple):
    score: float
    field: str
    path: str


def suggest_rules(raw: bytes, question: str) -> dict[str, Any]:
    """Settings for a target, such as `{"extract": {"answer": "result.text"}}`. It is empty if nothing fits."""
    try:
        rules = _best(_candidates(jsonio.loads(raw.removeprefix(b"\xef\xbb\xbf")), question))
    except ValueError:
        return _for_stream(raw, question)
    return {"extract": rules} if rules else {}


def _for_stream(raw: bytes, question: str) -> dict[str, Any]:
    parser = LineParser() if raw.lstrip().startswith(b"{") else EventParser()
    events = [event for event in parser.feed(raw) + parser.finish() if event.data != "[DONE]"]
    if not events:
        return {"extract": {"answer": "@"}} if raw.strip() and not raw.lstrip().startswith(b"<") else {}
    seen: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for event in events:
        data = parsed(event.data)[0]
        name = event_name(event, data)
        text = data if isinstance(data, dict | list | str) else event.data
        found = list(_candidates(text, question, name)) if name not in ("ping", "error") else []
        for score, field, path in _without_caption(found, len(events)):
            seen[field, name, path].append(score - 4 * bool(_OTHER_SPEAKER.search(name)))
    best = {field: (name, path) for field, name, path in sorted(seen, key=lambda key: (max(seen[key]), len(seen[key])))}
    by_name: dict[str, Rules] = defaultdict(dict)
    for field, (name, path) in best.items():
        if field != "columns" or "rows" in best:
            by_name[name][_ADDS_UP.get(field, field) if len(seen[field, name, path]) > 1 else field] = path
    return {"extract": by_name[UNNAMED]} if by_name.keys() == {UNNAMED} else {"events": dict(by_name)} if best else {}


def _best(candidates: Iterator[SuggestedRule]) -> Rules:
    best = {field: path for _, field, path in sorted(candidates, key=lambda each: each.score)}
    return {field: best[field] for field in ("answer", "rows", "columns", "sql") if field in best}


def _candidates(value: Any, question: str, key: str = "", path: str = "", depth: int = 0) -> Iterator[SuggestedRule]:
    """`key` is the name under which the value stands, and `path` is its JMESPath."""
    if isinstance(value, str):
        yield from _of_text(value, question, key, path)
    elif isinstance(value, dict) and depth < _DEEPEST:
        for name, item in value.items():
            if "error" in name.lower():
                continue
            step = name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else json.dumps(name)
            yield from _candidates(item, question, name, f"{path}.{step}" if path else step, depth + 1)
    elif isinstance(value, list) and value and depth < _DEEPEST:
        if found := _of_list(value, key, path):
            yield found
        else:
            for step, item in {_selector(item, value): item for item in value[-200:]}.items():
                yield from _without_caption(list(_candidates(item, question, key, path + step, depth + 1)), len(value))


def _without_caption(found: list[SuggestedRule], parts: int) -> list[SuggestedRule]:
    """Where a table is one of several parts of a reply, the text beside it is a caption and not the answer."""
    if parts > 1 and any(each.field == "rows" for each in found):
        return [each for each in found if each.field != "answer" or each.score >= _NAMED_ANSWER]
    return found


def _of_text(text: str, question: str, key: str, path: str) -> Iterator[SuggestedRule]:
    if not text.strip() or text.strip() == question.strip() or _NOT_CONTENT.search(key):
        return
    if sql_of(Reply(answer=text)) == text.strip():
        yield SuggestedRule(1 + ("sql" in key.lower()), "sql", path or "@")
    elif (named := bool(_NAMES["answer"].search(key))) or " " in text.strip() or not path:
        score = 2 * named + _NAMED_ANSWER * ("answer" in path.lower()) + min(len(text.split()), 20) / 20
        yield SuggestedRule(score - 4 * bool(_OTHER_SPEAKER.search(path)), "answer", path or "@")


def _of_list(items: list[Any], key: str, path: str) -> SuggestedRule | None:
    first = items[0]
    if _NAMES["columns"].search(key) and all(isinstance(item, str) for item in items):
        return SuggestedRule(1, "columns", path)
    if _NAMES["columns"].search(key) and all(isinstance(item, dict) and "name" in item for item in items):
        return SuggestedRule(1, "columns", f"{path}[].name")
    named = bool(_NAMES["rows"].search(key))
    if isinstance(first, dict) and not named and (_kind(first) or any(map(_NAMES["answer"].fullmatch, first))):
        return None  # messages, or the parts of one
    cells = [item.values() if isinstance(item, dict) else item for item in items if isinstance(item, dict | list)]
    is_table = len(cells) == len(items) and len({len(row) for row in cells}) == 1 and len(cells[0]) > 0
    if is_table and not any(isinstance(cell, dict | list) for row in cells for cell in row):
        return SuggestedRule(2 * named + min(len(items), 20) / 20, "rows", path or "@")
    return None


def _selector(item: Any, items: list[Any]) -> str:
    """Picks the last item of this one's kind, which holds in more replies than an index would."""
    if isinstance(item, dict):
        rare = (name for name in item if not all(isinstance(other, dict) and name in other for other in items[-200:]))
        if test := _kind(item) or next((name for name in rare if name.isidentifier() and name.isascii()), None):
            return f"[?{test}] | [-1]"
    return "[-1]"


def _kind(item: dict[str, Any]) -> str | None:
    """A JMESPath test for the item's type or role, which it may hold one level down."""
    holders = [("", item), *((f"{name}.", each) for name, each in item.items() if name.isalpha() and name.isascii())]
    for prefix, holder in holders:
        for name in ("type", "role", "kind") if isinstance(holder, dict) else ():
            if isinstance(holder.get(name), str) and re.fullmatch(r"[\w.-]+", holder[name]):
                return f"{prefix}{name}=='{holder[name]}'"
    return None
