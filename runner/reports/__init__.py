"""Reports, streamed from the store. Each format of a run's report is a module with a function `write`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TextIO

from runner.core.errors import EvalError
from runner.core.run import Run
from runner.gates import decide
from runner.store.database import Database
from runner.summary.report_data import ReportData
from runner.summary.run import Summary

FILES = {"json": "report.json", "junit": "junit.xml", "markdown": "summary.md"}
NIGHTLY_FILES = ("failures.md", "comparison.md")
LOAD_FILES = {**FILES, "svg": "chart.svg"}


def render(db: Database, run: Run, summary: Summary, format: str, stream: TextIO) -> None:
    """A run that is still going, or was killed, has no stored decision, so it is decided on its results so far."""
    report = ReportData(db, run, summary, run.decision or decide(db, run, summary))
    # Each module is imported on demand, since html loads a template engine.
    if run.plan.load and (write := import_module("runner.load.report").WRITERS.get(format)):
        write(report, stream)
    elif format == "svg":
        raise EvalError(f"only a load run has a chart, and run {run.id} is not one")
    else:
        import_module(f"{__name__}.{format}").write(report, stream)


def write_all(db: Database, run: Run, summary: Summary, out: Path) -> None:
    """Each file appears whole or not at all, so that CI never reads half a report."""
    out.mkdir(parents=True, exist_ok=True)
    run = replace(run, decision=run.decision or decide(db, run, summary))
    for name, write in _files(db, run, summary):
        unfinished = out / f".{name}.{run.id}"
        try:
            with unfinished.open("w", encoding="utf-8") as stream:
                write(stream)
            unfinished.replace(out / name)
        finally:
            unfinished.unlink(missing_ok=True)


def _files(db: Database, run: Run, summary: Summary) -> Iterator[tuple[str, Callable[[TextIO], object]]]:
    for format, name in (LOAD_FILES if run.plan.load else FILES).items():
        yield name, partial(render, db, run, summary, format)
    if run.plan.nightly:
        from runner.reports import nightly

        yield from nightly.files(db, run)
