"""A run's results: a page at a time, or one with its trace."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, TypeAdapter
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from runner.core import jsonio
from runner.core.outcome import Status
from runner.core.spec import Spec
from runner.reports.outcome_json import outcome_json, usage_json
from runner.reports.result_detail import ResultDetail
from runner.store import browsing, results
from runner.store.browsing import Cursor, ListedResult, ResultFilter
from runner.store.database import Database
from runner.web import lookup
from runner.web.errors import HTTPError
from runner.web.routes import wire
from runner.web.routes.wire import Json
from runner.web.state import state_of

_Number = Annotated[int, Field(ge=0, lt=2**62)]
_CURSOR = TypeAdapter(tuple[_Number, str, _Number])


class ResultsQuery(Spec):
    status: Annotated[Status | Literal["NOT_PASSED"], BeforeValidator(str.upper)] | None = None
    suite: str | None = None
    target: str | None = None
    failure_class: str | None = None
    search: str | None = None
    limit: wire.Limit = 100
    cursor: str | None = None


async def list_results(request: Request) -> Response:
    return Json(await state_of(request).read(_page, request.path_params["run"], wire.query(request, ResultsQuery)))


def _page(db: Database, name: str, query: ResultsQuery) -> dict[str, Any]:
    run = lookup.run(db, name)
    result_filter = ResultFilter(
        status=query.status,
        suite=query.suite,
        target=query.target,
        failure_class=query.failure_class,
        text=query.search,
    )
    with db.snapshot():
        taken = browsing.page(
            db, run, result_filter, _decode_cursor(query.cursor) if query.cursor else Cursor(), query.limit + 1
        )
    page = taken[: query.limit]
    return {
        "runId": run.id,
        "results": [_summary_json(each) for each in page],
        "nextCursor": _encode_cursor(page[-1].place) if len(taken) > query.limit else None,
    }


async def get_result(request: Request) -> Response:
    place = _decode_cursor(request.path_params["result"])
    return Json(await state_of(request).read(_detail_json, request.path_params["run"], place))


def _detail_json(db: Database, name: str, place: Cursor) -> dict[str, Any]:
    run = lookup.run(db, name)
    with db.snapshot():
        if not (outcome := browsing.outcome_at(db, run, place)):
            raise HTTPError(404, f"run {run.id} has no such result")
        detail = ResultDetail.read(db, run, results.result(db, run, outcome), None)
    return {"runId": run.id, **_summary_json(ListedResult(outcome, detail.case.question)), **detail.as_json()}


def _summary_json(listed: ListedResult) -> dict[str, Any]:
    outcome = listed.outcome
    return {
        "resultId": _encode_cursor(listed.place),
        "suiteName": outcome.suite,
        "target": outcome.target,
        "confirming": outcome.confirming,
        **outcome_json(outcome, listed.question),
        **usage_json(outcome),
    }


def _encode_cursor(place: Cursor) -> str:
    """Safe in a URL, whatever the target is called."""
    return urlsafe_b64encode(jsonio.dumps(list(place))).decode().rstrip("=")


def _decode_cursor(key: str) -> Cursor:
    try:
        return Cursor(*_CURSOR.validate_json(urlsafe_b64decode(f"{key}==")))
    except ValueError:
        raise HTTPError(400, "that is no resultId or nextCursor that this server gave") from None


routes = [
    Route("/api/runs/{run:run}/results", list_results),
    Route("/api/runs/{run:run}/results/{result}", get_result),
]
