"""The cards of all suites, one suite's history, and the quality gaps."""

from collections.abc import Iterator
from typing import NamedTuple

from starlette.requests import Request
from starlette.routing import Route

from runner.core.text import clip
from runner.render.chart import COLOURS
from runner.store import browsing, results, runs, trends
from runner.store.browsing import CaseStanding
from runner.store.database import Database
from runner.web.errors import HTTPError
from runner.web.pages.rendering import page, render, whole_number
from runner.web.pages.trend import TargetTrend, Trend
from runner.web.state import state_of

CARDS = 48  # on one page
RANGES = (30, 90, 365)  # runs in a chart
_GAP_CASES = 8  # of each status
_GAP_CASES_ALONE = 1000  # on a page of that suite alone


class Gap(NamedTuple):
    """The cases of a quality-gap suite on one target, as they last stood."""

    line: TargetTrend
    run_id: str
    cases: dict[str, list[CaseStanding]]  # by status


def overview(db: Database, request: Request) -> str:
    latest = next(runs.recent(db), None)
    with db.snapshot():
        every = sorted(_trends(db, list(trends.kinds(db)), RANGES[0]), key=lambda trend: trend.urgency, reverse=True)
        totals = latest and results.totals(db, latest)
        has_archived = any(runs.recent(db, archived=True))
    shown, more = _paged(request, every)
    return render(
        "suites.html",
        trends=shown,
        every=every,
        more=more,
        latest=latest,
        totals=totals,
        has_archived=has_archived,
        command=state_of(request).command,
    )


def gaps(db: Database, request: Request) -> str:
    only = request.query_params.get("suite")
    with db.snapshot():
        names = [name for name, kind in trends.kinds(db).items() if kind == "quality-gap" and only in (None, name)]
        if only and not names:
            raise HTTPError(404, f'there is no quality-gap suite "{clip(only)}"')
        shown, more = _paged(request, list(_trends(db, names, RANGES[0])))
        listed = [(trend, list(_gaps(db, trend))) for trend in shown]
    most = _GAP_CASES_ALONE if only else _GAP_CASES
    return render("gaps.html", trends=listed, more=more, only=only, most=most, command=state_of(request).command)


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


def _paged(request: Request, ordered: list[Trend]) -> tuple[list[Trend], str | None]:
    """One page of suites, and the name with which the next begins."""
    first = next((at for at, trend in enumerate(ordered) if trend.suite == request.query_params.get("from")), 0)
    rest = ordered[first:]
    return rest[:CARDS], rest[CARDS].suite if rest[CARDS:] else None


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
        cases: dict[str, list[CaseStanding]] = {"passes": [], "open": [], "unsettled": []}
        for each in browsing.standings(db, run, trend.suite, line.target):
            cases[each.status].append(each)
        yield Gap(line, run.id, cases)


routes = [Route("/", page(overview)), Route("/gaps", page(gaps)), Route("/suite", page(suite))]
