"""What every command prints in the same way: JSON, errors and usage mistakes."""

import sys

import typer

from runner.core import jsonio
from runner.core.errors import EvalError
from runner.core.text import printable, suggest


def print_json(value: object) -> None:
    print(jsonio.dumps(value, indent=True).decode())


def print_error(error: BaseException) -> None:
    import sqlite3

    if isinstance(error, BaseExceptionGroup):
        print_error(error.exceptions[0])
    elif isinstance(error, EvalError | OSError):
        print(printable(f"error: {error}"), file=sys.stderr)
    elif isinstance(error, sqlite3.Error):
        print(printable(f"error: cannot use the database: {error}"), file=sys.stderr)
    else:
        sys.excepthook(type(error), error, error.__traceback__)


def usage_message(error: typer.TyperException) -> str:
    """Reword the parser's error in the style of our own, without the names of Python types."""
    message, param = error.format_message().replace(". Did you", "; did you"), getattr(error, "param", None)
    if param and error.message:
        name = max(param.opts, key=len) if param.opts[0].startswith("-") else param.metavar
        message = f"{name}: {reworded(error.message)}"
    elif flag := getattr(error, "option_name", None):
        message = error.message + suggest(flag, getattr(error, "possibilities", None) or ())
    context = getattr(error, "ctx", None)
    command = context.command_path if context else "evalrunner"
    return f"{message[0].lower()}{message[1:].removesuffix('.')}\nSee `{command} --help`."


def reworded(message: str) -> str:
    """Shorten pydantic's message about one value."""
    return message.removeprefix("Value error, ").replace("Input should", "must").partition(", unable")[0]
