"""A run as one self-contained HTML file, whose size is bounded however large the run."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import TextIO

from jinja2 import Template
from markupsafe import Markup

from runner.core.outcome import Status
from runner.reports import run_summary
from runner.reports.html import causes
from runner.reports.html.overview import overview
from runner.reports.html.result_view import REPORT_LIMITS, ResultView
from runner.reports.html.templating import environment, stylesheet
from runner.store import browsing, cases, results
from runner.store.browsing import Cursor, ListedResult, ResultFilter
from runner.summary.report_data import ReportData

MOST_TRACES = 100
MOST_TRACE_BYTES = 3_000_000
MOST_LISTED = 1000


def write(report: ReportData, stream: TextIO) -> None:
    templates = environment()
    is_load = report.run.mode == "load"
    listed = [] if is_load else list(islice(_worst_first(report), MOST_LISTED))
    page = templates.get_template("report.html").render(
        overview(run_summary.of(report)),
        run=report.run,
        style=Markup(stylesheet()),
        causes=causes.ranking(report.db, report.run, report.summary.totals.failed),
        listed=listed,
        explained=causes.of_listed(report.db, report.run, listed),
        traces=list(_traces(report, listed, templates.get_template("collapsed_result.html"))),
    )
    # As ASCII, it reads the same whatever encoding a console or a shell's redirection gives it.
    stream.write(page.encode("ascii", "xmlcharrefreplace").decode() + "\n")


def _worst_first(report: ReportData) -> Iterator[ListedResult]:
    """Regression suites come before quality-gap suites, so that known failures cannot fill the list."""
    entries = sorted(report.summary.entries, key=lambda each: each.suite.kind == "quality-gap")
    counters: dict[Status, str] = {"FAIL": "failed", "DEGRADED": "degraded", "SKIPPED": "skipped", "PASS": "passed"}
    for status, counter in counters.items():
        for each in entries:
            if getattr(each.figures.totals, counter):
                result_filter = ResultFilter(status=status, suite=each.suite.name, target=each.target)
                found = browsing.page(report.db, report.run, result_filter, Cursor(), MOST_LISTED)
                yield from (one for one in found if not one.outcome.confirming)


def _traces(report: ReportData, listed: list[ListedResult], template: Template) -> Iterator[Markup]:
    """Consecutive repeats with the same mismatches are shown once."""
    problems = (each for each in listed if each.outcome.status in ("FAIL", "DEGRADED"))
    alike = groupby(problems, lambda each: (each.outcome.case_id, each.outcome.target, each.outcome.mismatches))
    left = MOST_TRACE_BYTES
    for number, first in enumerate(islice((next(group) for _, group in alike), MOST_TRACES), 1):
        case = cases.get(report.db, report.run, first.outcome.case_id)
        view = ResultView(
            case, results.result(report.db, report.run, first.outcome), REPORT_LIMITS, f"trace-{number}-step"
        )
        text = template.render(view=view, run=report.run)
        if (size := len(text.encode("ascii", "xmlcharrefreplace"))) <= left:
            left -= size
            yield Markup(text)
