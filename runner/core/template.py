"""Fills `{{placeholders}}` in parsed data and not in its text, so that no value can break out of its place."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal
from urllib.parse import quote

from runner.core import jsonio

Place = Literal["json", "url", "header", "argument"]

# A name, or a JMESPath expression on a reply of a polled job.
_PLACEHOLDER = re.compile(r"\{\{\s*([\w.-]+|(?:reply|last)[.\[][^{}]*[^{}\s])\s*\}\}")


def placeholders(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield from _PLACEHOLDER.findall(template)
    elif isinstance(template, dict | list | tuple):
        for item in template.values() if isinstance(template, dict) else template:
            yield from placeholders(item)


def fill(template: Any, values: Mapping[str, Any], place: Place = "json") -> Any:
    """Fill a string, or every string in a list or a mapping, with values that are escaped for their place.

    In JSON, a placeholder on its own becomes the value, of whatever type. Anywhere else it becomes text.
    """
    if isinstance(template, dict):
        return {key: fill(item, values, place) for key, item in template.items()}
    if isinstance(template, list | tuple):
        return [fill(item, values, place) for item in template]
    if not isinstance(template, str):
        return template
    if place == "json" and (whole := _PLACEHOLDER.fullmatch(template)):
        return look_up(whole[1], values)
    return _PLACEHOLDER.sub(lambda found: _escape(_as_text(look_up(found[1], values)), place), template)


def fill_known(text: str, values: Mapping[str, str]) -> str:
    """Fill these names and leave any other braces alone, as a prompt may well hold some."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)


def with_samples(url: str) -> str:
    """The URL with a digit for each placeholder, which is valid in any part of it, so that its form can be checked."""
    return _PLACEHOLDER.sub("1", url)


def is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(text))


def look_up(path: str, values: Any) -> Any:
    if path in values:
        return values[path]
    for name in path.split("."):
        if isinstance(values, list) and name.isdecimal() and int(name) < len(values):
            values = values[int(name)]
        else:
            values = values.get(name) if isinstance(values, Mapping) else None
    return values


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else jsonio.dumps(value).decode()


def _escape(text: str, place: Place) -> str:
    if place == "url":
        return quote(text, safe="", errors="replace")
    if place == "header" and not text.isprintable():
        return "".join(char if char.isprintable() else quote(char, errors="replace") for char in text)
    return text
