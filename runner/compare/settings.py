"""The differences in config and prompts between two sides."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from runner.compare.sides import Side
from runner.loading.fingerprint import stored_digests
from runner.loading.masking import Masker, uses_secret_variable


class SettingChange(NamedTuple):
    path: str
    base: Any  # None where it was not set
    candidate: Any


class PromptChange(NamedTuple):
    name: str
    diff: tuple[str, ...]  # the lines of a unified diff


def setting_changes(base: Side, candidate: Side) -> tuple[SettingChange, ...] | None:
    """None where a side is a report.json, which holds no config."""
    before, after = _settings(base), _settings(candidate)
    if before is None or after is None:
        return None
    if not all(side.run and side.run.plan.setting_digests for side in (base, candidate)):
        # A run from before variables were stored unexpanded may hold the secret that the other side only names.
        secret = {path for path, value in (*before.items(), *after.items()) if uses_secret_variable(str(value))}
        before, after = ({path: each[path] for path in each if path not in secret} for each in (before, after))
    changes = (SettingChange(path, before.get(path), after.get(path)) for path in before | after)
    # Variables are stored unexpanded, so only the digests show whether their values were the same.
    old, new = _digests(base), _digests(candidate)
    same = {setting for setting in old if old[setting] == new.get(setting)}
    found = [each for each in changes if each.base != each.candidate and not any(_within(each.path, s) for s in same)]
    for setting in sorted((old.keys() & new.keys()) - same):
        if not any(_within(each.path, setting) for each in found):
            filled = (path for path in after if _within(path, setting) and "${" in str(after[path]))
            found += [SettingChange(path, before.get(path), f"{after[path]} (another value)") for path in filled]
    return tuple(found)


def _digests(side: Side) -> dict[str, str]:
    """By the paths that `_settings` uses."""
    digests = stored_digests(side.run.plan) if side.run else {}
    return {name.removeprefix(f"targets.{side.target}."): digest for name, digest in digests.items()}


def _within(path: str, setting: str) -> bool:
    return f"{path}.".startswith(f"{setting}.")


def prompt_changes(base: Side, candidate: Side) -> tuple[PromptChange, ...] | None:
    if base.run is None or candidate.run is None:
        return None
    before, after = base.run.plan.prompts.get(base.target, {}), candidate.run.plan.prompts.get(candidate.target, {})
    changes = (PromptChange(name, _diff(before.get(name, ""), after.get(name, ""))) for name in before | after)
    return tuple(change for change in changes if change.diff)


def _settings(side: Side) -> dict[str, Any] | None:
    if side.run is None:
        return None
    plan = side.run.plan
    settings = {
        **plan.config.get("targets", {}).get(side.target, {}),
        "judges": plan.config.get("judges", {}),
        "warehouses": plan.config.get("warehouses", {}),
        "rubrics": {name: rubric.model_dump(mode="json") for name, rubric in plan.rubrics.items()},
        "noJudge": plan.no_judge,
        "repeats": plan.repeats,
        "gitCommit": side.run.git_commit,
    }
    return dict(_flatten(Masker().mask(settings), ""))


def _flatten(values: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _diff(before: str, after: str) -> tuple[str, ...]:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=1)
    return tuple(lines)[2:]  # the first two would name the files
