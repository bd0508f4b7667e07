"""The command line: each command's module is imported only when that command is called."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from runner.api import streams
from runner.cli._groups import with_groups
from runner.cli._output import print_error, usage_message
from runner.core.errors import EvalError

COMMANDS = {
    "Suites": ("init", "ask", "validate", "audit", "schema", "convert"),
    "Running": ("run", "resume", "rescore", "load", "nightly", "cancel"),
    "Reading": ("report", "explain", "compare", "bundle", "show", "accept", "export", "serve"),
    "Records": ("runs", "relabel", "archive", "unarchive", "delete", "merge", "prune"),
    "Judges and models": ("label", "calibrate", "screen"),
}
_IN_RECORDS = ("runs", "relabel", "archive", "unarchive", "cancel", "delete", "prune")
_COMPLETE = "_EVALRUNNER_COMPLETE"  # the shell sets it when Tab is pressed


class _Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_flag_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


class _Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_flag_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


def _hide_flag_types(parameters: Sequence[object]) -> None:
    """typer prints <bool> after a flag, as if it took a value."""
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    streams.prepare()
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    # httpx imports its own command line, and with it click, rich and pygments, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    try:
        status = _complete() if os.environ.get(_COMPLETE) else _invoke(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        status = 141
    except BaseException as error:  # also a bug of ours, or a plug-in's `sys.exit`: only a gate may give 0 or 1
        print_error(error)
        status = 2
    streams.end_output()
    sys.exit(status)


def _invoke(arguments: list[str]) -> int:
    """Run the command. typer's own `main` is not used, because it exits with status 1 on a closed pipe."""
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:2], "--help"]
    group = typer.main.get_command(application(arguments[:1]))
    if not arguments:
        with redirect_stdout(sys.stderr):
            print(group.get_help(group.make_context("evalrunner", [])))
        return 2
    sets_up_completion = arguments[0] in ("--install-completion", "--show-completion")  # typer exits when it is done
    try:
        with group.make_context("evalrunner", arguments) as context:
            group.invoke(context)
    except typer.Exit as done:
        return done.exit_code
    except typer.TyperException as error:
        raise EvalError(usage_message(error)) from error
    except SystemExit as error:
        if sets_up_completion and not error.code:
            return 0
        # rich, which prints the help, also exits with status 1 on a closed pipe
        raise error.__context__ if isinstance(error.__context__, BrokenPipeError) else error from None
    return 0


def _complete() -> int:
    """Answer the shell. Only the command whose flags are being completed is imported."""
    from typer.completion import shell_complete

    words = (os.environ.get("COMP_WORDS") or os.environ.get("_TYPER_COMPLETE_ARGS", "")).split()
    app = _empty_application(add_completion=True)
    for name in (name for names in COMMANDS.values() for name in names):
        app.command(name)(with_groups(_command(name)) if name in words[1:2] else lambda: None)
    try:
        return shell_complete(typer.main.get_command(app), {}, "evalrunner", _COMPLETE, os.environ[_COMPLETE])
    except SystemExit as answer:  # fish asks whether there is anything to offer, and reads the status
        return 1 if answer.code else 0


def application(wanted: list[str]) -> typer.Typer:
    """Build the application with only the wanted commands, or with every command if none of those exists."""
    known = {name: group for group, names in COMMANDS.items() for name in names}
    chosen = [name for name in wanted if name in known]
    app = _empty_application(add_completion=not chosen)
    for name in chosen or known:
        app.command(name, cls=_Command, rich_help_panel=known[name])(with_groups(_command(name)))
    return app


def _empty_application(*, add_completion: bool) -> typer.Typer:
    settings = {"help_option_names": ["-h", "--help"]}
    app = typer.Typer(cls=_Group, add_completion=add_completion, context_settings=settings)
    app.callback()(_about)
    return app


def _command(name: str) -> Callable[..., None]:
    module, function = ("records", f"{name}_command") if name in _IN_RECORDS else (name, "command")
    with _without_rich():
        command: Callable[..., None] = getattr(import_module(f"runner.cli.{module}"), function)
    return command


@contextmanager
def _without_rich() -> Iterator[None]:
    """structlog imports rich if it can, for tracebacks that we never print."""
    sys.modules.setdefault("rich", None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules["rich"] is None:
            del sys.modules["rich"]


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"evalrunner {version('evalrunner')}")
        raise typer.Exit


def _about(version: bool = typer.Option(False, "--version", callback=_version, help="Print the version.")) -> None:
    """Measure the accuracy of AI agents that answer data questions, alone and under load.

    Exit status: 0 every gate passed, 1 the agent failed a gate, 2 the result cannot be trusted, 130 interrupted.
    """
