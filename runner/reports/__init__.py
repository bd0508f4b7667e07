"""Reports, streamed from the store. Each format of a run's report is a module with a function `write`."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TextIO

from runner.core.errors import EvalError
from runner.core.run import Run
from runner.gates import decide
from runner.reports.run_report import ReportContext, RunReport
from runner.store.database import Database
from runner.summary.run import Summary

FILES = {"json": "report.json", "junit": "junit.xml", "markdown": "summary.md", "html": "report.html"}
NIGHTLY_FILES = ("failures.md", "comparison.md")
LOAD_FILES = {**FILES, "svg": "chart.svg"}


def of(db: Database, run: Run, summary: Summary, context: ReportContext | None = None) -> RunReport:
    """A run that is still going, or was killed, has no stored decision, so it is decided on its results so far."""
    return RunReport(db, run, summary, run.decision or decide(db, run, summary), context or ReportContext())


def render(
    db: Database, run: Run, summary: Summary, format: str, stream: TextIO, context: ReportContext | None = None
) -> None:
    _write(of(db, run, summary, context), format, stream)


def _write(report: RunReport, format: str, stream: TextIO) -> None:
    run = report.run
    if run.plan.load and format == "summary":  # the text of a load run is short already
        format = "text"
    # Each module is imported on demand, since html loads a template engine.
    if run.plan.load and (write := import_module("runner.load.report").WRITERS.get(format)):
        write(report, stream)
    elif format == "svg":
        raise EvalError(f"only a load run has a chart, and run {run.id} is not one")
    else:
        import_module(f"{__name__}.{format}").write(report, stream)


def write_all(db: Database, run: Run, summary: Summary, out: Path, context: ReportContext | None = None) -> None:
    for name, write in _files(of(db, run, summary, context)):
        _save(out / name, run, write)


def write_one(db: Database, run: Run, summary: Summary, format: str, file: Path, context: ReportContext) -> None:
    _save(file, run, partial(_write, of(db, run, summary, context), format))


def _save(file: Path, run: Run, write: Callable[[TextIO], object]) -> None:
    """The file appears whole or not at all, so that CI never reads half a report."""
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_name(f".{file.name}.{run.id}")
    try:
        with unfinished.open("w", encoding="utf-8") as stream:
            write(stream)
        unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)


def _files(report: RunReport) -> Iterator[tuple[str, Callable[[TextIO], object]]]:
    plan = report.run.plan
    for format, name in (LOAD_FILES if plan.load else FILES).items():
        yield name, partial(_write, report, format)
    if plan.nightly:
        from runner.reports import nightly

        yield from nightly.files(report.db, report.run)
