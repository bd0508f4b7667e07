"""evalrunner export"""

import sys
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import Annotated, Literal, TextIO

from typer import Option

from runner.cli import options as shared
from runner.core.errors import EvalError
from runner.core.outcome import Status
from runner.core.text import suggest
from runner.reports import export
from runner.store import runs
from runner.store.database import connect

Format = Annotated[
    Literal["jsonl", "json", "csv"] | None,
    Option("--format", help="CSV has no traces.", show_default="by the name of --out, else jsonl"),
]


def command(
    run: shared.RunName,
    out: Annotated[
        Path | None, Option(metavar="FILE", dir_okay=False, help="The file to write.", show_default="standard output")
    ] = None,
    format: Format = None,
    suite: Annotated[str | None, Option(metavar="NAME", help="Only this suite.")] = None,
    target: Annotated[str | None, shared.target(help="Only this target.")] = None,
    status: Annotated[Status | None, Option(help="Only results of this status.", case_sensitive=False)] = None,
    db: shared.DbPath = shared.DB,
) -> None:
    """Write a run's results with their traces, for a replay target or your own scripts, or as CSV."""
    chosen = format or (out.suffix.lower()[1:] if out and out.suffix.lower() in (".csv", ".json") else "jsonl")
    with closing(connect(db)) as database, database.snapshot():
        found = runs.find(database, run)
        _require("suite", suite, [each.name for each in found.plan.suites])
        _require("target", target, list(found.plan.targets))
        with _opened(out, chosen, db) as stream:
            export.write(database, found, chosen, stream, suite=suite, target=target, status=status)


def _require(kind: str, name: str | None, known: list[str]) -> None:
    if name is not None and name not in known:
        raise EvalError(f'the run has no {kind} "{name}"{suggest(name, known)}')


def _opened(out: Path | None, format: str, db: Path) -> AbstractContextManager[TextIO]:
    if out is None:
        return nullcontext(sys.stdout)
    if out.exists() and out.samefile(db):
        raise EvalError(f"--out {out} is the database of runs")
    out.parent.mkdir(parents=True, exist_ok=True)
    # Without a byte-order mark, Excel misreads every letter beyond ASCII.
    return out.open("w", encoding="utf-8-sig" if format == "csv" else "utf-8", newline="")
