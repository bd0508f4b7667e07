"""An entry of a config whose variables are set only somewhere else, such as on a cluster's workers."""

from collections.abc import Iterator
from typing import Any

from runner.core.errors import Problem
from runner.loading.nodes import Diagnostics, MappingNode, UnresolvedText, untyped
from runner.loading.sections import build_entry

Keys = tuple[str, ...]


def loosened(section: str, entry: MappingNode) -> MappingNode:
    """Without each unset value that its field cannot hold as text, such as a timeout. The default then stands in."""
    for keys in list(_unset_places(entry)):
        without = _without(entry, keys)
        before, after = _problems(section, entry), _problems(section, without)
        if before <= after:
            continue
        if all(problem.code != "MISSING_FIELD" for problem in after - before):
            entry = without
        elif keys[1:]:  # half a price is no price
            entry = _without(entry, keys[:-1])
    return entry


def as_written(dump: Any, entry: Any) -> Any:
    """The JSON of a loosened entry, showing each unset value and not the default that stood in for it."""
    if not isinstance(entry, MappingNode):
        return str(entry) if isinstance(entry, UnresolvedText) else dump
    if not any(_unset_places(entry)):
        return dump
    if not isinstance(dump, dict):
        return untyped(entry)
    return dump | {key: as_written(dump.get(key), value) for key, value in entry.items()}


def _unset_places(node: MappingNode) -> Iterator[Keys]:
    for key, value in node.items():
        if isinstance(value, UnresolvedText):
            yield (key,)
        elif isinstance(value, MappingNode):
            yield from ((key, *rest) for rest in _unset_places(value))


def _problems(section: str, entry: MappingNode) -> set[Problem]:
    diagnostics = Diagnostics("")
    build_entry(section, entry, diagnostics)
    return set(diagnostics.problems)


def _without(node: MappingNode, keys: Keys) -> MappingNode:
    key, rest = keys[0], keys[1:]
    copy = node.only(node if rest else node.keys() - {key})
    if rest and key in node:
        copy[key] = _without(node[key], rest)
    return copy
