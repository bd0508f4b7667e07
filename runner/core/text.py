"""Small helpers for text that people will read."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

CUT = "…"
# Control characters but for tab and newline, and the marks that reverse the direction of text.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def clip(text: str, limit: int = 200) -> str:
    """Shorten text with a mark. `Secrets` knows the mark, so a secret that is cut in two is still masked."""
    return text if len(text) <= limit else text[:limit] + CUT


def printable(text: str) -> str:
    """Show control characters as escapes, so that they cannot drive a terminal or break XML."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    """`printable`, and unable to forge a line of a report."""
    return printable(text).replace("\n", "\\n")


def loosely(text: str) -> str:
    """Text for searching in any letter case, layout and Unicode form."""
    return re.sub(r"\s+", " ", unicodedata.normalize("NFKC", text)).casefold()


def suggest(word: str, known: Iterable[str]) -> str:
    """Return `; did you mean "x"?`, or nothing if no known word is close."""
    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f'; did you mean "{by_folded[close[0]]}"?' if close else ""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
