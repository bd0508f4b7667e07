"""A file of data that a suite or a config names, with how to read it."""

from typing import Annotated

from pydantic import AfterValidator

from runner.core.spec import Spec


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f'"{name}" is not a text encoding; write one such as cp1252, utf-16 or shift_jis') from None
    return name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


class DataFile(Spec):
    SHORTHAND = "file"

    file: str
    sheet: str | None = None
    encoding: Encoding | None = None


class RecordFile(DataFile):
    columns: dict[str, str] | None = None  # for each field, the heading or key that holds it
