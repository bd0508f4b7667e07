"""Opening a file of data as text, in the encoding that is stated for it."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from runner.core.errors import InvalidFiles, Problem


def file_error(path: Path, line: int, code: str, message: str) -> InvalidFiles:
    return InvalidFiles([Problem(code, str(path), line, message)])


def encoding_advice(file: str) -> str:
    return f"name its encoding, as in {{file: {file}, encoding: cp1252}}"


@contextmanager
def open_text(path: Path, encoding: str | None, code: str, advice: str) -> Iterator[TextIO]:
    """Raise `InvalidFiles` if it cannot be read, with `code` and `advice` if it is not in that encoding."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    codec = codecs.lookup(encoding or "utf-8").name
    try:
        with opener(path, "rt", encoding="utf-8-sig" if codec == "utf-8" else codec) as stream:
            yield stream
    except UnicodeError:
        raise file_error(path, 1, code, f"this is not {encoding or 'UTF-8'} text; {advice}") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise file_error(path, 1, "UNREADABLE_FILE", f"cannot read this file: {reason}") from None
