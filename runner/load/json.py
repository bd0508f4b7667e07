"""A load run as JSON, and the charts that are drawn from it."""

from collections.abc import Sequence
from typing import Any

from runner.core.load import UNJUDGED, Stage
from runner.core.run import Plan, Run
from runner.gates import check_stage, decide, highest_passing_stage
from runner.load.knee import capacity, is_saturated, knee, strain
from runner.load.metrics import StageMetrics, measure_all
from runner.load.timeline import TimeStep, timeline
from runner.render.chart import SHARE, Axis, Chart, Point, Series
from runner.render.numbers import duration
from runner.stats.percentiles import Percentiles
from runner.store.database import Database
from runner.summary.metrics import totals_json
from runner.summary.report_data import SCHEMA_VERSION, decision_json
from runner.summary.run import summarize


def as_json(db: Database, run: Run) -> dict[str, Any]:
    stages = measure_all(db, run)
    found, limit, highest = knee(stages), capacity(stages), highest_passing_stage(run.plan, stages)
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
        "knee": _level(found.below.stage) if found and found.below else None,
        "firstStrained": found and _level(found.strained.stage),
        "capacity": limit and {"rate": round(limit.rate, 3), "interval": [round(end, 3) for end in limit.interval]},
        "stages": [
            {**_stage(each, stages, run.plan), "timeline": list(map(_step, timeline(db, run, each.stage)))}
            for each in stages
        ],
    }


def _level(stage: Stage) -> dict[str, float | None]:
    return {"offeredRate": stage.rate, "concurrency": stage.concurrency}


def _stage(each: StageMetrics, stages: Sequence[StageMetrics], plan: Plan) -> dict[str, Any]:
    totals, change = each.totals, each.change
    return {
        **_level(each.stage),
        "achievedRate": round(each.achieved_rate, 3),
        "correctPerSecond": round(each.correct_per_second, 3),
        "goodput": each.goodput and round(each.goodput, 3),
        "tokensPerSecond": each.tokens_per_second and round(each.tokens_per_second, 3),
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
        "interTokenMs": _milliseconds(each.inter_token),
        "turns": [{"asked": turn.asked, "serviceMs": _milliseconds(turn.service)} for turn in each.turns],
        "lagMs": _milliseconds(each.lag),
        "stallMs": each.stage.stall_ms,
        "clientLimited": each.client_limited,
        "strain": strain(each, stages),
        "saturated": is_saturated(each, stages),
        "held": not check_stage(plan, each),
    }


def _step(step: TimeStep) -> dict[str, Any]:
    return {
        "endMs": step.end_ms,
        "achievedRate": step.achieved,
        "correctPerSecond": step.correct,
        "errorsPerSecond": step.errors,
        "latencyMs": _milliseconds(step.latency),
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
            if stage.get(field) is not None
        ]

    rates = [Series("correct", points("correctPerSecond")), Series("achieved", points("achievedRate"), 1)]
    rates += [Series("goodput", good, 2)] if (good := points("goodput")) else []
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
        *_over_time([stage for stage in stages if stage.get("timeline")]),  # an older run's stored summary has none
    ]


def _over_time(stages: Sequence[dict[str, Any]]) -> list[Chart]:
    """One line for each stage, from its own start until its last reply."""
    if not stages:
        return []
    correct, latency = [], []
    for style, stage in enumerate(stages):
        name = str(Stage(number=0, rate=stage["offeredRate"], concurrency=stage["concurrency"]))
        steps = [(step["endMs"] / 1000, step) for step in stage["timeline"]]
        correct.append(Series(name, [Point(at, step["correctPerSecond"]) for at, step in steps], style))
        p95 = [Point(at, step["latencyMs"]["p95"]) for at, step in steps if step["latencyMs"]]
        latency.append(Series(name, p95, style))
    x, x_title = Axis.over([each.points[-1].x for each in correct], "{:,g}".format), "Seconds into the stage"
    milliseconds = Axis.logarithmic([max(1, y) for y in _y_values(latency)], duration)
    return [
        Chart(
            "Correct answers a second, over time", correct, x, Axis.over(_y_values(correct), "{:,g}".format), x_title
        ),
        Chart("Latency p95, over time", latency, x, milliseconds, x_title),
    ]


def _y_values(series: Sequence[Series]) -> list[float]:
    return [point.y for each in series for point in each.points]
