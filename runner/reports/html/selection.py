"""The order of a run's results in the report, which has room for only some: first those that decided the verdict."""

from collections.abc import Iterator
from itertools import chain, islice

from runner.core.gates import UNTRUSTED
from runner.core.outcome import Status
from runner.reports.triage import Triage
from runner.store import browsing, cases
from runner.store.browsing import Cursor, ListedResult, ResultFilter
from runner.summary.report_data import ReportData

_COUNTERS: dict[Status, str] = {"FAIL": "failed", "DEGRADED": "degraded", "SKIPPED": "skipped", "PASS": "passed"}


def worst_first(report: ReportData, triage: Triage, most: int) -> Iterator[ListedResult]:
    seen = set[Cursor]()
    for each in chain(_deciding(report, triage, most), _by_status(report, most)):
        if each.place not in seen and not each.outcome.confirming:
            seen.add(each.place)
            yield each


def _deciding(report: ReportData, triage: Triage, most: int) -> Iterator[ListedResult]:
    """One failed attempt at each case, so that the repeats of a few cannot fill the list."""
    # Read to the end first: a listing defines an SQL function, which SQLite refuses while a query is open.
    for suite, line, _ in list(islice(triage.deciding(), most)):
        case_id = cases.id_of(report.db, report.run, suite.suite.name, line.case)
        assert case_id is not None
        failed = ResultFilter(status="FAIL", target=suite.target)
        yield from browsing.page(report.db, report.run, failed, Cursor(case_id), 1)


def _by_status(report: ReportData, most: int) -> Iterator[ListedResult]:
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
