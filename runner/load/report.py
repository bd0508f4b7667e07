"""A load run in each format: a table of its stages, and what they show."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TextIO

from runner.core import jsonio
from runner.core.gates import AGENT_FAILED
from runner.core.load import UNJUDGED, LoadPlan, Stage
from runner.core.run import Run
from runner.core.text import clip, count, one_line
from runner.gates import highest_passing_stage
from runner.load.json import as_json, charts
from runner.load.metrics import StageMetrics, baseline_stage, degradation, knee, measure_all
from runner.load.queries import first_error
from runner.render import chart
from runner.render.layout import Table, aligned, escape, markdown_table, painter, write_lines
from runner.render.numbers import duration, p_value, percent, percent_range, points, some
from runner.store.database import Database
from runner.summary.report_data import ReportData


def _text(report: ReportData, stream: TextIO) -> None:
    paint, stages, decision = painter(stream), measure_all(report.db, report.run), report.decision
    heading, *rows = aligned(table(stages))
    write_lines(stream, [one_line(title(report.run)), "", paint("bold", heading), *rows, ""])
    write_lines(stream, map(one_line, findings(report.db, report.run, stages)))
    colour = "red" if decision.exit_code == AGENT_FAILED else "yellow" if decision.breaches else "green"
    verdict = paint(colour, paint("bold", report.verdict))
    write_lines(stream, ["", f"Run {report.run.id}", f"{verdict} (exit {decision.exit_code}): {report.outcome}"])
    width = max((len(failed.gate) for failed in decision.breaches), default=0)
    write_lines(stream, (f"  {failed.gate:{width}}  {one_line(failed.message)}" for failed in decision.breaches))


def _markdown(report: ReportData, stream: TextIO) -> None:
    stages = measure_all(report.db, report.run)
    write_lines(stream, [f"## {report.verdict}: {report.outcome}", "", escape(title(report.run)), ""])
    write_lines(stream, [*markdown_table(table(stages)), ""])
    write_lines(stream, (f"- **{failed.gate}**: {escape(failed.message)}" for failed in report.decision.breaches))
    write_lines(stream, (f"- {escape(finding)}" for finding in findings(report.db, report.run, stages)))


def _json(report: ReportData, stream: TextIO) -> None:
    write_lines(stream, [jsonio.dumps(as_json(report.db, report.run), indent=True).decode()])


def _svg(report: ReportData, stream: TextIO) -> None:
    stream.write(chart.document(charts(as_json(report.db, report.run))))


WRITERS = {"text": _text, "json": _json, "markdown": _markdown, "svg": _svg}


def title(run: Run) -> str:
    load = run.plan.require_load()
    how = f"{load.arrivals} arrivals" if load.rate else "fixed concurrency"
    return f"Load on {run.plan.targets[0]}: {count(run.case_count, 'case')}, {how}, stages of {load.duration:g}s"


def table(stages: Sequence[StageMetrics]) -> Table:
    """The time to the first token has a column only where replies were streamed."""
    heading = ["Offered", "Achieved/s", "Correct/s", "Accuracy", "95% interval", "Errors", "p50", "p95", "p99"]
    rows = [[*heading, "Service p95", "First token p95"], *map(_row, stages)]
    return rows if any(each.first_token for each in stages) else [row[:-1] for row in rows]


def _row(each: StageMetrics) -> list[str]:
    return [
        str(each.stage),
        f"{each.achieved_rate:,.1f}",
        f"{each.correct_per_second:,.1f}",
        percent(each.accuracy()),
        percent_range(each.accuracy_interval()),
        f"{each.totals.degraded:,}",
        *map(duration, each.latency[:3] if each.latency else [None] * 3),
        *(duration(times and times.p95) for times in (each.service, each.first_token)),
    ]


def findings(db: Database, run: Run, stages: Sequence[StageMetrics]) -> Iterator[str]:
    load = run.plan.require_load()
    for each in stages:
        yield from (f"At {each.stage}, {remark}." for remark in _remarks(each, baseline_stage(stages), load))
    if any(each.totals.degraded for each in stages) and (error := first_error(db, run)):
        yield f"The first error was: {clip(error, 300)}"
    if wrong := _most_often_wrong(stages):
        yield f"Most often wrong: {some(wrong)[1]}. To see why: evalrunner bundle {run.id}"
    if knee_stages := knee(stages):
        symptoms = " and ".join(degradation(knee_stages[1], baseline_stage(stages)))
        yield f"The knee is between {knee_stages[0].stage} and {knee_stages[1].stage}: {symptoms}."
    elif len(stages) > 1 and baseline_stage(stages).cases():
        yield "No knee: against the lightest stage, none was clearly slower, less accurate or more prone to errors."
    if load.search and (highest := highest_passing_stage(run.plan, stages)):
        yield f"The highest rate that held is {highest}{_search_caveat(highest, stages)}."


def _search_caveat(highest: Stage, stages: Sequence[StageMetrics]) -> str:
    above = [each for each in stages if each.stage.level > highest.level]
    if not above:
        return ", which is the highest tried"
    return (
        "; above it the client was the limit, so the agent may take more"
        if baseline_stage(above).client_limited
        else ""
    )


def _most_often_wrong(stages: Sequence[StageMetrics]) -> list[str]:
    wrong: Counter[str] = Counter()
    for group in (group for each in stages for group in each.groups if group.status == "FAIL"):
        wrong[f"{group.suite}/{group.case}"] += group.attempts
    return [name for name, _ in wrong.most_common()]


def _remarks(each: StageMetrics, baseline: StageMetrics, load: LoadPlan) -> Iterator[str]:
    if each.change and each.change.fell:
        change = f"{points(each.change.difference)} points against {baseline.stage}, {p_value(each.change.p_value)}"
        yield f"accuracy on the same cases fell ({change})"
    if each.errors:
        yield "the errors were " + ", ".join(f"{number:,} {kind}" for kind, number in each.errors.most_common())
    if unjudged := each.count(UNJUDGED):
        yield f"the judge has not seen {count(unjudged, 'answer')}: they count in the timings, but not as correct"
    if each.client_limited and each.lag:
        capped = each.stage.queued and each.lag.p95 > 10 * each.stage.stall_ms
        limit = f"--max-in-flight {load.max_in_flight}" if capped else "this machine"
        yield f"the client was the limit: {limit} held requests back, by {duration(each.lag.p95)} at p95"
