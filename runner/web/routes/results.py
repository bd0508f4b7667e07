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
_PLACE = TypeAdapter(tuple[_Number, str, _Number])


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


def _page(db: Database, name: str, asked: ResultsQuery) -> dict[str, Any]:
    run = lookup.run(db, name)
    narrowing = ResultFilter(
        status=asked.status,
        suite=asked.suite,
        target=asked.target,
        failure_class=asked.failure_class,
        text=asked.search,
    )
    with db.snapshot():
        taken = browsing.page(db, run, narrowing, _place(asked.cursor) if asked.cursor else Cursor(), asked.limit + 1)
    page = taken[: asked.limit]
    return {
        "runId": run.id,
        "results": [_brief(each) for each in page],
        "nextCursor": _key(page[-1].place) if len(taken) > asked.limit else None,
    }


async def get_result(request: Request) -> Response:
    place = _place(request.path_params["result"])
    return Json(await state_of(request).read(_whole, request.path_params["run"], place))


def _whole(db: Database, name: str, place: Cursor) -> dict[str, Any]:
    run = lookup.run(db, name)
    with db.snapshot():
        if not (outcome := browsing.outcome_at(db, run, place)):
            raise HTTPError(404, f"run {run.id} has no such result")
        dossier = ResultDetail.read(db, run, results.result(db, run, outcome), None)
    return {"runId": run.id, **_brief(ListedResult(outcome, dossier.case.question)), **dossier.as_json()}


def _brief(listed: ListedResult) -> dict[str, Any]:
    outcome = listed.outcome
    return {
        "resultId": _key(listed.place),
        "suiteName": outcome.suite,
        "target": outcome.target,
        "confirming": outcome.confirming,
        **outcome_json(outcome, listed.question),
        **usage_json(outcome),
    }


def _key(place: Cursor) -> str:
    """Safe in a URL, whatever the target is called."""
    return urlsafe_b64encode(jsonio.dumps(list(place))).decode().rstrip("=")


def _place(key: str) -> Cursor:
    try:
        return Cursor(*_PLACE.validate_json(urlsafe_b64decode(f"{key}==")))
    except ValueError:
        raise HTTPError(400, "that is no resultId or nextCursor that this server gave") from None


routes = [
    Route("/api/runs/{run}/results", list_results),
    Route("/api/runs/{run}/results/{result}", get_result),
]
