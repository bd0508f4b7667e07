"""Masks secret values in any text, in case a server echoes one or a case holds one.

Text that may be scored again gets a tagged mask, such as `***[3fa9c2e1]`. The tag is a checksum, so `restore` can put
the secret back when it is known from somewhere else.
"""

import hashlib
import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from functools import cache, cached_property
from typing import Any, TypeVar, cast

from runner.core.text import CUT

T = TypeVar("T")

MASK = "***"
SHORTEST = 8  # masking a password like "admin" by value would corrupt ordinary rows
TAGGED = re.compile(r"\*\*\*\[[0-9a-f]{8}\]")

_CUT_HERE = re.compile(rf"[\\%&#;\w]{{0,9}}(?={CUT})")  # perhaps in the middle of an escape
_WORDS = (re.compile(r"\S+"), re.compile(r"[\w-]+"), re.compile(r"""[^\s'"(),;:?]*[^\s'"(),;:?.!]"""))


@cache
def _spellings(char: str) -> tuple[str, ...]:
    """One character as JSON, a URL or HTML may write it, also when that text has been escaped again."""
    units, octets = char.encode("utf-16-be", "replace").hex(" ", 2), char.encode(errors="replace").hex(" ")
    found = {char, html.escape(char), f"&#{ord(char)};", "+" if char == " " else char}
    for cased in (str.lower, str.upper):
        escapes = ["".join(f"\\u{unit}" for unit in cased(units).split()), json.dumps(char)[1:-1].replace("/", "\\/")]
        found.update(escape.replace("\\", "\\" * depth) for escape in escapes for depth in (1, 2, 4))
        found.update("".join(sign + octet for octet in cased(octets).split()) for sign in ("%", "%25"))
        found.add(f"&#x{cased(f'{ord(char):x}')};")
    return tuple(found | ({'\\\\\\"'} if char == '"' else set()))


class _Secret:
    def __init__(self, value: str) -> None:
        self.value = value
        # Encoders leave letters and digits alone, so this part is there unless they escape everything.
        self._anchor = max(re.findall("[A-Za-z0-9]*", value[:SHORTEST]), key=len)

    @cached_property
    def _start(self) -> re.Pattern[str]:
        choices = ("|".join(map(re.escape, _spellings(char))) for char in self.value[:SHORTEST])
        return re.compile("".join(f"(?:{each})" for each in choices))

    def may_be_in(self, text: str) -> bool:
        return (self._anchor in text or "\\u00" in text) and self._start.search(text) is not None

    def replace(self, text: str, mask: Callable[[str], str]) -> str:
        parts, done, at = [], 0, 0
        while found := self._start.search(text, at):
            at = found.start() + 1
            if end := self._end(text, found.start()):
                parts += [text[done : found.start()], mask(text[found.start() : end])]
                done = at = end
        return "".join([*parts, text[done:]])

    def _end(self, text: str, start: int) -> int | None:
        """Where it ends, in any mix of spellings, or where `clip` cut it short."""
        if text.startswith(self.value, start):
            return start + len(self.value)
        ends = {start}
        for char in self.value:
            reached = ends
            ends = {at + len(each) for at in reached for each in _spellings(char) if text.startswith(each, at)}
            if not ends:
                return next((cut.end() for at in reached if (cut := _CUT_HERE.match(text, at))), None)
        return max(ends)


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values: list[str] = []
        self.add(*values)

    def add(self, *values: str) -> None:
        """Mask these from now on too, as for a token that is fetched during a run."""
        known = {value for value in (*self.values, *values) if len(value) >= SHORTEST}
        ordered = sorted(known, key=lambda value: (-len(value), value))
        self._secrets = [_Secret(value) for value in ordered]  # replaced whole, since threads read it
        self.values = ordered

    def __bool__(self) -> bool:
        return bool(self.values)

    def may_be_in(self, document: bytes) -> bool:
        """A quick test of encoded JSON, which spares nearly every result a call to `mask`."""
        text = document.decode(errors="replace") if self.values else ""
        return any(secret.may_be_in(text) for secret in self._secrets)

    def mask(self, value: Any) -> Any:
        """Mask text, or all the text within lists and mappings."""
        return _map_text(value, lambda text: self._replace(text, lambda _: MASK))

    def tag(self, value: Any) -> Any:
        """As `mask`, with tagged masks."""
        return _map_text(value, lambda text: self._replace(text, _tagged))

    def tag_verbatim(self, text: str) -> str:
        """Tag only the spelling that `restore` can put back from these secrets."""
        for value in self.values:
            text = text.replace(value, _tagged(value))
        return text

    def _replace(self, text: str, mask: Callable[[str], str]) -> str:
        for secret in self._secrets:
            if secret.may_be_in(text):
                text = secret.replace(text, mask)
        return text


def restore(value: T, known: Any) -> T:
    """Put back each tagged secret that is a text within `known`, or a word of one. Any other stays masked."""
    if not has_tags(value):
        return value
    texts = {text for text in _texts(known) if len(text) >= SHORTEST}
    words = {word for text in texts for pattern in _WORDS for word in pattern.findall(text) if len(word) >= SHORTEST}
    by_tag = {_tagged(text): text for text in texts | words}
    return cast(T, _map_text(value, lambda text: TAGGED.sub(lambda found: by_tag.get(found[0], found[0]), text)))


def has_tags(value: Any) -> bool:
    return any(MASK in text and TAGGED.search(text) for text in _texts(value))


def _tagged(secret: str) -> str:
    return f"{MASK}[{hashlib.blake2b(secret.encode(errors='replace'), digest_size=4).hexdigest()}]"


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {_map_text(key, change): _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_map_text(item, change) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{each.name: _map_text(getattr(value, each.name), change) for each in fields(value)})
    return value


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _texts(item)
    elif is_dataclass(value):
        yield from _texts([getattr(value, each.name) for each in fields(value)])
