"""Finds the JSON objects in a model's text, among prose and fences, and reads them leniently."""

import re
from collections.abc import Iterator
from typing import Any

import json_repair

from runner.core.errors import Fault
from runner.core.text import clip

MAX_DEPTH = 20
_OPENING = re.compile(r"""\{\s*+(?:["'“]|\w++\s*+:|/[/*])""")
_TOKEN = re.compile(
    r"""(?P<string> (?<!\\)"(?:[^"\\]|\\.)*+" | (?<![\w\\])'(?:[^'\\\n]|\\.)*+' ) (?P<is_key>\s*+:)? | [{}]""",
    re.VERBOSE | re.DOTALL,
)


def object_texts(text: str) -> Iterator[str]:
    """Each outermost object. The library would finish half an object, or merge two, so it is given one at a time."""
    end = 0
    while opening := _OPENING.search(text, end):
        end = _end_of_object(text, opening.start())
        yield text[opening.start() : end]


def parse(object_text: str) -> Any:
    """Takes trailing commas, comments, single or missing quotes, raw line breaks, and Python's True and None."""
    try:
        return json_repair.loads(object_text)
    except (ValueError, RecursionError):
        raise Fault("the reply is not one JSON object") from None


def _end_of_object(text: str, start: int) -> int:
    keys: list[set[str]] = []  # of each object that is open
    for token in _TOKEN.finditer(text, start):
        if token[0] == "{":
            keys.append(set())
            if len(keys) > MAX_DEPTH:
                raise Fault(f"the reply's JSON is nested more than {MAX_DEPTH} deep")
        elif token[0] == "}":
            keys.pop()
            if not keys:
                return token.end()
        elif token["is_key"]:
            if (key := token["string"][1:-1]) in keys[-1]:
                raise Fault(f'an object has "{clip(key)}" twice')
            keys[-1].add(key)
    raise Fault("the reply is not one JSON object: a brace is never closed")
