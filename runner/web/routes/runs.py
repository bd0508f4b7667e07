"""Runs: listing, reading, starting, cancelling and comparing them."""

from functools import partial
from itertools import islice
from typing import Annotated, Any

from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from runner.compare import json as comparison_json
from runner.compare.comparison import DEFAULT_MARGIN, compare
from runner.core.errors import EvalError
from runner.core.run import Run, RunStatus
from runner.core.spec import Share, Spec
from runner.reports import listing, run_summary
from runner.store import results, runs
from runner.store.database import Database
from runner.web import lookup
from runner.web.errors import HTTPError
from runner.web.routes import wire
from runner.web.routes.wire import Json
from runner.web.state import state_of

_FOR_PAGES = ("verdict", "outcome", "remarks")  # the parts of a run summary that report.json does not have


class RunsQuery(Spec):
    status: RunStatus | None = None
    label: str | None = None
    suite: str | None = None
    target: str | None = None
    archived: bool = False
    limit: wire.Limit = 50
    cursor: Annotated[int, Field(ge=0, lt=2**62)] | None = None


class NewRun(Spec):
    targets: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()


class ComparisonQuery(Spec):
    base: str
    candidate: tuple[str, ...] = ()
    margin: Share = DEFAULT_MARGIN


async def list_runs(request: Request) -> Response:
    return Json(await state_of(request).read(_page, wire.query(request, RunsQuery)))


def _page(db: Database, query: RunsQuery) -> dict[str, Any]:
    found = runs.recent(
        db, archived=query.archived, label=query.label, suite=query.suite, target=query.target, before=query.cursor
    )
    taken = list(islice((run for run in found if query.status in (None, run.status)), query.limit + 1))
    page = taken[: query.limit]
    return {
        "runs": [listing.as_json(run, results.totals(db, run)) for run in page],
        "nextCursor": str(page[-1].key) if len(taken) > query.limit else None,
    }


async def get_run(request: Request) -> Response:
    return Json(await state_of(request).read(_describe, request.path_params["run"]))


def _describe(db: Database, name: str) -> dict[str, Any]:
    run = lookup.run(db, name)
    with db.snapshot():
        summary = run_summary.read(db, run)
    report = summary["load"]["report"] if run.mode == "load" else summary
    record = {"mode": run.mode, "labels": run.labels, "archived": run.archived}
    # A run in progress has a provisional exit code, which a polling client must not take as final.
    undecided = {"exitCode": None} if run.status == "running" else {}
    return {name: value for name, value in report.items() if name not in _FOR_PAGES} | record | undecided


async def start_run(request: Request) -> Response:
    wire.query(request, Spec)  # rejects `?target=`, since ignoring it would run the default targets
    wanted = await wire.body(request, NewRun)
    state, key = state_of(request), request.headers.get("idempotency-key")
    start = partial(state.start_once, key) if key else state.start
    run_id = await start(wanted.targets, wanted.suites)
    return Json({"runId": run_id}, 202, {"Location": f"/api/runs/{run_id}"})


async def cancel_run(request: Request) -> Response:
    run = await state_of(request).write(_cancel, request.path_params["run"])
    return Json({"runId": run.id, "cancelled": True}, 202)


def _cancel(db: Database, name: str) -> Run:
    run = lookup.run(db, name)
    try:
        runs.request_cancel(db, run)
    except EvalError as error:
        raise HTTPError(409, str(error)) from error
    return run


async def get_choices(request: Request) -> Response:
    choices = await state_of(request).choices()
    if choices.problem:
        raise HTTPError(503, choices.problem)
    return Json({"suites": choices.suites, "targets": choices.targets, "defaultTargets": choices.default_targets})


async def compare_runs(request: Request) -> Response:
    return Json(await state_of(request).read(_compare, wire.query(request, ComparisonQuery)))


def _compare(db: Database, query: ComparisonQuery) -> dict[str, Any]:
    pairs = lookup.pairs(db, query.base, query.candidate)
    with db.snapshot():
        return {"comparisons": [comparison_json.as_json(each) for each in compare(pairs, query.margin)]}


routes = [
    Route("/api/choices", get_choices),
    Route("/api/runs", list_runs),
    Route("/api/runs", start_run, methods=["POST"]),
    Route("/api/runs/{run:run}", get_run),
    Route("/api/runs/{run:run}/cancel", cancel_run, methods=["POST"]),
    Route("/api/compare", compare_runs),
]
