"""A run as its page and the HTTP API show it: report.json without the outcomes, and with its remarks."""

from typing import Any

from runner.analysis.gates import decide
from runner.analysis.summary import summarize
from runner.core.run import Run
from runner.reports import overview
from runner.reports.json import run_json, suite_json
from runner.reports.report import ReportData
from runner.store import synopses
from runner.store.database import Database

Synopsis = dict[str, Any]


def of(report: ReportData) -> Synopsis:
    return {
        **run_json(report),
        "verdict": report.verdict,
        "outcome": report.outcome,
        "suites": [suite_json(each) for each in report.summary.entries],
        "remarks": [remark._asdict() for remark in overview.remarks(report)],
        **({"load": _load(report.db, report.run)} if report.run.mode == "load" else {}),
    }


def _load(db: Database, run: Run) -> dict[str, Any]:
    from runner.analysis.load import measure_all
    from runner.reports import load, load_json

    stages = measure_all(db, run)
    return {
        "title": load.title(run),
        "table": load.table(stages),
        "findings": list(load.findings(db, run, stages)),
        "report": load_json.as_json(db, run),
    }


def keep(report: ReportData) -> None:
    synopses.put(report.db, report.run, of(report))


def read(db: Database, run: Run) -> Synopsis:
    """As it was kept when the run ended. A run that is still going, or was killed, is summed up as it stands."""
    if kept := synopses.get(db, run):
        return kept
    summary = summarize(db, run)
    return of(ReportData(db, run, summary, run.decision or decide(db, run, summary)))
