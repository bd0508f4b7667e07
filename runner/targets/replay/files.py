"""The JSON objects in a file: JSON Lines, read a line at a time, or one document. Either may be gzipped."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from runner.core import jsonio
from runner.core.errors import EvalError
from runner.loading.records import LARGEST_DOCUMENT
from runner.loading.storage import open_text


def objects_in(path: Path, encoding: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each object with its location, for messages. Raise `EvalError` if the file cannot be read."""
    advice = "name its `encoding` beside `file`, or save it as UTF-8, as `evalrunner export --out` does"
    with open_text(path, encoding, "MALFORMED_JSON", advice) as stream:
        for line, document in _documents(stream, path):
            yield from _objects(f"{path}:{line}", document)


def _documents(stream: TextIO, path: Path) -> Iterator[tuple[int, Any]]:
    lines = enumerate(iter(lambda: stream.readline(LARGEST_DOCUMENT + 1), ""), 1)
    for count, (number, line) in enumerate((number, line) for number, line in lines if line.strip()):
        if count == 0 and line.rstrip().endswith(("{", "[", ",")):  # it goes on: the file is one document
            line += stream.read(LARGEST_DOCUMENT)
        if len(line) > LARGEST_DOCUMENT:
            raise EvalError(f"{path}:{number}: more than 256 MiB in one piece; write one recording on each line")
        try:
            yield number, jsonio.loads(line.rstrip())
        except ValueError as error:
            reason, _, place = str(error).partition(" at line ")
            within, _, column = place.partition(" column ")
            raise EvalError(f"{path}:{number + int(within or 1) - 1}: not JSON: {reason} (column {column})") from None


def _objects(place: str, document: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(document, dict):
        yield place, document
    elif not isinstance(document, list):
        raise EvalError(f"{place}: a recording should be a JSON object")
    elif document and isinstance(document[0], dict) and "role" in document[0]:
        yield place, {"messages": document}
    else:
        for number, item in enumerate(document, 1):
            yield from _objects(f"{place} (item {number})", item)
