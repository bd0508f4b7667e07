"""Reads what a command or an MCP tool gave as a reply."""

import re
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


def read_output(text: str, extract: Extract | None, data: Any = None) -> Reply:
    """JSON is read by `extract`, or else in the default protocol. Anything else is the answer, as text.

    `data` is the JSON, where it came apart from the text.
    """
    if data is None:
        data = _parsed(text)
    if extract:
        try:
            return to_reply(Extractor(extract).whole_reply(text if data is None else data))
        except Fault as fault:
            raise Fault(f"{fault}; the output starts: {clip(text)}") from None
    if isinstance(data, dict) and (data.get("error") or not data.keys().isdisjoint(_SCORED)):
        return to_reply(data)
    if not text.strip():
        raise Fault("the reply has no text, and no answer, rows or sql")
    return Reply(answer=text.strip(), steps_unknown=True, warnings=(_NOT_JSON,) if _REPLY_LINE.search(text) else ())


def _parsed(text: str) -> Any:
    try:
        return jsonio.loads(text)
    except ValueError:
        return None
