"""What a set of suite files holds. The cases wait in a temporary database, so memory does not grow with them."""

import marshal
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple, Self

from runner.core import jsonio
from runner.core.datafile import RecordFile
from runner.core.errors import Problem
from runner.core.rubric import Rubric
from runner.core.run import CaseRecord
from runner.core.suite import Case, Suite


class CaseBuffer:
    """Cases in file order. `part` numbers one reading of one file."""

    def __init__(self) -> None:
        # The empty name is a file that vanishes even if we are killed. One thread fills it, and another reads it.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE cases (part, name, line, entry, UNIQUE (part, name))")

    def add(self, part: int, name: str, line: int, entry: bytes | None) -> int | None:
        """Keep a case, or only the name of a broken one. If the name is taken, return the line that took it."""
        if self._db.execute("INSERT OR IGNORE INTO cases VALUES (?, ?, ?, ?)", (part, name, line, entry)).rowcount:
            return None
        return self.line_of(part, name)

    def line_of(self, part: int, name: str) -> int:
        return int(self._db.execute("SELECT line FROM cases WHERE part = ? AND name = ?", (part, name)).fetchone()[0])

    def entries(self) -> Iterator[tuple[int, str, bytes]]:
        return self._db.execute("SELECT part, name, entry FROM cases WHERE entry NOT NULL ORDER BY rowid")

    def close(self) -> None:
        self._db.close()


def entry_of(case: Case, judges: tuple[str, ...]) -> bytes:
    body = case.__pydantic_serializer__.to_json(case, exclude_defaults=True)
    if b"NaN" in body or b"Infinity" in body:
        body = jsonio.without_constants(body)
    warehouse = next((each.warehouse for each in case.turns or (case,) if each.reference_sql or each.checks_sql), None)
    needs = (None, ()) if case.skip else (warehouse, judges)
    return marshal.dumps((case.failure_class, case.tags, body, *needs, case.targets, bool(case.skip)))


class LoadedSuite(NamedTuple):
    suite: Suite
    file: str  # the one that holds its cases
    size: int
    source: RecordFile | None = None  # how to read that file, unless it is the suite's own


class Catalog:
    """Iterate over it for the cases. Where there are `problems`, it holds only those that could be read."""

    def __init__(self) -> None:
        self.rubrics: dict[str, Rubric] = {}
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.buffer = CaseBuffer()
        self.parts: dict[int, LoadedSuite] = {}

    @property
    def suites(self) -> tuple[Suite, ...]:
        return tuple(part.suite for part in self.parts.values())

    @property
    def case_count(self) -> int:
        return sum(part.size for part in self.parts.values())

    def __iter__(self) -> Iterator[CaseRecord]:
        case_id, seen = 0, dict.fromkeys(self.parts, 0)
        for number, name, entry in self.buffer.entries():
            if part := self.parts.get(number):
                failure_class, tags, *rest = marshal.loads(entry)
                turn = seen[number] / part.size
                yield CaseRecord(case_id, part.suite.name, name, failure_class, tags, turn, *rest)
                case_id += 1
                seen[number] += 1

    def place(self, record: CaseRecord) -> tuple[str, int]:
        """The file and line of a case."""
        number, part = next(item for item in self.parts.items() if item[1].suite.name == record.suite)
        return part.file, self.buffer.line_of(number, record.name)

    def close(self) -> None:
        self.buffer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
