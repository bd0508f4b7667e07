"""The order of a run's results in the report, which has room for only some: first those that decided the verdict."""

from collections.abc import Iterator
from itertools import chain, islice

from runner.core.gates import UNTRUSTED
from runner.core.outcome import Status
from runner.reports.run_report import RunReport
from runner.store import browsing
from runner.store.browsing import Cursor, ListedResult, ResultFilter

_COUNTERS: dict[Status, str] = {"FAIL": "failed", "DEGRADED": "degraded", "SKIPPED": "skipped", "PASS": "passed"}


def worst_first(report: RunReport, most: int) -> Iterator[ListedResult]:
    seen = set[Cursor]()
    for each in chain(_deciding(report, most), _by_status(report, most)):
        if each.place not in seen and not each.outcome.confirming:
            seen.add(each.place)
            yield each


def _deciding(report: RunReport, most: int) -> Iterator[ListedResult]:
    """One failed attempt at each case, so that the repeats of a few cannot fill the list."""
    # Read to the end first: a listing defines an SQL function, which SQLite refuses while a query is open.
    for suite, line, _ in list(islice(report.triage.deciding(), most)):
        failed = ResultFilter(status="FAIL", target=suite.target)
        yield from browsing.page(report.db, report.run, failed, Cursor(line.case_id), 1)


def _by_status(report: RunReport, most: int) -> Iterator[ListedResult]:
    """Regression suites come before quality-gap suites."""
    entries = sorted(report.summary.entries, key=lambda each: each.suite.kind == "quality-gap")
    statuses = list(_COUNTERS)
    if report.decision.exit_code == UNTRUSTED or report.run.plan.baseline:  # the failures that are left were let off
        statuses[:2] = "DEGRADED", "FAIL"
    for status in statuses:
        for each in entries:
            if getattr(each.figures.totals, _COUNTERS[status]):
                result_filter = ResultFilter(status=status, suite=each.suite.name, target=each.target)
                yield from browsing.page(report.db, report.run, result_filter, Cursor(), most)
