"""The list of runs, one run with its cases, and the forms that start, cancel and archive."""

from itertools import islice
from typing import Any, get_args

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from runner.core.outcome import Status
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
from runner.web.pages.rendering import form, page, render, whole_number
from runner.web.state import state_of

RUNS = 25  # on one page
RESULTS = 50
_STATUSES = ("ALL", "NOT_PASSED", *get_args(Status))
_FILTERS = ("status", "suite", "target", "class", "cause", "q")


def listing(db: Database, request: Request) -> str:
    query = request.query_params
    archived, before = "archived" in query, whole_number(query.get("before")) or None
    found = list(islice(runs.recent(db, archived=archived, before=before), RUNS + 1))
    shown = [(run, results.totals(db, run)) for run in found[:RUNS]]
    older = found[RUNS - 1].key if found[RUNS:] else None
    return render("runs.html", runs=shown, archived=archived, before=before, older=older)


def detail_page(db: Database, request: Request) -> str:
    run, query = lookup.run(db, request.path_params["run"]), request.query_params
    filters = {name: query.get(name, "").strip() if name == "q" else query.get(name, "") for name in _FILTERS}
    is_explaining = state_of(request).is_explaining(run.id)  # asked first, so that its last results are not missed
    with db.snapshot():
        summary = run_summary.read(db, run)
        filters["status"] = filters["status"] or _default_status(summary, filters)
        listed = browsing.page(db, run, _result_filter(filters), _after(query), RESULTS + 1)
        previous = None if run.mode == "load" else trends.previous(db, run)
        ranking = causes.ranking(db, run, summary["totals"]["failed"])
        explained = causes.of_listed(db, run, listed)
    return render(
        "run.html",
        **overview(summary),
        run=run,
        previous=previous,
        causes=ranking,
        explained=explained,
        is_explaining=is_explaining,
        query_limits=QueryLimits(),
        filters=filters,
        classes=[each["failureClass"] or browsing.NO_CLASS for each in summary["targets"][0]["failureClasses"]],
        listed=listed[:RESULTS],
        is_first="after" not in query,
        after=":".join(map(str, listed[RESULTS - 1].place)) if listed[RESULTS:] else None,
    )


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


async def start(request: Request) -> Response:
    state = state_of(request)
    if request.method != "POST":
        return HTMLResponse(render("start.html", choices=await state.choices()))
    fields = await form(request)
    if not (fields.getlist("target") and fields.getlist("suite")):
        raise HTTPError(400, "choose at least one target and one suite")
    # Naming no suite runs the folders as they stand, so that a file too broken to be listed is not passed over.
    every = set(fields.getlist("suite")) == set((await state.choices()).suites)
    run_id = await state.start(fields.getlist("target"), () if every else fields.getlist("suite"))
    return RedirectResponse(f"/runs/{run_id}", 303)


async def act(request: Request) -> Response:
    fields = await form(request)
    run_id = await state_of(request).write(_act, request.path_params["run"], fields.get("action"))
    return RedirectResponse("/runs" if "listed" in fields else f"/runs/{run_id}", 303)


def _act(db: Database, name: str, action: str | None) -> str:
    run = lookup.run(db, name)
    if action in ("archive", "unarchive"):
        runs.set_archived(db, run, action == "archive")
    elif action != "cancel":
        raise HTTPError(400, "a run can be told to cancel, archive or unarchive")
    elif run.status == "running":  # otherwise it ended while the page was open, which that page will now show
        runs.request_cancel(db, run)
    return run.id


routes = [
    Route("/start", start, methods=["GET", "POST"]),
    Route("/runs", page(listing)),
    Route("/runs/{run}", page(detail_page)),
    Route("/runs/{run}", act, methods=["POST"]),
]
