"""For a process that exists to work on one run: a command, or a worker of the server."""

import gc
import sys
from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from typing import TypeVar

import anyio

from runner.api import logs
from runner.core.errors import ungrouped

T = TypeVar("T")


def run(main: Callable[[], Awaitable[T]], *, json_logs: bool) -> T:
    logs.configure(as_json=json_logs)
    tune_interpreter()
    with ungrouped():
        return anyio.run(main, backend_options={"use_uvloop": find_spec("uvloop") is not None})


def tune_interpreter() -> None:
    # With thousands of tasks alive, the collector's default pace would spend its time walking them.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    sys.setswitchinterval(0.0005)  # the event loop waits this long for a busy thread, after every system call
