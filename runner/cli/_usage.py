"""`--help` and mistakes in the arguments, in plain text and in one style for every command."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from runner.core.text import suggest

_VALUES = {int: "N", float: "NUMBER", Path: "PATH"}


class CommandGroup(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_sections(formatter, ((each, name, each.help or "") for name, each in self.commands.items()))
        _write_sections(formatter, map(_row, self.get_params(ctx)))


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        needed = [_name(each) for each in self.params if each.required and isinstance(each, TyperOption)]
        return [*(_name(each) for each in self.params if isinstance(each, TyperArgument)), *needed, "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments = [_row(each)[1:] for each in self.params if isinstance(each, TyperArgument)]
        if arguments:
            with formatter.section("Arguments"):
                formatter.write_dl(arguments)
        options = (each for each in self.get_params(ctx) if isinstance(each, TyperOption))
        _write_sections(formatter, map(_row, options))


def _write_sections(formatter: Any, rows: Iterable[tuple[Any, str, str]]) -> None:
    sections: dict[str, list[tuple[str, str]]] = {"Options": []}
    for item, name, text in rows:
        sections.setdefault(item.rich_help_panel or "Options", []).append((name, text))
    for title, section in sections.items():
        if section:
            with formatter.section(title):
                formatter.write_dl(section)


def _row(param: Any) -> tuple[Any, str, str]:
    default = param.show_default if isinstance(param.show_default, str) else param.default
    if param.envvar:
        default = f"${param.envvar}"
    has_default = default is not None and default is not False
    return param, _name(param), f"{param.help} Default: {default}" if has_default else param.help


def _name(param: Any) -> str:
    if isinstance(param, TyperArgument):
        name = f"{_value(param).strip('[.]')}{'...' if param.nargs != 1 else ''}"
        return name if param.required else f"[{name}]"
    flags = ", ".join([*sorted(param.opts, key=len), *param.secondary_opts])
    return flags if param.is_flag else f"{flags} {_value(param)}"


def _value(param: Any) -> str:
    kind = param.type_descriptor
    if param.metavar:
        return str(param.metavar)
    return "|".join(kind.choices) if kind.choices else _VALUES.get(kind.annotation, "NAME")


def mistake(error: typer.TyperException) -> str:
    """Worded as our own errors are, where the parser would speak of its types."""
    message, param = error.format_message().replace(". Did you", "; did you"), getattr(error, "param", None)
    if param and error.message:
        name = max(param.opts, key=len) if isinstance(param, TyperOption) else _value(param)
        message = f"{name}: {reworded(error.message)}"
    elif flag := getattr(error, "option_name", None):
        message = error.message + suggest(flag, getattr(error, "possibilities", None) or ())
    context = getattr(error, "ctx", None)
    command = context.command_path if context else "evalrunner"
    return f"{message[0].lower()}{message[1:].removesuffix('.')}\nSee `{command} --help`."


def reworded(message: str) -> str:
    """Pydantic's message about one value."""
    return message.removeprefix("Value error, ").replace("Input should", "must").partition(", unable")[0]
