"""Finds the class of a target's `type`: a built-in one, or a plug-in. Only the types in use are imported."""

import inspect
import re
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, cast

from pydantic import create_model

from runner.core.config import TargetConfig
from runner.core.errors import EvalError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

# Named as entry points are, since `targets` is a layer above this one.
BUILT_IN = {
    "http": "runner.targets.http:HttpConfig",
    "model": "runner.targets.model:ModelConfig",
    "saiku": "runner.targets.saiku:SaikuConfig",
    "omni": "runner.targets.omni:OmniConfig",
    "python": "runner.targets.python:PythonConfig",
    "command": "runner.targets.command:CommandConfig",
    "mcp": "runner.targets.mcp:McpConfig",
    "replay": "runner.targets.replay:ReplayConfig",
    "demo": "runner.targets.demo:DemoConfig",
}
_found: dict[str, type[TargetConfig]] = {}


def find_type(name: str) -> type[TargetConfig] | None:
    """Raise `EvalError` if the type is a plug-in that cannot be used."""
    if name not in _found:
        if name in BUILT_IN:
            _found[name] = resolve_name(BUILT_IN[name])
        elif entries := [entry for entry in _entry_points() if entry.name.lower() == name]:
            _found[name] = _load_plugin(name, entries)
    return _found.get(name)


def type_names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *sorted(entry.name.lower() for entry in _entry_points())]))


def _entry_points() -> list["EntryPoint"]:
    from importlib.metadata import entry_points

    return list(entry_points(group="evalrunner.targets"))


def _load_plugin(name: str, entries: list["EntryPoint"]) -> type[TargetConfig]:
    from runner.loading.usercode import describe

    plugin = f'the plug-in "{name}" ({" and ".join(sorted(entry.value for entry in entries))})'
    if len({entry.value for entry in entries}) > 1:
        raise EvalError(f"{plugin} comes from several packages; uninstall all but one")
    try:
        base = entries[0].load()
        if inspect.isclass(base) and issubclass(base, TargetConfig) and not inspect.isabstract(base):
            title = re.sub(r"\W", "_", f"{name}_plugin")  # its name in the JSON Schema
            fields: dict[str, Any] = {"type": (Literal[name], ...)}
            model = cast("type[TargetConfig]", create_model(title, __base__=base, **fields))
            model.model_json_schema()  # a field that a config cannot hold fails here
            return model
    except (Exception, SystemExit) as error:
        raise EvalError(f"{plugin} cannot be loaded: {describe(error)}") from None
    raise EvalError(f"{plugin} must be a subclass of runner.TargetPlugin that has an `ask` method")
