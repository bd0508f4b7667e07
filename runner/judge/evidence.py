"""Checks that a judge's quote is in the step that it names, and is long enough to be evidence."""

import re

from runner.core.reply import Reply
from runner.core.transcript import as_text, trace_steps

PHRASE = 12  # characters; a shorter quote would be found by chance unless it stood as whole words
_FILLER = frozenset(
    {"a", "an", "and", "are", "as", "at", "be", "by", "for", "from", "i", "in", "is", "it", "of", "on", "or"}
    | {"that", "the", "this", "to", "was", "were", "with"}
)
_SPACED = "0-9A-Za-z\u00c0-\u052f"  # the letters of scripts that put spaces between words
_ESCAPE = re.compile(r"((?:\\+u[0-9a-fA-F]{4})+)|\\+([\"/nrtbf]?)")  # a run of backslashes is JSON within JSON
_LOOSE_SPACE = re.compile(r" (?:(?!\w)|(?<!\w ))")


class QuoteIndex:
    """What the agent and its tools wrote, whole. It holds none of a prompt's labels or shortening marks."""

    def __init__(self, reply: Reply) -> None:
        self._steps = {each.number: [each.tool or "", *each.parts.values()] for each in trace_steps(reply)}
        self._texts: dict[int, list[str]] = {}

    def doubt(self, step: int | None, quote: str | None) -> str | None:
        """Why this is no evidence, or None if it is."""
        if step is None or not quote:
            return "it cites no step and quote"
        if step not in self._steps:
            return f"there is no step {step}"
        if step not in self._texts:
            self._texts[step] = [_fold(as_text(part)) for part in self._steps[step]]
        sought = _fold(quote).strip('"')
        found = [text for text in self._texts[step] if sought in text]
        if not found:
            return f"the quote is not in step {step}"
        if not any(_is_meaningful(sought, text) for text in found):
            return "the quote is too slight to show anything"
        return None


def _is_meaningful(quote: str, text: str) -> bool:
    words = re.findall(r"[^\W_]+", quote.casefold())
    if words and len(text) - len(quote) < PHRASE and words == re.findall(r"[^\W_]+", text.casefold()):
        return True  # all that was said, such as the answer "7."
    letters = sum(map(len, words))
    is_value = any(f"{mark}{quote.strip(mark)}{mark}" in text for mark in "'\"")  # 'IT' and "OR" are places
    if letters < 2 or (_FILLER.issuperset(words) and not is_value):
        return False
    start = f"(?<![{_SPACED}])" if re.match(f"[{_SPACED}]", quote[0]) else ""
    end = f"(?![{_SPACED}])" if re.match(f"[{_SPACED}]", quote[-1]) else ""
    return letters >= PHRASE or re.search(start + re.escape(quote) + end, text) is not None


def _fold(text: str) -> str:
    """Undo JSON's escapes, drop other backslashes, and keep white space only as one space between two words."""
    return _LOOSE_SPACE.sub("", " ".join(_ESCAPE.sub(_unescape, text).replace("\b", " ").split()))


def _unescape(found: re.Match[str]) -> str:
    code_units, letter = found.groups()
    if code_units:
        return bytes.fromhex(re.sub(r"\\+u", "", code_units)).decode("utf-16-be", "replace")
    return " " if letter.isalpha() else letter
