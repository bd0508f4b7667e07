"""Runs, one to a line."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from runner.core.outcome import Totals
from runner.core.run import Run
from runner.render.layout import aligned
from runner.summary.metrics import totals_json


def as_json(run: Run, totals: Totals) -> dict[str, Any]:
    return {
        "runId": run.id,
        "mode": run.mode,
        "status": run.status,
        "labels": run.labels,
        "archived": run.archived,
        "startedAt": run.started_at,
        "finishedAt": run.finished_at,
        "gitCommit": run.git_commit,
        "suites": [suite.name for suite in run.plan.suites],
        "targets": run.plan.targets,
        "totals": totals_json(totals),
        "missing": run.missing(totals),
        "exitCode": run.decision and run.decision.exit_code,
    }


def lines(runs: Iterable[tuple[Run, Totals]]) -> list[str]:
    heading = ("run", "started", "status", "targets", "labels", "passed", "failed", "degraded", "skipped")
    return aligned([heading, *(_row(run, totals) for run, totals in runs)], names=5)


def _row(run: Run, totals: Totals) -> tuple[str, ...]:
    shard = run.plan.shard
    remarks = [run.mode] * (run.mode != "accuracy") + ["archived"] * run.archived
    remarks += [f"{missing:,} missing"] if (missing := run.missing(totals)) else []
    remarks += [f"shard {shard.index}/{shard.count}"] if shard else []
    return (
        run.id,
        f"{datetime.fromtimestamp(run.started_at / 1000).astimezone():%Y-%m-%d %H:%M %Z}",
        ", ".join([run.status, *remarks]),
        ", ".join(run.plan.targets),
        ", ".join(run.labels),
        *(f"{number:,}" for number in (totals.passed, totals.failed, totals.degraded, totals.skipped)),
    )
