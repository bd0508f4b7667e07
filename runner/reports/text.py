"""The report for a terminal: Saiku's for each suite, then tables, remarks and the verdict."""

from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from runner.core.gates import AGENT_FAILED
from runner.core.text import clip, one_line
from runner.render.layout import Paint, Table, aligned, painter, write_lines
from runner.reports import overview
from runner.reports.run_report import RunReport
from runner.store.aggregates import AttemptLine
from runner.summary.report_data import ReportData, explain, mismatches, tally
from runner.summary.run import SuiteSummary

LONG_SUITE = 25  # with more attempts than this, a suite shows only what did not pass, and this many of those
MOST_FAILED_GATES = 20
_LONGEST_MESSAGE = 500
_COLOURS = {"PASS": "green", "FAIL": "red", "DEGRADED": "yellow", "SKIPPED": "yellow"}


def write(report: RunReport, stream: TextIO) -> None:
    paint = painter(stream)
    for each in report.summary.entries:
        write_lines(stream, _heading(report, each, paint))
        if attempts := list(_attempts(report, each, paint)):
            write_lines(stream, [*attempts, ""])
    if len(report.run.plan.suites) > 1:
        write_lines(stream, _table(overview.by_suite(report), paint))
    write_lines(stream, _table(overview.by_target(report), paint))
    if remarks := [_remark(remark, paint) for remark in overview.remarks(report)]:
        write_lines(stream, [*remarks, ""])
    write_lines(stream, verdict(report, paint))


def _heading(report: ReportData, each: SuiteSummary, paint: Paint) -> Iterator[str]:
    yield paint("bold", f"Suite: {one_line(each.suite.name)}")
    if description := " ".join((each.suite.description or "").split()):
        yield f"Description: {one_line(description)}"
    if len(report.summary.targets) > 1:
        yield f"Target: {one_line(each.target)}"
    if each.suite.kind == "quality-gap":
        effect = "count only against its own gates" if each.suite.gates else "never fail the run"
        yield f"Kind: quality-gap (its failures {effect})"
    yield f"{tally(each.figures.totals, each.figures.missing)} (elapsed {each.figures.elapsed_ms:.0f}ms)"
    yield ""


def _attempts(report: ReportData, each: SuiteSummary, paint: Paint) -> Iterator[str]:
    if each.figures.totals.total > LONG_SUITE:
        problems = report.problems(each)
        for name, line in islice(problems, LONG_SUITE):
            yield from _attempt(name, line, paint)
        if more := sum(1 for _ in problems):
            yield paint("dim", f"... and {more:,} more that did not pass; report.json lists them all")
        return
    for line in report.lines(each):
        if not report.is_shared_fault(each, line):
            yield from _attempt(report.name(line), line, paint)
        elif line.duration_ms is not None:
            yield _first_line(report.name(line), line, paint)


def _attempt(name: str, line: AttemptLine, paint: Paint) -> Iterator[str]:
    yield _first_line(name, line, paint)
    yield from (f"  {one_line(clip(mismatch, _LONGEST_MESSAGE))}" for mismatch in mismatches(line))


def _first_line(name: str, line: AttemptLine, paint: Paint) -> str:
    intent, model = (clip(value or "null", 80) for value in (line.intent, line.model))
    details = one_line(f"({line.duration_ms or 0:.0f}ms, intent={intent}, model={model})")
    details += " [reused]" if line.reused else ""
    return f"{paint(_COLOURS[line.status], line.status)}: {one_line(name)} {paint('dim', details)}"


def _table(table: Table, paint: Paint) -> list[str]:
    heading, *rows = aligned(table)
    return [paint("bold", heading), *rows, ""]


def _remark(remark: overview.Remark, paint: Paint) -> str:
    text = paint("yellow", one_line(remark.text)) if remark.loud else one_line(remark.text)
    return f"{text}: {one_line(clip(remark.quote, _LONGEST_MESSAGE))}" if remark.quote else text


def verdict(report: RunReport, paint: Paint) -> Iterator[str]:
    run, decision = report.run, report.decision
    yield f"Run {run.id}: {tally(report.summary.totals, report.summary.missing)}"
    if run.status in ("interrupted", "cancelled"):
        yield f"To finish it: {report.command('resume', run.id, needs_config=True)}"
    colour = "red" if decision.exit_code == AGENT_FAILED else "yellow" if decision.breaches else "green"
    yield f"{paint(colour, paint('bold', report.verdict))} (exit {decision.exit_code}): {report.outcome}"
    shown = decision.breaches[:MOST_FAILED_GATES]
    width = max((len(failed.gate) for failed in shown), default=0)
    yield from (f"  {failed.gate:{width}}  {one_line(explain(failed))}" for failed in shown)
    if more := len(decision.breaches) - len(shown):
        yield f"  ... and {more:,} more; report.json lists them all"
