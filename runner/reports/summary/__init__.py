"""The short report for a terminal: one table, what decided the verdict, the verdict, and what to run next."""

import shutil
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from runner.core.gates import AGENT_FAILED
from runner.core.outcome import CASE_SKIPPED
from runner.core.text import count, one_line
from runner.render.layout import painter, write_lines
from runner.render.numbers import some
from runner.reports import overview, verdict
from runner.reports.failure_brief import problems
from runner.reports.overview import Remark
from runner.reports.run_report import RunReport
from runner.reports.summary.failures import deciding_failures
from runner.reports.summary.screen import Screen
from runner.reports.summary.table import results_table

WIDEST = 120  # columns, which is also the width of piped output
PASSING_LINES = 16  # with a run's log lines, a pass stays under 20
_TABLE_LINES = 24
_MOST_REASONS = 8


def write(report: RunReport, stream: TextIO) -> None:
    screen = Screen(max(40, min(WIDEST, shutil.get_terminal_size((WIDEST, 0)).columns)), painter(stream))
    passed = not report.decision.breaches
    notes = list(_notes(report, screen, most_lines=5 if passed else 16))
    rest = [
        "",
        *deciding_failures(report, screen),
        *notes,
        *[""] * bool(notes and not passed),
        *_ending(report, screen),
    ]
    write_lines(stream, [*results_table(report, screen, PASSING_LINES - len(rest) if passed else _TABLE_LINES), *rest])


def _notes(report: RunReport, screen: Screen, most_lines: int) -> Iterator[str]:
    for remark in _remarks(report):
        text = f"{remark.text}: {remark.quote}" if remark.quote else remark.text
        lines = screen.wrap(text, hang=2, most=4)
        if (most_lines := most_lines - len(lines)) < 0:
            more = f"and more notes: {report.command('report', report.run.id, '--format', 'text')}"
            yield screen.paint("dim", more)
            return
        yield from (screen.paint("yellow", line) if remark.loud else line for line in lines)


def _remarks(report: RunReport) -> Iterator[Remark]:
    """The most urgent first."""
    usual = list(overview.remarks(report))
    yield from (remark for remark in usual if remark.loud)
    unscored = list(islice(_unscored(report), 100))
    yield from (remark for remark in unscored if remark.loud)
    triage, by_cases = report.triage, report.run.plan.baseline_rule == "broken"
    if triage.baseline and triage.fixed:
        fixed, names = some(report.case_name(*key) for key in triage.fixed)
        yield Remark(f"{count(fixed, 'case')} fixed since the baseline", names)
    # Where single cases decide, the test of overall accuracy would only seem to contradict them.
    yield from (Remark(note) for note in report.decision.notes if not (by_cases and overview.COMPARISON in note))
    for fault in report.summary.shared_faults:
        if fault.status == "SKIPPED":
            yield Remark(f"{fault.target}: {count(fault.attempts, 'attempt')} SKIPPED", fault.message)
    yield from (remark for remark in unscored if not remark.loud)


def _unscored(report: RunReport) -> Iterator[Remark]:
    """The attempts with no verdict, but for those whose reason is given once for many."""
    skipped = set()
    for each in report.summary.entries:
        if each.figures.totals.degraded or each.figures.totals.skipped:
            for name, line in report.problems(each):
                path, _, why = next(iter(problems(line)), "").partition(": ")
                if line.status == "DEGRADED":
                    name = report.case_name(each.suite.name, name, each.target)
                    yield Remark(f"DEGRADED ({line.cause}) {name}", why, loud=True)
                elif line.status == "SKIPPED" and path != CASE_SKIPPED:
                    yield Remark(f"SKIPPED {report.case_name(each.suite.name, name, each.target)}", why)
                elif line.status == "SKIPPED" and line.case_id not in skipped:
                    skipped.add(line.case_id)
                    yield Remark(f"SKIPPED {each.suite.name}/{line.case}", why)


def _ending(report: RunReport, screen: Screen) -> Iterator[str]:
    decision, paint = report.decision, screen.paint
    colour = "red" if decision.exit_code == AGENT_FAILED else "yellow" if decision.breaches else "green"
    yield from screen.wrap(verdict.counts(report), hang=2)
    first, *others = verdict.reasons(report)
    out = report.context.out
    where = str(out / "report.html") if out else f"run {report.run.id}"
    word = f"{report.verdict} (exit {decision.exit_code}):"
    lines = screen.wrap(f"{word} {first}" + ("" if decision.breaches else f"; see {where}"), hang=2)
    yield paint(colour, paint("bold", word)) + lines[0][len(word) :]
    yield from lines[1:]
    for reason in others[:_MOST_REASONS]:
        yield from screen.wrap(reason, indent=2, hang=2)
    if others[_MOST_REASONS:]:
        yield f"  and {len(others) - _MOST_REASONS:,} more; report.json lists them all"
    if decision.breaches and out:
        yield paint("dim", one_line(f"Report: {where}"))
    yield from (paint("dim", line) for line in verdict.if_the_case_is_wrong(report))
    yield f"Next: {paint('bold', verdict.next_command(report))}"
