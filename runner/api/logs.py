"""Logs go to standard error, with secrets masked and control characters shown as escapes."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from runner.core.secrets import Secrets
from runner.core.text import one_line

_secrets = ContextVar("secrets", default=Secrets())  # noqa: B039 (it never changes)


def configure(*, as_json: bool = False) -> None:
    """Set up logging in a process of our own."""
    _configure_structlog(as_json)
    _quiet_libraries()


@contextmanager
def shared() -> Iterator[None]:
    """Log inside a user's program, for a while. If it has configured structlog, only add the masking of secrets."""
    was_configured, theirs = structlog.is_configured(), structlog.get_config()["processors"]
    if was_configured:
        structlog.configure(processors=[_mask, *theirs])
    else:
        _configure_structlog(as_json=False)
    ours = structlog.get_config()["processors"]
    try:
        with _quiet_libraries():
            yield
    finally:
        if structlog.get_config()["processors"] is ours:  # or else the program has configured it since
            if was_configured:
                structlog.configure(processors=theirs)
            else:
                structlog.reset_defaults()


def forward(send: Callable[[dict[str, Any]], None]) -> None:
    """For a child process: hand each event to `send`, for the parent to print."""

    def hand_over(logger: object, method: str, event: EventDict) -> EventDict:
        send(dict(event))
        raise structlog.DropEvent

    structlog.configure(processors=[structlog.processors.add_log_level, _plain, _mask, hand_over])


def _configure_structlog(as_json: bool) -> None:
    stamp = structlog.processors.TimeStamper(fmt="iso")
    render: list[Processor] = [stamp, structlog.processors.JSONRenderer()] if as_json else [_as_text]
    structlog.configure(
        processors=[structlog.processors.add_log_level, _plain, _mask, *render],
        wrapper_class=structlog.make_filtering_bound_logger("info"),
        logger_factory=lambda: structlog.PrintLogger(sys.stderr),  # looked up late: the live display replaces it
    )


def _quiet_libraries() -> ExitStack:
    """Closing the result undoes it."""
    undo, sqlglot, mcp = ExitStack(), logging.getLogger("sqlglot"), logging.getLogger("mcp")
    undo.callback(sqlglot.setLevel, sqlglot.level)
    sqlglot.setLevel(logging.ERROR)  # it warns of whatever it cannot parse
    mcp.addHandler(handler := logging.NullHandler())  # its tracebacks would repeat our faults, unmasked
    undo.callback(mcp.removeHandler, handler)
    return undo


@contextmanager
def masking(secrets: Secrets) -> Iterator[None]:
    token = _secrets.set(secrets)
    try:
        yield
    finally:
        _secrets.reset(token)


def _plain(logger: object, method: str, event: EventDict) -> EventDict:
    return {key: value if isinstance(value, int | float | None) else str(value) for key, value in event.items()}


def _mask(logger: object, method: str, event: EventDict) -> EventDict:
    return {key: _secrets.get().mask(value) if isinstance(value, str) else value for key, value in event.items()}


def _as_text(logger: object, method: str, event: EventDict) -> str:
    level, message = event.pop("level"), event.pop("event")
    fields = "".join(f"  {key}={value}" for key, value in event.items())
    return one_line(f"{'' if level == 'info' else f'{level}: '}{message}{fields}")
