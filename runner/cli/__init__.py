"""The command line: one thin file for each command, imported only when it is called."""

import os
import signal
import sys
from importlib import import_module

import typer

from runner.cli._usage import Command, CommandGroup, mistake
from runner.core.errors import EvalError
from runner.core.text import printable

COMMANDS = {
    "Suites": ("init", "validate", "schema", "convert"),
    "Running": ("run", "resume", "rescore", "load", "nightly", "cancel"),
    "Reading": ("report", "compare", "bundle", "show", "export", "serve"),
    "Records": ("runs", "relabel", "archive", "unarchive", "delete", "merge", "prune"),
    "Judges and models": ("label", "calibrate", "screen"),
}


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = _invoke(sys.argv[1:])
        sys.stdout.flush()
        sys.exit(status)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except Exception as error:
        _explain(error)
        sys.exit(2)  # also for a fault of ours: Python's own 1 would say that the agent failed


def _invoke(arguments: list[str]) -> int:
    """In place of typer's own `main`, which ends with status 1 on a closed pipe."""
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:2], "--help"]
    group = typer.main.get_command(application(arguments[:1]))
    if not arguments:
        print(group.get_help(group.make_context("evalrunner", [])), file=sys.stderr)
        return 2
    try:
        with group.make_context("evalrunner", arguments) as context:
            group.invoke(context)
    except typer.Exit as done:
        return done.exit_code
    except typer.TyperException as error:
        raise EvalError(mistake(error)) from error
    return 0


def application(wanted: list[str]) -> typer.Typer:
    """With the wanted commands alone, or with all if those are unknown."""
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 120}
    app = typer.Typer(cls=CommandGroup, add_completion=False, rich_markup_mode=None, context_settings=settings)
    app.callback()(_about)
    known = {name: group for group, names in COMMANDS.items() for name in names}
    for name in [name for name in wanted if name in known] or known:
        app.command(name, cls=Command, rich_help_panel=known[name])(import_module(f"runner.cli.{name}").command)
    return app


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"evalrunner {version('evalrunner')}")
        raise typer.Exit


def _about(version: bool = typer.Option(False, "--version", callback=_version, help="Print the version.")) -> None:
    """Measure the accuracy of AI agents that answer data questions, alone and under load.

    Exit status: 0 every gate held, 1 the agent failed a gate, 2 the result cannot be trusted, 130 interrupted.
    """


def _explain(error: BaseException) -> None:
    import sqlite3

    if isinstance(error, BaseExceptionGroup):
        _explain(error.exceptions[0])
    elif isinstance(error, EvalError | OSError):
        print(printable(f"error: {error}"), file=sys.stderr)
    elif isinstance(error, sqlite3.Error):
        print(printable(f"error: cannot use the database: {error}"), file=sys.stderr)
    else:
        sys.excepthook(type(error), error, error.__traceback__)
