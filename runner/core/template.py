"""Fills `{{placeholders}}` in JSON. It works on parsed data and not on text, so a value cannot inject JSON."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from runner.core import jsonio

_PLACEHOLDER = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")


def placeholders(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield from _PLACEHOLDER.findall(template)
    elif isinstance(template, dict | list):
        for item in template.values() if isinstance(template, dict) else template:
            yield from placeholders(item)


def fill(template: Any, values: Mapping[str, Any]) -> Any:
    """A placeholder on its own becomes the value, of whatever type. Within other text it becomes text."""
    if isinstance(template, dict):
        return {key: fill(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [fill(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return look_up(whole[1], values)
    return _PLACEHOLDER.sub(lambda found: _as_text(look_up(found[1], values)), template)


def fill_known(text: str, values: Mapping[str, str]) -> str:
    """Fill these names and leave any other braces alone, as a prompt may well hold some."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)


def look_up(path: str, values: Any) -> Any:
    for name in path.split("."):
        values = values.get(name) if isinstance(values, Mapping) else None
    return values


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else jsonio.dumps(value).decode()
