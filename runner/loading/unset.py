"""An entry of a config whose variables are set only somewhere else, such as on a cluster's workers."""

from collections.abc import Iterator
from typing import Any

from runner.core.errors import Problem
from runner.loading.nodes import Findings, Mapping, Unset, untyped
from runner.loading.sections import build_entry

Keys = tuple[str, ...]


def loosened(section: str, entry: Mapping) -> Mapping:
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
    if not isinstance(entry, Mapping):
        return str(entry) if isinstance(entry, Unset) else dump
    if not any(_unset_places(entry)):
        return dump
    if not isinstance(dump, dict):
        return untyped(entry)
    return dump | {key: as_written(dump.get(key), value) for key, value in entry.items()}


def _unset_places(node: Mapping) -> Iterator[Keys]:
    for key, value in node.items():
        if isinstance(value, Unset):
            yield (key,)
        elif isinstance(value, Mapping):
            yield from ((key, *rest) for rest in _unset_places(value))


def _problems(section: str, entry: Mapping) -> set[Problem]:
    findings = Findings("")
    build_entry(section, entry, findings)
    return set(findings.problems)


def _without(node: Mapping, keys: Keys) -> Mapping:
    key, rest = keys[0], keys[1:]
    copy = node.only(node if rest else node.keys() - {key})
    if rest and key in node:
        copy[key] = _without(node[key], rest)
    return copy
