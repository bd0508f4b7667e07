"""A run as text, JSON, JUnit XML and Markdown. Each is streamed from the store."""

from dataclasses import replace
from pathlib import Path
from typing import TextIO

from runner.analysis.gates import decide
from runner.analysis.summary import Summary
from runner.core.run import Run
from runner.reports import json, junit, markdown, text
from runner.reports.report import Report
from runner.store.database import Database

_WRITERS = {"text": text.write, "json": json.write, "junit": junit.write, "markdown": markdown.write}
FILES = {"json": "report.json", "junit": "junit.xml", "markdown": "summary.md"}


def render(db: Database, run: Run, summary: Summary, format: str, stream: TextIO) -> None:
    """A run that has not ended, or was killed, has no stored decision, and is decided as it stands."""
    _WRITERS[format](Report(db, run, summary, run.decision or decide(db, run, summary)), stream)


def write_all(db: Database, run: Run, summary: Summary, out: Path) -> None:
    """Each file appears whole or not at all, so that CI never reads half a report."""
    out.mkdir(parents=True, exist_ok=True)
    run = replace(run, decision=run.decision or decide(db, run, summary))
    for format, name in FILES.items():
        partial = out / f".{name}.{run.id}"
        try:
            with partial.open("w", encoding="utf-8") as stream:
                render(db, run, summary, format, stream)
            partial.replace(out / name)
        finally:
            partial.unlink(missing_ok=True)
