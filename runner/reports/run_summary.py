"""A run as its page and the HTTP API show it: report.json without the outcomes, and with its remarks."""

from typing import Any

from runner.core.run import Run
from runner.gates import decide
from runner.reports import overview
from runner.reports.json import run_json, suite_json
from runner.store import run_summaries
from runner.store.database import Database
from runner.summary.report_data import ReportData
from runner.summary.run import summarize

RunSummary = dict[str, Any]


def of(report: ReportData) -> RunSummary:
    return {
        **run_json(report),
        "verdict": report.verdict,
        "outcome": report.outcome,
        "suites": [suite_json(each) for each in report.summary.entries],
        "remarks": [remark._asdict() for remark in overview.remarks(report)],
        **({"load": _load(report.db, report.run)} if report.run.mode == "load" else {}),
    }


def _load(db: Database, run: Run) -> dict[str, Any]:
    from runner.load import json as load_json
    from runner.load import report as load
    from runner.load.metrics import measure_all

    stages = measure_all(db, run)
    return {
        "title": load.title(run),
        "table": load.table(stages),
        "findings": list(load.findings(db, run, stages)),
        "report": load_json.as_json(db, run),
    }


def keep(report: ReportData) -> None:
    run_summaries.put(report.db, report.run, of(report))


def read(db: Database, run: Run) -> RunSummary:
    """The summary stored when the run ended, or a fresh one if the run is still going or was killed."""
    if stored := run_summaries.get(db, run):
        return stored
    summary = summarize(db, run)
    return of(ReportData(db, run, summary, run.decision or decide(db, run, summary)))
