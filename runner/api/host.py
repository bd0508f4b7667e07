"""For a run inside another program, such as a notebook or pytest. `process` is for a process of our own."""

import csv
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from runner.api import logs
from runner.loading import usercode

_lock = threading.Lock()
_changes = ExitStack()
_active = 0  # runs may overlap, so the first makes the changes and the last undoes them


@contextmanager
def restoring_host() -> Iterator[None]:
    """Set up what a run needs of the whole process, and afterwards put it back as it was."""
    global _active
    with _lock:
        if not _active:
            _changes.enter_context(logs.shared())
            _changes.enter_context(usercode.temporary_imports())
            _changes.callback(csv.field_size_limit, csv.field_size_limit())
        _active += 1
    try:
        yield
    finally:
        with _lock:
            _active -= 1
            if not _active:
                _changes.close()
