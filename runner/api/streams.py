"""Standard streams whose failure cannot change a verdict."""

import io
import os
import sys
from typing import Any


class _LossyFile(io.FileIO):
    """Drops what cannot be written."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data) or len(data)
        except OSError:
            return len(data)


def prepare() -> None:
    """Write UTF-8, and never fail for a log line. A stream that was closed becomes the null device."""
    for number in (0, 1, 2):
        try:
            os.fstat(number)
        except OSError:  # otherwise the next file opened would take its number, and receive what is printed
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    # With no buffer, as under PYTHONUNBUFFERED, Python drops the rest of a write that a signal has cut short.
    if sys.stdout is None or isinstance(getattr(sys.stdout, "buffer", None), io.RawIOBase):
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(io.FileIO(1, "w", closefd=False)), line_buffering=True)
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    lossy = io.BufferedWriter(_LossyFile(2, "w", closefd=False))
    sys.stderr = io.TextIOWrapper(lossy, encoding="utf-8", errors="backslashreplace", line_buffering=True)


def end_output() -> None:
    """Write what is buffered, or else discard it, so that Python does not fail on it again as it exits."""
    try:
        sys.stdout.flush()
    except (OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
