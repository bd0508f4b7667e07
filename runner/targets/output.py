"""Reads what a command or an MCP tool gave as a reply."""

import re
from collections.abc import Sequence
from typing import Any

from runner.core import jsonio
from runner.core.errors import Fault
from runner.core.reply import Reply
from runner.core.text import clip
from runner.targets.http.rules import Extract, Extractor
from runner.targets.protocol import to_reply

_SCORED = ("answer", "rows", "sql", "refusal", "intent", "steps")
_REPLY_LINE = re.compile(rf'^\{{\s*"(?:{"|".join(_SCORED)})"', re.M)
_NOT_JSON = "the output was read as text, since it is not one JSON object; logs belong on the standard error"
_OTHER_JSON = "the output was read as text, since its JSON has no answer, rows or sql; set extract to read its parts"


def read_output(text: str, extract: Extract | None, data: Any = None) -> Reply:
    """JSON is read by `extract`, or else in the default protocol. Anything else is the answer, as text.

    `data` is the JSON, where it came apart from the text.
    """
    if data is None:
        data = _parsed(text)
    if extract:
        try:
            fields = Extractor(extract).whole_reply(text if data is None else data)
            if extract.answer == "@" and isinstance(data, int | float):
                fields["answer"] = text.strip() or data  # as it was written: 1.50 is not 1.5
            return to_reply(fields)
        except Fault as fault:
            raise Fault(f"{fault}; the output starts: {clip(text)}") from None
    if isinstance(data, dict) and (data.get("error") or not data.keys().isdisjoint(_SCORED)):
        return to_reply(data)
    if not text.strip():
        raise Fault("the reply has no text, and no answer, rows or sql")
    doubt = _OTHER_JSON if isinstance(data, dict | list) else _NOT_JSON if _REPLY_LINE.search(text) else None
    return Reply(answer=text.strip(), steps_unknown=True, warnings=(doubt,) if doubt else ())


def parsed_rows(texts: Sequence[str]) -> list[Any] | None:
    """Rows that an MCP tool gave only as text: one JSON array, or one object in each of several texts."""
    values = list(map(_parsed, texts))
    rows = values[0] if len(values) == 1 else values or None
    return rows if isinstance(rows, list) and all(isinstance(row, dict) for row in rows) else None


def _parsed(text: str) -> Any:
    try:
        return jsonio.loads(text)
    except ValueError:
        return None
