"""Checks that a judge's quote is in the step that it names, and says enough to be evidence."""

import re

from runner.core.quotes import fold_quote
from runner.core.reply import Reply
from runner.core.transcript import TraceStep, as_text, trace_steps
from runner.judge.earlier_turns import QUESTION

PHRASE = 12  # characters; a shorter quote would be found by chance unless it stood as whole words
_FILLER = frozenset(
    {"a", "an", "and", "are", "as", "at", "be", "by", "for", "from", "i", "in", "is", "it", "of", "on", "or"}
    | {"that", "the", "this", "to", "was", "were", "with"}
)
# Words that nearly any trace holds, in its queries, in its tools' names, or around their results.
_BOILERPLATE = frozenset(
    {"select", "where", "sql", "query", "run", "execute", "exec", "get", "call", "tool", "data", "input", "output"}
    | {"rows", "columns", "result", "results", "status", "ok", "success"}
)
_SPACED = "0-9A-Za-z\u00c0-\u052f"  # the letters of scripts that put spaces between words


class QuoteIndex:
    """What the agent and its tools wrote, whole. It holds none of a prompt's labels or shortening marks."""

    def __init__(self, reply: Reply, earlier: TraceStep | None = None) -> None:
        self._steps = {each.number: each for each in trace_steps(reply)}
        if earlier:
            written = {label: part for label, part in earlier.parts.items() if not label.endswith(QUESTION)}
            self._steps[earlier.number] = earlier._replace(parts=written)
        self._folded: dict[int, list[str]] = {}

    def doubt(self, step: int | None, quote: str | None, claim: str = "") -> str | None:
        """Why this is no evidence for the claim, or None if it is."""
        if step is None or not quote:
            return "it cites no step and quote"
        if step not in self._steps:
            return f"there is no step {step}"
        sought = fold_quote(quote).strip('"')
        found = [text for text in self._texts(step) if sought in text]
        if not found:
            return f"the quote is not in step {step}"
        if not any(_is_meaningful(sought, text) for text in found):
            return "the quote is too slight to show anything"
        if _is_generic(sought, self._steps[step], claim):
            return "nearly any trace would hold the quote, so it does not show this"
        return None

    def holds(self, text: str) -> bool:
        sought = fold_quote(text)
        return any(sought in part for step in self._steps for part in self._texts(step))

    def _texts(self, number: int) -> list[str]:
        if number not in self._folded:
            step = self._steps[number]
            self._folded[number] = [fold_quote(as_text(part)) for part in (step.tool or "", *step.parts.values())]
        return self._folded[number]


def _is_generic(quote: str, step: TraceStep, claim: str) -> bool:
    """Whether the quote has only boilerplate, and names of the tool or its parameters that the claim does not use."""
    words = set(_words(quote))
    if words == set(_words(as_text(step.parts.get("answer", "")))):
        return False
    if step.tool and step.tool in quote and re.search(rf"(?<!\w){re.escape(step.tool)}(?!\w)", claim):
        return False
    given = step.parts.get("input")
    names = set(_words(" ".join([step.tool or "", *map(str, given if isinstance(given, dict) else ())])))
    telling = words - _BOILERPLATE - _FILLER
    if not telling:
        return bool(words & _BOILERPLATE)  # filler alone has got this far only as a value, such as 'IT'
    claimed = {word[:5].removesuffix("s") for word in _words(claim)}
    return telling <= names and not any(word[:5].removesuffix("s") in claimed for word in telling)


def _words(text: str) -> list[str]:
    """In lower case, with names such as run_sql and runSql taken apart."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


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
