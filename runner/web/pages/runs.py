"""The list of runs, and one run with its cases."""

from itertools import islice
from typing import Any, get_args

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.routing import Route

from runner.compare.sides import split
from runner.core.outcome import Status
from runner.core.run import Run
from runner.core.text import clip
from runner.diagnosis.queries import QueryLimits
from runner.reports import run_summary
from runner.reports.html import causes
from runner.reports.html.overview import overview
from runner.store import browsing, results, runs, trends
from runner.store.browsing import Cursor, ResultFilter
from runner.store.database import Database
from runner.web import lookup
from runner.web.errors import HTTPError
from runner.web.pages.actions import ActionLog
from runner.web.pages.rendering import page, render, whole_number
from runner.web.state import state_of

RUNS = 25  # on one page
RESULTS = 50
_STATUSES = ("ALL", "NOT_PASSED", *get_args(Status))
_FILTERS = ("status", "suite", "target", "class", "cause", "q")


def listing(db: Database, request: Request) -> str:
    query = request.query_params
    archived, before = "archived" in query, whole_number(query.get("before")) or None
    log = ActionLog.read(db, query, "/runs", archived=1 if archived else None, before=before)
    # A run that was just moved to the other list keeps its row, so that no other run comes under the pointer.
    moved = [each.run for each in log.done.values() if each.run.archived != archived]
    found = [*islice(runs.recent(db, archived=archived, before=before), RUNS + 1), *moved]
    found.sort(key=lambda run: run.key, reverse=True)
    return render(
        "runs.html",
        runs=[(run, results.totals(db, run)) for run in found[:RUNS]],
        archived=archived,
        has_archived=any(runs.recent(db, archived=True)),
        before=before,
        older=found[RUNS - 1].key if found[RUNS:] else None,
        log=log,
        command=state_of(request).command,
    )


def detail_page(db: Database, request: Request) -> str:
    run, query = lookup.run(db, request.path_params["run"]), request.query_params
    filters = {name: query.get(name, "").strip() if name == "q" else query.get(name, "") for name in _FILTERS}
    is_explaining = state_of(request).is_explaining(run.id)  # asked first, so that its last results are not missed
    with db.snapshot():
        summary = run_summary.read(db, run)
        # The form sends back the status that it opened with, which is no choice of the reader's to narrow a search by.
        is_default = filters["status"] in ("", query.get("opened") if filters["q"] else "")
        if is_default:
            filters["status"] = "ALL" if run.status == "running" else _default_status(summary, filters)
        matches = _matches(db, run, _result_filter(filters)) if filters["q"] else None
        listed = browsing.page(db, run, _result_filter(filters), _after(query), RESULTS + 1)
        previous = None if run.mode == "load" else trends.previous(db, run)
        ranking = causes.ranking(db, run, summary["totals"]["failed"])
        explained = causes.of_listed(db, run, listed)
    return render(
        "run.html",
        **overview(summary),
        run=run,
        previous=previous,
        baseline=run.plan.baseline if runs.exists(db, split(run.plan.baseline or "")[0]) else None,
        causes=ranking,
        explained=explained,
        is_explaining=is_explaining,
        query_limits=QueryLimits(),
        filters=filters,
        is_default=is_default,
        matches=matches,
        log=ActionLog.read(db, query, f"/runs/{run.id}", **filters, after=query.get("after")),
        resume=state_of(request).command("resume", run.id),
        classes=[each["failureClass"] or browsing.NO_CLASS for each in summary["targets"][0]["failureClasses"]],
        listed=listed[:RESULTS],
        is_first="after" not in query,
        after=":".join(map(str, listed[RESULTS - 1].place)) if listed[RESULTS:] else None,
    )


def _matches(db: Database, run: Run, search: ResultFilter) -> tuple[int, int]:
    """How many results a search finds, and how many more the other filters hide."""
    found, alone = browsing.count(db, run, search), ResultFilter(text=search.text)
    return found, 0 if search == alone else browsing.count(db, run, alone) - found


def _default_status(summary: run_summary.RunSummary, filters: dict[str, str]) -> str:
    """Show the results that did not pass, if there are any."""
    chosen = (
        each
        for each in summary["suites"]
        if filters["suite"] in ("", each["suiteName"]) and filters["target"] in ("", each["target"])
    )
    has_problems = any(each["totals"]["passed"] < each["totals"]["total"] for each in chosen)
    return "NOT_PASSED" if has_problems and not (filters["q"] or filters["class"]) else "ALL"


def _result_filter(filters: dict[str, Any]) -> ResultFilter:
    if filters["status"] not in _STATUSES:
        raise HTTPError(400, f'there is no status "{clip(filters["status"])}"; there are {", ".join(_STATUSES)}')
    return ResultFilter(
        status=None if filters["status"] == "ALL" else filters["status"],
        suite=filters["suite"] or None,
        target=filters["target"] or None,
        failure_class=filters["class"] or None,
        causes=tuple(filters["cause"].split(",")) if filters["cause"] else None,
        text=filters["q"] or None,
    )


def _after(query: QueryParams) -> Cursor:
    if "after" not in query:
        return Cursor()
    case_id, _, rest = query["after"].partition(":")
    target, _, repeat = rest.rpartition(":")
    return Cursor(whole_number(case_id), target, whole_number(repeat))


routes = [Route("/runs", page(listing)), Route("/runs/{run:run}", page(detail_page))]
