"""Reading a `*.model.yaml` file."""

from pathlib import Path
from typing import Any

from runner.core.errors import InvalidFiles
from runner.core.semantic import SemanticModel
from runner.loading.nodes import Findings, Mapping, Sequence, in_order
from runner.loading.shapes import build, hint
from runner.loading.yamlfile import read_yaml


def read_semantic_model(path: Path) -> SemanticModel:
    """Raise `InvalidFiles` with all that is wrong."""
    findings, model = Findings(str(path)), None
    if (node := read_yaml(path, findings)) is not None:
        tables = _named(node, "tables", findings)
        for table in tables.values():
            _named(table, "fields", findings)
            _check_joins(table, tables, findings)
        model = build(SemanticModel, node, findings)
    if model is None or findings.problems:
        raise InvalidFiles(in_order(findings.problems))
    return model


def _named(parent: Mapping, key: str, findings: Findings) -> dict[str, Mapping]:
    """The items under a key by their names, which must differ. A mapping from names is rewritten as a list."""
    if isinstance(parent.get(key), Mapping):
        parent[key] = _as_list(parent[key])
    found: dict[str, Mapping] = {}
    for item in _mappings(parent.get(key)):
        name = item.get("name")
        if isinstance(name, str) and found.setdefault(name.casefold(), item) is not item:
            findings.error("DUPLICATE_NAME", item.line_of("name"), f'"{name}" is under {key} twice')
    return found


def _as_list(by_name: Mapping) -> Sequence:
    items = Sequence()
    for name, value in by_name.items():
        line = by_name.lines[name]
        item = value.only(value) if isinstance(value, Mapping) else Mapping(line)
        if not isinstance(value, Mapping):
            item.put("description", value, line)
        item.put("name", name, line)
        items.add(item, line)
    return items


def _check_joins(table: Mapping, tables: dict[str, Mapping], findings: Findings) -> None:
    for join in _mappings(table.get("joins")):
        other = join.get("table")
        if isinstance(other, str) and other.casefold() not in tables:
            message = f'a join names "{other}", which is not under tables{hint(other, tables)}'
            findings.error("INVALID_VALUE", join.line_of("table"), message)


def _mappings(value: Any) -> list[Mapping]:
    """Whatever else is there, `build` reports."""
    return [item for item in value if isinstance(item, Mapping)] if isinstance(value, Sequence) else []
