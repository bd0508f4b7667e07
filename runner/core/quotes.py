"""The form in which a judge's quote is looked for, by the check on it and by the pages that mark it."""

import re

_ESCAPE = re.compile(r"((?:\\+u[0-9a-fA-F]{4})+)|\\+([\"/nrtbf]?)")  # a run of backslashes is JSON within JSON
_LOOSE_SPACE = re.compile(r" (?:(?!\w)|(?<!\w ))")


def fold_quote(text: str) -> str:
    """Undo JSON's escapes, drop other backslashes, and keep white space only as one space between two words."""
    return _LOOSE_SPACE.sub("", " ".join(_ESCAPE.sub(_unescape, text).replace("\b", " ").split()))


def _unescape(found: re.Match[str]) -> str:
    code_units, letter = found.groups()
    if code_units:
        return bytes.fromhex(re.sub(r"\\+u", "", code_units)).decode("utf-16-be", "replace")
    return " " if letter.isalpha() else letter
