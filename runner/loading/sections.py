"""The named entries of a config: targets, judges, warehouses and shared limits."""

import re
from typing import Any

from runner.core.config import JudgeConfig, Limits, WarehouseConfig
from runner.core.errors import EvalError
from runner.core.spec import Spec
from runner.loading.coerce import Location, build, hint
from runner.loading.matrix import expand
from runner.loading.nodes import Diagnostics, MappingNode, UnresolvedText
from runner.loading.target_types import find_type, type_names
from runner.loading.variables import without_variables

MODELS: dict[str, type[Spec]] = {"judges": JudgeConfig, "warehouses": WarehouseConfig, "limits": Limits}
SECTIONS = ("targets", *MODELS)  # an entry names only entries of later sections
_PROVIDERS = "openai|anthropic|claude|azure|gemini|llama|llm|chat"
_LINKS = {"warehouse": "warehouses", "limits": "limits"}

Sections = dict[str, dict[str, MappingNode]]
Groups = dict[str, tuple[str, ...]]  # each entry under `targets`, with the targets that it stands for


def read_sections(top: MappingNode, diagnostics: Diagnostics) -> tuple[Sections, Groups]:
    """Check everything that does not depend on the environment."""
    sections = {section: _entries(top, section, diagnostics) for section in SECTIONS}
    sections["targets"], groups = _expand_targets(sections["targets"], diagnostics)
    for section, entries in sections.items():
        for node in entries.values():
            known = without_variables(node, diagnostics)
            build_entry(section, known, diagnostics)
            links(known, sections, diagnostics)
    return sections, groups


def build_entry(section: str, node: MappingNode, diagnostics: Diagnostics) -> Any:
    location, given = Location(diagnostics, "type", node.line_of("type")), node.get("type")
    try:
        model = MODELS.get(section) or find_type(type_of(node))
    except EvalError as error:
        return location.refuse("INVALID_VALUE", f"cannot be used: {error}")
    if model:
        return build(model, node, diagnostics)
    if given is None:
        return location.refuse("MISSING_FIELD", f"is required{hint('', type_names())}")
    if isinstance(given, str):
        meant = "model" if re.search(_PROVIDERS, given, re.I) else given
        return location.refuse("INVALID_VALUE", f'cannot be "{given}"{hint(meant, type_names())}')
    return location.refuse("INVALID_VALUE", f"must be one word, and no variable{hint('', type_names())}")


def type_of(target: MappingNode) -> str:
    given = target.get("type")
    return given.strip().lower() if isinstance(given, str) else ""


def links(node: MappingNode, sections: Sections, diagnostics: Diagnostics) -> list[tuple[str, str]]:
    """The section and name of each entry that this one uses."""
    found = []
    for key, section in _LINKS.items():
        name = node.get(key)
        if isinstance(name, str) and name in sections[section]:
            found.append((section, str(name)))
        elif isinstance(name, UnresolvedText):
            Location(diagnostics, key, node.lines[key]).refuse("MISSING_VARIABLE", f"needs {name} to be set here too")
        elif isinstance(name, str) and name.strip():
            message = f'names "{name}", which is not under the top-level "{section}"{hint(name, sections[section])}'
            Location(diagnostics, key, node.lines[key]).refuse(f"UNKNOWN_{section.removesuffix('s').upper()}", message)
    return found


def _entries(top: MappingNode, section: str, diagnostics: Diagnostics) -> dict[str, MappingNode]:
    node = top.get(section)
    if not isinstance(node, MappingNode):
        if node is not None:
            Location(diagnostics, section, top.lines[section]).mismatch("a mapping from names to settings", node)
        return {}
    entries = {}
    for name, entry in node.items():
        if isinstance(entry, MappingNode):
            entries[name] = entry.only(entry)
            entries[name].line = node.lines[name]  # a missing setting is reported on the line of the name
        else:
            example = {"targets": ", such as {type: http, url: ...}", "warehouses": ", such as {url: ...}"}
            Location(diagnostics, name, node.lines[name]).mismatch(
                f"a mapping of settings{example.get(section, '')}", entry
            )
    return entries


def _expand_targets(entries: dict[str, MappingNode], diagnostics: Diagnostics) -> tuple[dict[str, MappingNode], Groups]:
    targets: dict[str, MappingNode] = {}
    groups: Groups = {}
    for group, entry in entries.items():
        if ":" in group or not group.strip():
            message = "cannot name a target, since RUN:TARGET needs a name with no colon in it"
            Location(diagnostics, group, entry.line).refuse("INVALID_VALUE", message)
        members = expand(group, entry, diagnostics)
        for name, node in members:
            if name in targets or (name != group and name in entries):
                diagnostics.error("DUPLICATE_NAME", entry.line, f'two targets are named "{name}"')
            targets[name] = node
        groups[group] = tuple(name for name, _ in members)
    return targets, groups
