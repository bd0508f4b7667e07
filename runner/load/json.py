"""A load run as JSON, and the charts that are drawn from it."""

from collections.abc import Sequence
from typing import Any

from runner.core.load import UNJUDGED, Stage
from runner.core.run import Plan, Run
from runner.gates import check_stage, decide, highest_passing_stage
from runner.load.metrics import StageMetrics, baseline_stage, degradation, knee, measure_all
from runner.render.chart import SHARE, Axis, Chart, Point, Series
from runner.render.numbers import duration
from runner.stats.percentiles import Percentiles
from runner.store.database import Database
from runner.summary.metrics import totals_json
from runner.summary.report_data import SCHEMA_VERSION, decision_json
from runner.summary.run import summarize


def as_json(db: Database, run: Run) -> dict[str, Any]:
    stages = measure_all(db, run)
    knee_stages, highest = knee(stages), highest_passing_stage(run.plan, stages)
    return {
        "schemaVersion": SCHEMA_VERSION,
        "runId": run.id,
        "status": run.status,
        "stopReason": run.stop_reason,
        "startedAt": run.started_at,
        "finishedAt": run.finished_at,
        "gitCommit": run.git_commit,
        "target": run.plan.targets[0],
        "load": run.plan.require_load().model_dump(mode="json", exclude={"stages"}),
        **decision_json(run.decision or decide(db, run, summarize(db, run))),
        "highestHeld": highest and _level(highest),
        "knee": knee_stages and _level(knee_stages[0].stage),
        "stages": [_stage(each, baseline_stage(stages), run.plan) for each in stages],
    }


def _level(stage: Stage) -> dict[str, float | None]:
    return {"offeredRate": stage.rate, "concurrency": stage.concurrency}


def _stage(each: StageMetrics, baseline: StageMetrics, plan: Plan) -> dict[str, Any]:
    totals, change = each.totals, each.change
    return {
        **_level(each.stage),
        "achievedRate": round(each.achieved_rate, 3),
        "correctPerSecond": round(each.correct_per_second, 3),
        "durationMs": round(each.seconds * 1000),
        "totals": totals_json(totals),
        "unjudged": each.count(UNJUDGED),
        "passRate": totals.passed / totals.total if totals.total else 0,
        "accuracy": each.accuracy(),
        "accuracyInterval": each.accuracy_interval(),
        "accuracyChange": change and {"difference": change.difference, "pValue": change.p_value, "fell": change.fell},
        "errors": dict(each.errors.most_common()),
        "latencyMs": _milliseconds(each.latency),
        "serviceMs": _milliseconds(each.service),
        "firstTokenMs": _milliseconds(each.first_token),
        "lagMs": _milliseconds(each.lag),
        "stallMs": each.stage.stall_ms,
        "clientLimited": each.client_limited,
        "strain": degradation(each, baseline),
        "held": not check_stage(plan, each),
    }


def _milliseconds(percentiles: Percentiles | None) -> dict[str, float] | None:
    return percentiles and {name: round(value, 1) for name, value in percentiles._asdict().items()}


def charts(report: dict[str, Any]) -> list[Chart]:
    """A point is flagged where the client, and not the agent, limited the load."""
    open_loop = bool(report["load"]["rate"])
    level, x_title = (
        ("offeredRate", "Offered requests a second") if open_loop else ("concurrency", "Requests in flight")
    )
    stages = sorted(report["stages"], key=lambda stage: stage[level])
    x = Axis.over([stage[level] for stage in stages], "{:,g}".format)

    def points(field: str, part: str | None = None) -> list[Point]:
        return [
            Point(
                stage[level],
                stage[field][part] if part else stage[field],
                stage.get(f"{field}Interval"),
                flagged=stage["clientLimited"],
            )
            for stage in stages
            if stage[field] is not None
        ]

    rates = [Series("correct", points("correctPerSecond")), Series("achieved", points("achievedRate"), 1)]
    times = [Series(part, points("latencyMs", part), style) for style, part in enumerate(("p50", "p95", "p99"))]
    return [
        Chart("Answers a second", rates, x, Axis.over(_y_values(rates), "{:,g}".format), x_title),
        Chart(
            "Latency from when due",
            times,
            x,
            Axis.logarithmic([max(1, y) for y in _y_values(times)], duration),
            x_title,
        ),
        Chart("Accuracy, with its 95% interval", [Series("accuracy", points("accuracy"))], x, SHARE, x_title),
    ]


def _y_values(series: Sequence[Series]) -> list[float]:
    return [point.y for each in series for point in each.points]
