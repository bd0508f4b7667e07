"""report.json: a superset of Saiku's report, with one line for each outcome."""

from collections.abc import Iterable
from typing import Any, TextIO

from runner.core import jsonio
from runner.reports.outcome_json import outcome_json, usage_json
from runner.store import aggregates as stored
from runner.store.aggregates import AttemptRecord
from runner.summary.metrics import totals_json
from runner.summary.report_data import SCHEMA_VERSION, ReportData, decision_json
from runner.summary.run import SuiteSummary, TargetSummary


def write(report: ReportData, stream: TextIO) -> None:
    stream.write(f'{{\n{_members(run_json(report), indent=2)}  "suites": [')
    for number, each in enumerate(report.summary.entries):
        members = suite_json(each)
        if report.run.plan.confirm:
            members["confirming"] = stored.confirming(report.db, report.run, each.entry)
        stream.write(f'{"," if number else ""}\n    {{\n{_members(members, indent=6)}      "outcomes": [')
        _write_items(map(_outcome, stored.attempts(report.db, report.run, each.entry)), stream)
        stream.write("\n      ]\n    }")
    stream.write("\n  ]\n}\n")


def _members(values: dict[str, Any], indent: int) -> str:
    return "".join(f'{" " * indent}"{name}": {jsonio.dumps(value).decode()},\n' for name, value in values.items())


def _write_items(items: Iterable[Any], stream: TextIO) -> None:
    separator = ""
    for item in items:
        stream.write(f"{separator}\n        {jsonio.dumps(item).decode()}")
        separator = ","


def run_json(report: ReportData) -> dict[str, Any]:
    run, summary = report.run, report.summary
    return {
        "schemaVersion": SCHEMA_VERSION,
        "runId": run.id,
        "status": run.status,
        "stopReason": run.stop_reason,
        "startedAt": run.started_at,
        "finishedAt": run.finished_at,
        "gitCommit": run.git_commit,
        "repeats": run.plan.repeats,
        "confirm": run.plan.confirm,
        "gates": run.plan.gates.model_dump(exclude_none=True),
        "totals": totals_json(summary.totals),
        "missing": summary.missing,
        **decision_json(report.decision),
        "targets": [target_json(target) for target in summary.targets],
    }


def target_json(target: TargetSummary) -> dict[str, Any]:
    classes = [{"failureClass": name, **figures.as_json()} for name, figures in target.classes.items()]
    return {"target": target.name, **target.figures.as_json(), "failureClasses": classes}


def suite_json(each: SuiteSummary) -> dict[str, Any]:
    return {
        "suiteName": each.suite.name,
        "suiteDescription": each.suite.description,
        "target": each.target,
        "kind": each.suite.kind,
        "gates": each.suite.gates and each.suite.gates.model_dump(exclude_none=True),
        **each.figures.as_json(),
    }


def _outcome(attempt: AttemptRecord) -> dict[str, Any]:
    return {
        **outcome_json(attempt, attempt.question),
        **usage_json(attempt),
        "waitedMs": round(attempt.waited_ms),
        "judgeCost": attempt.judge_cost,
        "replayed": bool(attempt.replayed),
        "answerDigest": attempt.answer_digest,
        "caseDigest": attempt.case_digest,
    }
