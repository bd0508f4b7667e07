"""A load run in each format: a table of its stages, and what they show."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TextIO

from runner.core import hints, jsonio
from runner.core.gates import AGENT_FAILED
from runner.core.load import UNJUDGED, LoadPlan, Stage
from runner.core.run import Run
from runner.core.text import clip, count, one_line
from runner.gates import highest_passing_stage
from runner.load.json import as_json, charts
from runner.load.knee import capacity, knee, strain
from runner.load.metrics import StageMetrics, baseline_stage, measure_all
from runner.load.queries import first_error
from runner.render import chart
from runner.render.layout import Table, aligned, escape, markdown_table, painter, write_lines
from runner.render.numbers import UNKNOWN, duration, p_value, percent, percent_range, points, some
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
    how += f", {load.processes} processes" if load.processes > 1 else ""
    return f"Load on {run.plan.targets[0]}: {count(run.case_count, 'case')}, {how}, stages of {load.duration:g}s"


def table(stages: Sequence[StageMetrics]) -> Table:
    """Goodput has a column only with an objective on latency, and tokens only where replies were streamed."""
    shown = {name: cell for name, cell in _OPTIONAL_COLUMNS.items() if any(map(cell, stages))}
    heading = ["Offered", "Achieved/s", "Correct/s", "Accuracy", "95% interval", "Errors", "p50", "p95", "p99"]
    rows = [[*_row(each), *(cell(each) or UNKNOWN for cell in shown.values())] for each in stages]
    return [[*heading, "Service p95", *shown], *rows]


_OPTIONAL_COLUMNS: dict[str, Callable[[StageMetrics], str | None]] = {
    "Goodput/s": lambda each: None if each.goodput is None else f"{each.goodput:,.1f}",
    "First token p95": lambda each: duration(each.first_token.p95) if each.first_token else None,
    "Inter-token p95": lambda each: f"{each.inter_token.p95:,.1f}ms" if each.inter_token else None,
    "Tokens/s": lambda each: f"{each.tokens_per_second:,.0f}" if each.tokens_per_second else None,
}


def _row(each: StageMetrics) -> list[str]:
    return [
        str(each.stage),
        f"{each.achieved_rate:,.1f}",
        f"{each.correct_per_second:,.1f}",
        percent(each.accuracy()),
        percent_range(each.accuracy_interval()),
        f"{each.totals.degraded:,}",
        *map(duration, each.latency[:3] if each.latency else [None] * 3),
        duration(each.service and each.service.p95),
    ]


def findings(db: Database, run: Run, stages: Sequence[StageMetrics]) -> Iterator[str]:
    load = run.plan.require_load()
    for each in stages:
        yield from (f"At {each.stage}, {remark}." for remark in _remarks(each, baseline_stage(stages), load))
    if any(each.totals.degraded for each in stages) and (error := first_error(db, run)):
        yield f"The first error was: {clip(error, 300)}"
    if wrong := _most_often_wrong(stages):
        yield f"Most often wrong: {some(wrong)[1]}. To see why: {hints.command('bundle', run.id, db=db.path)}"
    yield from _limits(stages)
    if load.search and (highest := highest_passing_stage(run.plan, stages)):
        yield f"The highest rate that held is {highest}{_search_caveat(highest, stages)}."


def _limits(stages: Sequence[StageMetrics]) -> Iterator[str]:
    if found := knee(stages):
        stage, signs = found.strained.stage, " and ".join(strain(found.strained, stages))
        if found.below:
            yield f"The knee is between {found.below.stage} and {stage}: {signs}."
        else:
            yield f"The knee is below the lightest stage: the agent was {signs} already at {stage}."
    elif len(stages) > 1 and baseline_stage(stages).cases():
        yield "No knee: no stage clearly fell behind, or was slower, less accurate or more prone to errors."
    if limit := capacity(stages):
        rate, low, high = (f"{each:,.{1 if limit.rate >= 1 else 3}f}" for each in (limit.rate, *limit.interval))
        yield f"Its capacity is about {rate} answers a second, and likely between {low} and {high}."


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
    if each.turns:
        times = (f"{duration(turn.service and turn.service.p95)} ({turn.asked:,} asked)" for turn in each.turns)
        yield f"the turns of conversations took, at p95: {', '.join(times)}"
    if each.stage.concurrency and each.stage.queued:
        yield "the client was the limit: it scored replies more slowly than they came; try --processes"
    elif each.client_limited and each.lag:
        capped = each.stage.queued and each.lag.p95 > 10 * each.stage.stall_ms
        limit = f"--max-in-flight {load.max_in_flight}" if capped else "this machine"
        yield f"the client was the limit: {limit} held requests back, by {duration(each.lag.p95)} at p95"
