"""The config file. All of it is checked when it is read; the environment is needed only for the parts in use."""

import os
from collections import abc
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from runner.core.config import Config, Settings, TargetConfig
from runner.core.config.common import Limits
from runner.core.config.model import ProviderConfig
from runner.core.config.warehouse import WarehouseConfig
from runner.core.errors import EvalError, InvalidFiles, Problem
from runner.core.gates import Gates
from runner.core.run import Budget
from runner.core.secrets import Secrets
from runner.core.spec import Spec
from runner.loading.masking import Masker
from runner.loading.nodes import Findings, Mapping, in_order
from runner.loading.shapes import BAD, Spot, build, hint
from runner.loading.variables import Variables, without_variables
from runner.loading.yamlfile import read_yaml

TARGET_TYPES: dict[str, type[Spec]] = {
    get_args(model.model_fields["type"].annotation)[0]: model for model in get_args(TargetConfig)
}
MODELS: dict[str, type[Spec]] = {"judges": ProviderConfig, "warehouses": WarehouseConfig, "limits": Limits}
SECTIONS = ("targets", *MODELS)
_NOUNS = {"targets": "target", "judges": "judge", "warehouses": "warehouse", "limits": "limit"}
_LINKS = {"warehouse": "warehouses", "limits": "limits"}  # fields that name an entry of another section

Sections = dict[str, dict[str, Mapping]]


@dataclass(frozen=True, kw_only=True)
class ConfigFile:
    """Its variables are not filled in, so it holds no secret from the environment and can be sent to a worker."""

    path: Path
    label: str  # the path as the user gave it
    default_targets: tuple[str, ...]
    no_judge: bool
    gates: Gates
    budget: Budget
    sections: Sections = field(repr=False)

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(self.sections["targets"])

    @property
    def judges(self) -> tuple[str, ...]:
        return tuple(self.sections["judges"])

    @property
    def warehouses(self) -> tuple[str, ...]:
        return tuple(self.sections["warehouses"])

    def type_of(self, target: str) -> str:
        return _type_of(self._entry("targets", target))

    def resolve(
        self,
        *,
        targets: Iterable[str] = (),
        judges: Iterable[str] = (),
        warehouses: Iterable[str] = (),
        environ: abc.Mapping[str, str] = os.environ,
    ) -> Config:
        """Fill in these parts, and the warehouses and shared limits that they name."""
        findings = Findings(self.label)
        variables = Variables(environ, findings)
        wanted = {"targets": [*targets], "judges": [*judges], "warehouses": [*warehouses], "limits": []}
        nodes: Sections = {section: {} for section in SECTIONS}
        for section in SECTIONS:
            for name in dict.fromkeys(wanted[section]):
                node = nodes[section][name] = variables.fill(self._entry(section, name))
                for other, linked in _links(node, self.sections, findings):
                    wanted[other].append(linked)
        parts = _build_sections(nodes, findings)
        secrets = _secrets(nodes, variables.used)
        _raise_any(findings.problems, secrets)
        public = {
            section: {name: secrets.mask(Masker().mask(part.model_dump(mode="json"))) for name, part in built.items()}
            for section, built in parts.items()
        }
        return Config(folder=self.folder, secrets=secrets, public=public, **parts)

    def _entry(self, section: str, name: str) -> Mapping:
        entries = self.sections[section]
        if name not in entries:
            raise EvalError(f'{self.label} has no {_NOUNS[section]} named "{name}"{hint(name, entries)}')
        return entries[name]


def read_config(path: Path) -> ConfigFile:
    if not path.exists():
        raise EvalError(f"there is no config file at {path}; run `evalrunner init` to write one, or name yours with -c")
    findings = Findings(str(path))
    top = read_yaml(path, findings)
    if top is None:
        raise InvalidFiles(findings.problems)
    top = without_extensions(top)
    sections = {section: _read_section(top, section, findings) for section in SECTIONS}
    _check_sections(sections, findings)
    # Every command uses these, and none of them is a secret.
    general = Variables(os.environ, findings).fill(top.only(top.keys() - SECTIONS))
    settings = build(Settings, general, findings, also=SECTIONS) or Settings()
    for name in settings.default_targets:
        _check_name(name, "targets", sections, Spot(findings, "defaultTargets", top.line_of("defaultTargets")))
    _raise_any(findings.problems, _secrets(sections, {}))
    return ConfigFile(
        path=path.absolute(),
        label=str(path),
        default_targets=tuple(dict.fromkeys(settings.default_targets or sections["targets"])),
        no_judge=settings.no_judge,
        gates=settings.gates,
        budget=settings.budget,
        sections=sections,
    )


def without_extensions(top: Mapping) -> Mapping:
    """Top-level fields that start with `x-` are a place to define anchors, and mean nothing themselves."""
    return top.only({key for key in top if not key.startswith("x-")})


def _read_section(top: Mapping, section: str, findings: Findings) -> dict[str, Mapping]:
    node = top.get(section)
    if not isinstance(node, Mapping):
        if node is not None:
            Spot(findings, section, top.lines[section]).mismatch("a mapping from names to settings", node)
        return {}
    entries = {}
    for name, entry in node.items():
        spot = Spot(findings, name, node.lines[name])
        if section == "targets" and (":" in name or not name.strip()):
            spot.refuse("INVALID_VALUE", "cannot name a target: RUN:TARGET needs a name, and one without a colon")
        if isinstance(entry, Mapping):
            entries[name] = entry.only(entry)
            entries[name].line = spot.line  # what it lacks is reported at its name
        else:
            spot.mismatch("a mapping of settings", entry)
    return entries


def _check_sections(sections: Sections, findings: Findings) -> None:
    known = {
        section: {name: without_variables(node, findings) for name, node in entries.items()}
        for section, entries in sections.items()
    }
    _build_sections(known, findings)
    for node in (*known["targets"].values(), *known["judges"].values()):
        _links(node, sections, findings)


def _build_sections(sections: Sections, findings: Findings) -> dict[str, Any]:
    return {
        section: {name: _build_entry(section, node, findings) for name, node in entries.items()}
        for section, entries in sections.items()
    }


def _build_entry(section: str, node: Mapping, findings: Findings) -> Spec | None:
    model = MODELS.get(section) or TARGET_TYPES.get(_type_of(node))
    if model:
        return build(model, node, findings)
    spot, given = Spot(findings, "type", node.line_of("type")), node.get("type")
    if given is None:
        spot.refuse("MISSING_FIELD", f"is required{hint('', TARGET_TYPES)}")
    elif isinstance(given, str):
        spot.refuse("INVALID_VALUE", f'cannot be "{given}"{hint(given, TARGET_TYPES)}')
    else:
        spot.refuse("INVALID_VALUE", f"must be written out, with no variable{hint('', TARGET_TYPES)}")
    return None


def _type_of(target: Mapping) -> str:
    given = target.get("type")
    return given.strip().lower() if isinstance(given, str) else ""


def _links(node: Mapping, sections: Sections, findings: Findings) -> list[tuple[str, str]]:
    """The section and name of each entry that this one uses."""
    return [
        (section, str(name))
        for key, section in _LINKS.items()
        if isinstance(name := node.get(key, BAD), str)
        and name.strip()
        and _check_name(name, section, sections, Spot(findings, key, node.lines[key]))
    ]


def _check_name(name: str, section: str, sections: Sections, spot: Spot) -> bool:
    if name not in sections[section]:
        message = f'names "{name}", which is not under the top-level {section}{hint(name, sections[section])}'
        spot.refuse(f"UNKNOWN_{_NOUNS[section].upper()}", message)
    return name in sections[section]


def _secrets(sections: Sections, variables: dict[str, str]) -> Secrets:
    masker = Masker()
    masker.mask([node for entries in sections.values() for node in entries.values()])
    masker.add_variables(variables)
    return Secrets(masker.found)


def _raise_any(problems: list[Problem], secrets: Secrets) -> None:
    if problems:
        raise InvalidFiles(replace(problem, message=secrets.mask(problem.message)) for problem in in_order(problems))
