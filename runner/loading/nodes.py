"""Values as a file has them: each knows its line, and a bare scalar is not yet a number."""

import math
import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from runner.core.errors import Problem

# No leading zeros, underscores or colons: 0123 and 12:30 are text. So are numbers too long to be anything but ids.
_WHOLE = "0|[1-9][0-9]{0,99}"
_NUMBER = re.compile(rf"[-+]?(?:({_WHOLE})|(?:(?:{_WHOLE})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?)")
_WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, ".inf": math.inf, "-.inf": -math.inf, ".nan": math.nan}.items()
    for spelling in (word, word.title(), word.upper())
} | {".NaN": math.nan}


class PlainScalar(str):
    """A scalar without quotes. Only its field can say whether `1.10` is a number or a version."""

    __slots__ = ()


class UnresolvedText(str):
    """Text in which a variable still stands as `${NAME}`."""

    __slots__ = ()


class MappingNode(dict[str, Any]):
    __slots__ = ("line", "lines")

    def __init__(self, line: int = 1) -> None:
        self.line = line
        self.lines: dict[str, int] = {}

    def put(self, key: str, value: Any, line: int) -> None:
        self[key] = value
        self.lines[key] = line

    def line_of(self, key: str) -> int:
        return self.lines.get(key, self.line)

    def only(self, keys: Any) -> "MappingNode":
        """A copy with those of `keys` that are here."""
        part = MappingNode(self.line)
        for key, value in self.items():
            if key in keys:
                part.put(key, value, self.lines[key])
        return part


class SequenceNode(list[Any]):
    __slots__ = ("lines",)

    def __init__(self) -> None:
        self.lines: list[int] = []

    def add(self, value: Any, line: int) -> None:
        self.append(value)
        self.lines.append(line)


@dataclass(slots=True)
class Diagnostics:
    """Where the problems and warnings of one file are collected."""

    file: str
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    def error(self, code: str, line: int, message: str) -> None:
        self.problems.append(Problem(code, self.file, line, message))

    def warn(self, code: str, line: int, message: str) -> None:
        self.warnings.append(Problem(code, self.file, line, message))

    def about(self, file: object) -> "Diagnostics":
        """The same collection, for another file."""
        return Diagnostics(str(file), self.problems, self.warnings)


def in_order(problems: list[Problem]) -> list[Problem]:
    """By file and line. What an alias or a default repeats is told once."""
    return sorted(dict.fromkeys(problems), key=lambda problem: (problem.file, problem.line))


def number(text: str) -> int | float | str:
    """The number that the text spells, or the text itself where it spells none or a float would lose digits."""
    found = _NUMBER.fullmatch(text)
    if not found:
        return str(text)
    if found[1]:
        return int(text)
    value = float(text)
    exact = (len(text) < 16 and 1e-300 < abs(value) < math.inf) or Decimal(repr(value)) == Decimal(text)
    return value if exact else str(text)


def untyped(value: Any) -> Any:
    """Plain data, for a place that takes any value: here a bare scalar is what it looks like."""
    if type(value) is PlainScalar:
        return _WORDS[value] if value in _WORDS else number(value)
    if isinstance(value, dict):
        return {key: untyped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [untyped(item) for item in value]
    return str(value) if type(value) is UnresolvedText else value
