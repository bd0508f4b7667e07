"""A target's `matrix`: one target for each combination of the values that it lists."""

import itertools
import math
import re
from typing import Any, NamedTuple

from runner.loading.coerce import Location
from runner.loading.masking import Masker
from runner.loading.nodes import Diagnostics, MappingNode, SequenceNode
from runner.loading.variables import has_variable

MAX_TARGETS = 1000
_LONGEST_LABEL = 80


class _Choice(NamedTuple):
    label: str
    path: list[str]
    value: Any
    line: int


def expand(name: str, target: MappingNode, diagnostics: Diagnostics) -> list[tuple[str, MappingNode]]:
    """The targets that an entry stands for. Each is named after the entry, and then its value on each axis.

    A secret cannot be in a name, so its position in the list stands for it.
    """
    matrix, base = target.get("matrix"), target.only(target.keys() - {"matrix"})
    location = Location(diagnostics, "matrix", target.line_of("matrix"))
    if not isinstance(matrix, MappingNode):
        if matrix is not None:
            location.mismatch("a mapping from settings to their values", matrix)
        return [(name, base)]
    axes = [_axis(values, Location(diagnostics, key, matrix.lines[key])) for key, values in matrix.items()]
    if (size := math.prod(map(len, axes))) > MAX_TARGETS:
        location.refuse("INVALID_VALUE", f"makes {size:,} targets, past the limit of {MAX_TARGETS:,}")
        return []
    return [
        ("-".join([name, *(choice.label for choice in choices)]), _with_choices(base, choices))
        for choices in itertools.product(*axes)
    ]


def _axis(values: Any, location: Location) -> list[_Choice]:
    path = location.name.split(".")
    if isinstance(values, MappingNode) and values:
        return [_Choice(_label(label), path, value, values.lines[label]) for label, value in values.items()]
    if not (isinstance(values, SequenceNode) and values):
        location.refuse("TYPE_MISMATCH", "must list its values, as [a, b] or with names as {first: a, second: b}")
    elif not all(map(_names_itself, values)):
        location.refuse(
            "INVALID_VALUE", "has values that cannot name a target; name them, as {first: ..., second: ...}"
        )
    else:
        numbered = any(_is_secret(path, value) for value in values)
        return [
            _Choice(str(number) if numbered else _label(value), path, value, line)
            for number, (value, line) in enumerate(zip(values, values.lines, strict=True), 1)
        ]
    return []


def _is_secret(path: list[str], value: Any) -> bool:
    for key in reversed(path):
        value = {key: value}
    return bool(Masker().mask(value) != value)


def _names_itself(value: Any) -> bool:
    """A variable's value is unknown here, and a URL may hold a secret."""
    return isinstance(value, str) and len(value) <= _LONGEST_LABEL and not has_variable(value) and "://" not in value


def _label(text: str) -> str:
    return re.sub(r"[^\w.+-]+", "-", text.strip())


def _with_choices(base: MappingNode, choices: tuple[_Choice, ...]) -> MappingNode:
    for choice in choices:
        change = choice.value
        for key in reversed(choice.path):
            outer = MappingNode(choice.line)
            outer.put(key, change, choice.line)
            change = outer
        base = _merged(base, change)
    return base


def _merged(base: Any, change: Any) -> Any:
    """Mappings are merged key by key, and anything else is replaced."""
    if not (isinstance(base, MappingNode) and isinstance(change, MappingNode)):
        return change
    merged = base.only(base)
    for key, value in change.items():
        merged.put(key, _merged(base.get(key), value), change.lines[key])
    return merged
