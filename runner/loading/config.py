"""The config file. All of it is checked when it is read; the environment is needed only for the parts in use."""

import os
from collections import abc
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from runner.core.config import Config, Settings
from runner.core.errors import EvalError, InvalidFiles, Problem
from runner.core.gates import Gates
from runner.core.run import Budget
from runner.core.secrets import Secrets
from runner.core.spec import Spec
from runner.loading.coerce import Location, build, hint
from runner.loading.masking import Masker
from runner.loading.nodes import Diagnostics, MappingNode, in_order, untyped
from runner.loading.sections import SECTIONS, Groups, Sections, build_entry, links, read_sections, type_of
from runner.loading.unset import as_written, loosened
from runner.loading.variables import Variables, has_variable
from runner.loading.yamlfile import read_yaml


@dataclass(frozen=True, kw_only=True)
class ConfigFile:
    """Its variables are not filled in, so it holds no secret from the environment and can be sent to a worker."""

    path: Path
    label: str  # the path as the user gave it
    default_targets: tuple[str, ...]
    no_judge: bool
    explain: bool
    gates: Gates
    budget: Budget
    sections: Sections = field(repr=False)
    groups: Groups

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

    def choose(self, names: Iterable[str]) -> tuple[str, ...]:
        """The targets that `-t` means: a matrix's name is all of its targets, and no name is the default ones."""
        chosen = _members(names, self.groups)
        for name in chosen:
            self._require("target", name, (*self.groups, *self.targets))
        if not self.targets:
            raise EvalError(f'{self.label} has nothing under "targets"; add the agent to ask')
        return chosen or self.default_targets

    def type_of(self, target: str) -> str:
        return type_of(self._entry("targets", target))

    def resolve(
        self,
        *,
        targets: Iterable[str] = (),
        judges: Iterable[str] = (),
        warehouses: Iterable[str] = (),
        environ: abc.Mapping[str, str] = os.environ,
        unset_ok: bool = False,
    ) -> Config:
        """Fill in these parts, and the warehouses and shared limits that they name.

        With `unset_ok`, an unset variable stays as `${NAME}` in text and in `public`, and a number takes its default.
        Limits are the exception, since one that was declared must never vanish.
        """
        diagnostics = Diagnostics(self.label)
        variables = Variables(environ, diagnostics, unset_ok=unset_ok)
        nodes = self._fill(variables, diagnostics, targets=targets, judges=judges, warehouses=warehouses)
        parts = {
            section: {
                name: build_entry(section, loosened(section, node), diagnostics) for name, node in entries.items()
            }
            for section, entries in nodes.items()
        }
        secrets = self._all_secrets(environ)
        _raise_any(diagnostics.problems, secrets)
        public = {
            section: {name: _public(part, nodes[section][name], secrets) for name, part in built.items()}
            for section, built in parts.items()
        }
        written = {
            section: {name: _written(dump, self.sections[section][name], secrets) for name, dump in dumps.items()}
            for section, dumps in public.items()
        }
        return Config(folder=self.folder, secrets=secrets, public=public, written=written, **parts)

    def _all_secrets(self, environ: abc.Mapping[str, str]) -> Secrets:
        """Those of unused entries too, so that a rescore, which uses no target, masks what its run masked."""
        variables = Variables(environ, Diagnostics(self.label), unset_ok=True)
        filled = {
            section: {name: variables.fill(entry) for name, entry in entries.items()}
            for section, entries in self.sections.items()
        }
        found = _secrets(filled, variables.used).values
        return Secrets(value for value in found if not any(value == f"${{{name}}}" for name in variables.unset))

    def unset_variables(self, target: str, environ: abc.Mapping[str, str] = os.environ) -> tuple[str, ...]:
        """Those with neither value nor default that this target needs, with its warehouse and its shared limits."""
        diagnostics = Diagnostics(self.label)
        variables = Variables(environ, diagnostics)
        self._fill(variables, diagnostics, targets=[target])
        return tuple(dict.fromkeys(variables.unset))

    def _fill(self, variables: Variables, diagnostics: Diagnostics, **names: Iterable[str]) -> Sections:
        wanted = {section: list(names.get(section, ())) for section in SECTIONS}
        nodes: Sections = {section: {} for section in SECTIONS}
        for section in SECTIONS:
            for name in dict.fromkeys(wanted[section]):
                entry = self._entry(section, name)
                node = nodes[section][name] = variables.fill(entry)
                if isinstance(limits := entry if section == "limits" else entry.get("limits"), MappingNode):
                    variables.require(limits)
                for other, linked in links(node, self.sections, diagnostics):
                    wanted[other].append(linked)
        return nodes

    def _entry(self, section: str, name: str) -> MappingNode:
        self._require(section.removesuffix("s"), name, self.sections[section])
        return self.sections[section][name]

    def _require(self, noun: str, name: str, known: Collection[str]) -> None:
        if name not in known:
            raise EvalError(f'{self.label} has no {noun} named "{name}"{hint(name, dict.fromkeys(known))}')


class _NoConfig(InvalidFiles):
    """`validate` lists it with the other errors. Elsewhere it is told without a code and a line."""

    def __str__(self) -> str:
        return self.problems[0].message


def read_config(path: Path) -> ConfigFile:
    if not path.exists():
        message = f"there is no config file at {path}; run `evalrunner init` to write one, or name yours with -c"
        raise _NoConfig([Problem("UNREADABLE_FILE", str(path), 1, message)])
    diagnostics = Diagnostics(str(path))
    top = read_yaml(path, diagnostics)
    if top is None:
        raise InvalidFiles(in_order(diagnostics.problems))
    sections, groups = read_sections(top, diagnostics)
    # Every command uses these, and none of them is a secret.
    general = Variables(os.environ, diagnostics).fill(top.only(top.keys() - SECTIONS))
    settings = build(Settings, general, diagnostics, also=SECTIONS) or Settings()
    default_targets = _members(settings.default_targets or groups, groups)
    for name in default_targets:
        if name not in sections["targets"]:
            location = Location(diagnostics, "defaultTargets", top.line_of("defaultTargets"))
            location.refuse("UNKNOWN_TARGET", f'names "{name}", which is no target{hint(name, groups)}')
    _raise_any(diagnostics.problems, _secrets(sections, {}))
    return ConfigFile(
        path=path.absolute(),
        label=str(path),
        default_targets=default_targets,
        no_judge=settings.no_judge,
        explain=settings.explain,
        gates=settings.gates,
        budget=settings.budget,
        sections=sections,
        groups=groups,
    )


def _members(names: Iterable[str], groups: Groups) -> tuple[str, ...]:
    return tuple(dict.fromkeys(member for name in names for member in groups.get(name, (name,))))


def _public(part: Spec, node: MappingNode, secrets: Secrets) -> Any:
    return secrets.mask(Masker().mask(as_written(part.model_dump(mode="json"), node)))


def _written(public: dict[str, Any], entry: MappingNode, secrets: Secrets) -> Any:
    """Put the variables back, since any of them may hold a secret. A number, a switch or a plain name cannot."""
    free = {
        key for key, value in public.items() if key not in ("model", "rowsFrom") and not isinstance(value, int | float)
    }
    return secrets.mask(Masker().mask(_with_variables(public, entry.only(free & entry.keys()))))


def _with_variables(dump: Any, node: Any) -> Any:
    if isinstance(dump, dict) and isinstance(node, dict):
        return {key: _with_variables(value, node.get(key)) for key, value in dump.items()}
    if isinstance(dump, list) and isinstance(node, list) and len(dump) == len(node):
        return list(map(_with_variables, dump, node))
    return untyped(node) if has_variable(str(node)) else dump


def _secrets(sections: Sections, variables: dict[str, str]) -> Secrets:
    masker = Masker()
    masker.mask([node for entries in sections.values() for node in entries.values()])
    masker.add_variables(variables)
    return Secrets(masker.found)


def _raise_any(problems: list[Problem], secrets: Secrets) -> None:
    if problems:
        raise InvalidFiles(replace(problem, message=secrets.mask(problem.message)) for problem in in_order(problems))
