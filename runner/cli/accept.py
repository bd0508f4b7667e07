"""evalrunner accept"""

import difflib
import re
import sys
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

from runner.api import logs
from runner.api.accepting import Acceptance, accept
from runner.cli import options as shared
from runner.cli._output import print_json
from runner.core.text import one_line
from runner.render.layout import painter, write_lines
from runner.store.lookup import ResultName

_CONTEXT = 3  # lines
_COLOURS = {"+": "green", "-": "red", "@": "dim"}


def command(
    name: shared.RunName,
    case: Annotated[str, Argument(metavar="CASE", help="The case's NAME or SUITE/NAME.")],
    target: Annotated[str | None, shared.target(help="The reply of this target.")] = None,
    repeat: Annotated[int | None, Option(metavar="N", min=1, max=2**31, help="The reply of this repeat.")] = None,
    write: Annotated[bool, Option("--write", help="Make the edit.")] = False,
    config: shared.ConfigPath = shared.CONFIG,
    db: shared.DbPath = shared.DB,
    format: shared.Format = "text",
) -> None:
    """Show the edit that makes a reply a right answer: one more referenceSql, or new expectedRows."""
    logs.configure()
    found = accept(name, ResultName(case, target, repeat), config, db)
    if write:
        found.write()
    diff, notes = found.config.secrets.mask(list(_diff(found))), list(_notes(found))
    if format == "json":
        print_json({**_as_json(found), "diff": "\n".join([*diff, ""]), "notes": notes, "written": write})
        return
    paint = painter(sys.stdout)
    write_lines(
        sys.stdout,
        (paint(_COLOURS[line[0]], one_line(line)) if line[0] in _COLOURS else one_line(line) for line in diff),
    )
    if write:
        last = f"Wrote {found.place.path}. Add --reuse {found.run.id} to the next run to keep its replies."
    else:
        last = "With this edit the reply passes. Nothing was written; add --write to make it."
    write_lines(sys.stdout, ["", *notes, one_line(last)])


def _as_json(found: Acceptance) -> dict[str, object]:
    outcome = found.outcome
    return {
        "runId": found.run.id,
        "suiteName": outcome.suite,
        "caseName": outcome.case,
        "target": outcome.target,
        "repeat": outcome.repeat,
        "turn": found.edit.turn,
        "file": str(found.place.path),
        "line": found.place.line,
        "field": found.edit.field,
    }


def _notes(found: Acceptance) -> Iterator[str]:
    edit = found.edit
    if edit.replaces != edit.field:
        yield f"These fixed rows take the place of {edit.replaces}, so the case will no longer follow the data."
    if found.case.rubrics:
        yield "The case's rubrics were not applied; the next run judges them."
    if found.has_later_turns:
        yield "The turns after this one have not been checked; the next run asks them."


def _diff(found: Acceptance) -> Iterator[str]:
    """A unified diff. Only the lines near the edit are compared, since a file may have very many."""
    old, new = (
        re.split(r"\r\n?|\n", text.removeprefix("\ufeff").rstrip("\r\n")) for text in (found.before, found.after)
    )
    skipped = max(0, _shared_lines(old, new) - _CONTEXT)
    old, new = old[skipped:], new[skipped:]
    tail = max(0, _shared_lines(old[::-1], new[::-1]) - _CONTEXT)
    path = str(found.place.path)
    for line in difflib.unified_diff(old[: len(old) - tail], new[: len(new) - tail], path, path, lineterm=""):
        is_heading = line.startswith("@@")
        yield re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + skipped), line) if is_heading else line


def _shared_lines(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((number for number, (before, after) in pairs if before != after), min(len(old), len(new)))
