"""Reading a `*.model.yaml` file."""

from pathlib import Path
from typing import Any

from runner.core.errors import InvalidFiles
from runner.core.semantic import SemanticField, SemanticModel, SemanticTable
from runner.loading.coerce import build, hint
from runner.loading.nodes import Diagnostics, MappingNode, SequenceNode, in_order
from runner.loading.yamlfile import read_yaml

_KEYS = {*SemanticTable.model_fields, *SemanticField.model_fields}


def read_semantic_model(path: Path) -> SemanticModel:
    """Raise `InvalidFiles` with all that is wrong."""
    diagnostics, model = Diagnostics(str(path)), None
    if (node := read_yaml(path, diagnostics)) is not None:
        tables = _named(node, "tables", diagnostics)
        for table in tables.values():
            _named(table, "fields", diagnostics)
            _check_joins(table, tables, diagnostics)
        model = build(SemanticModel, node, diagnostics)
    if model is None or diagnostics.problems:
        raise InvalidFiles(in_order(diagnostics.problems))
    return model


def _named(parent: MappingNode, key: str, diagnostics: Diagnostics) -> dict[str, MappingNode]:
    """The items under a key by their names, which must differ. Each way to write them is rewritten as a list."""
    given, items = parent.get(key), SequenceNode()
    if isinstance(given, MappingNode):
        for label, line in given.lines.items():
            items.add(_item(label, given[label], line, diagnostics), line)
    elif isinstance(given, SequenceNode):
        for value, line in zip(given, given.lines, strict=True):
            items.add(_listed(value, line, diagnostics), line)
    else:
        return {}
    parent[key] = items
    found: dict[str, MappingNode] = {}
    for item in _mappings(items):
        name = item.get("name")
        if isinstance(name, str) and found.setdefault(name.casefold(), item) is not item:
            diagnostics.error("DUPLICATE_NAME", item.line_of("name"), f'"{name}" is under {key} twice')
    return found


def _listed(value: Any, line: int, diagnostics: Diagnostics) -> Any:
    """`- amount` and `- amount: In dollars` are short for `- name: amount` and the rest."""
    if isinstance(value, str):
        return _item(value, None, line, diagnostics)
    if isinstance(value, MappingNode) and len(value) == 1 and _KEYS.isdisjoint(value):
        (name,) = value
        return _item(name, value[name], line, diagnostics)
    return value


def _item(name: str, value: Any, line: int, diagnostics: Diagnostics) -> MappingNode:
    """What follows a name is its settings, its description, or a table's list of fields."""
    item = value.only(value) if isinstance(value, MappingNode) else MappingNode(line)
    if value is not None and not isinstance(value, MappingNode):
        item.put("fields" if isinstance(value, SequenceNode) else "description", value, line)
    if item.get("name", name) != name:
        diagnostics.error("INVALID_VALUE", item.line_of("name"), f'"{name}" has a second name; keep one of the two')
    item.put("name", name, line)
    return item


def _check_joins(table: MappingNode, tables: dict[str, MappingNode], diagnostics: Diagnostics) -> None:
    for join in _mappings(table.get("joins")):
        other = join.get("table")
        if isinstance(other, str) and other.casefold() not in tables:
            message = f'a join names "{other}", which is not under tables{hint(other, tables)}'
            diagnostics.error("INVALID_VALUE", join.line_of("table"), message)


def _mappings(value: Any) -> list[MappingNode]:
    """Whatever else is there, `build` reports."""
    return [item for item in value if isinstance(item, MappingNode)] if isinstance(value, SequenceNode) else []
