"""A run as one self-contained HTML file, whose size is bounded however large the run."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from jinja2 import Template
from markupsafe import Markup

from runner.core.outcome import Outcome
from runner.reports import run_summary
from runner.reports.html import causes
from runner.reports.html.overview import overview
from runner.reports.html.result_view import REPORT_LIMITS, ResultView
from runner.reports.html.selection import worst_first
from runner.reports.html.templating import environment, stylesheet
from runner.reports.run_report import RunReport
from runner.store import cases, explanations, results
from runner.store.browsing import ListedResult

MOST_TRACES = 100
MOST_TRACE_BYTES = 3_000_000
MOST_TRACE_SECONDS = 3  # of this thread's own time, since every run writes the file and a trace may be huge
MOST_LISTED = 1000


def write(report: RunReport, stream: TextIO) -> None:
    templates = environment()
    listed = [] if report.run.mode == "load" else list(islice(worst_first(report, MOST_LISTED), MOST_LISTED))
    page = templates.get_template("report.html").render(
        overview(run_summary.of(report)),
        run=report.run,
        style=Markup(stylesheet()),
        causes=causes.ranking(report.db, report.run, report.summary.totals.failed),
        listed=listed,
        explained=causes.of_listed(report.db, report.run, listed),
        traces=list(_traces(report, listed, templates.get_template("collapsed_result.html"))),
        command=report.command,
    )
    # As ASCII, it reads the same whatever encoding a console or a shell's redirection gives it.
    stream.write(page.encode("ascii", "xmlcharrefreplace").decode() + "\n")


def _traces(report: RunReport, listed: list[ListedResult], template: Template) -> Iterator[Markup]:
    """Repeats with the same mismatches are shown once."""
    db, run = report.db, report.run
    distinct: dict[object, Outcome] = {}
    for outcome in (each.outcome for each in listed if each.outcome.status in ("FAIL", "DEGRADED")):
        distinct.setdefault((outcome.case_id, outcome.target, outcome.mismatches), outcome)
    suites = {(each.suite.name, each.target): each for each in report.summary.entries}
    left, deadline = MOST_TRACE_BYTES, time.thread_time() + MOST_TRACE_SECONDS
    for number, outcome in enumerate(islice(distinct.values(), MOST_TRACES), 1):
        case, result = cases.get(db, run, outcome.case_id), results.result(db, run, outcome)
        view = ResultView(case, result, REPORT_LIMITS, f"trace-{number}-step", explanations.get(db, run, outcome))
        standing = report.triage.standing(suites[outcome.suite, outcome.target], outcome.case)
        label = standing.label if outcome.status == "FAIL" else ""
        text = template.render(view=view, run=run, standing=label, command=_show_command(report, outcome))
        if (size := len(text.encode("ascii", "xmlcharrefreplace"))) <= left:
            left -= size
            yield Markup(text)
        if time.thread_time() > deadline:
            return


def _show_command(report: RunReport, outcome: Outcome) -> str:
    attempt = ["-t", outcome.target, "--repeat", str(outcome.repeat)]
    return report.command("show", report.run.id, f"{outcome.suite}/{outcome.case}", *attempt, "--full")
