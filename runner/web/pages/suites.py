"""The cards of all suites, one suite's history, and the quality gaps."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from starlette.requests import Request
from starlette.routing import Route

from runner.core.outcome import Outcome
from runner.core.run import Run
from runner.core.text import clip
from runner.render.chart import COLOURS
from runner.store import browsing, results, runs, trends
from runner.store.browsing import Cursor, ListedResult, ResultFilter
from runner.store.database import Database
from runner.web.errors import HTTPError
from runner.web.pages.rendering import page, render, whole_number
from runner.web.pages.trend import Trend

CARDS = 48  # on one page
RANGES = (30, 90, 365)  # runs in a chart
_GAP_CASES = 8


class Gap(NamedTuple):
    """The cases of a quality-gap suite on one target, as they last stood."""

    run: Run
    target: str
    open: list[ListedResult]
    passing: list[ListedResult]  # and in no repeat failing


def overview(db: Database, request: Request) -> str:
    latest = next(runs.recent(db), None)
    with db.snapshot():
        shown, more = _paged(db, request, list(trends.kinds(db)))
        shown.sort(key=lambda trend: trend.urgency, reverse=True)
        totals = latest and results.totals(db, latest)
    return render("suites.html", trends=shown, more=more, latest=latest, totals=totals)


def gaps(db: Database, request: Request) -> str:
    with db.snapshot():
        shown, more = _paged(db, request, [name for name, kind in trends.kinds(db).items() if kind == "quality-gap"])
        return render("gaps.html", trends=[(trend, list(_gaps(db, trend))) for trend in shown], more=more)


def suite(db: Database, request: Request) -> str:
    name = request.query_params.get("name", "")
    span = min(max(whole_number(request.query_params.get("runs"), RANGES[0]), 1), RANGES[-1])
    with db.snapshot():
        trend = next(_trends(db, [name], span), None)
        if trend is None:
            raise HTTPError(404, f'no finished run has asked the whole of a suite "{clip(name)}"')
        plan = runs.find(db, trend.samples[0].point.run_id).plan
    description = next(each.description for each in plan.suites if each.name == name)
    return render("suite.html", trend=trend, description=description, span=span, ranges=RANGES)


def _paged(db: Database, request: Request, names: list[str]) -> tuple[list[Trend], str | None]:
    """One page of suites, and the name with which the next begins."""
    rest = [name for name in names if name >= request.query_params.get("from", "")]
    return list(_trends(db, rest[:CARDS], RANGES[0])), next(islice(rest, CARDS, None), None)


def _trends(db: Database, names: list[str], span: int) -> Iterator[Trend]:
    """A target has the same colour and shape in every chart, while there are enough to go round."""
    subjects = trends.subjects(db)
    everyone = sorted({target for asked in subjects.values() for target in asked})
    for name in names:
        asked = subjects.get(name, [])
        styles = {target: (everyone if len(everyone) <= COLOURS else asked).index(target) for target in asked}
        if (trend := Trend.read(db, name, styles, span)).targets:
            yield trend


def _gaps(db: Database, trend: Trend) -> Iterator[Gap]:
    for line in trend.targets:
        run = runs.find(db, line.samples[-1].point.run_id)
        failed, passed = (
            _cases(db, run, ResultFilter(status=status, suite=trend.suite, target=line.target))
            for status in ("FAIL", "PASS")
        )
        yield Gap(run, line.target, failed, [each for each in passed if not _ever_failed(db, run, each.outcome)])


def _cases(db: Database, run: Run, result_filter: ResultFilter) -> list[ListedResult]:
    """One repeat of each."""
    listed = browsing.page(db, run, result_filter, Cursor(), _GAP_CASES * run.plan.repeats)
    return list({each.outcome.case_id: each for each in listed}.values())[:_GAP_CASES]


def _ever_failed(db: Database, run: Run, outcome: Outcome) -> bool:
    repeats = browsing.attempts(db, run, outcome.case_id, outcome.target, run.plan.repeats)
    return any(each.status == "FAIL" for each in repeats)


routes = [Route("/", page(overview)), Route("/gaps", page(gaps)), Route("/suite", page(suite))]
