"""Every route, behind the guards."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from runner.core.errors import EvalError
from runner.core.text import printable
from runner.web import pages
from runner.web.errors import HTTPError
from runner.web.guards import HEALTH_PATHS, Access, Guard
from runner.web.routes import metrics, results, runs, saiku
from runner.web.state import AppState

_FOR_PROGRAMS = ("/api/", "/saiku/", "/rest/", "/metrics", "/health")


def application(state: AppState, access: Access) -> ASGIApp:
    health = [Route(path, _health) for path in HEALTH_PATHS]
    app = Starlette(
        routes=[*health, *runs.routes, *results.routes, *saiku.routes, *metrics.routes, *pages.routes],
        exception_handlers=dict.fromkeys((EvalError, HTTPException, Exception), _explain),
    )
    app.state.evalrunner = state
    return Guard(app, access, _refuse)


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


def _refuse(request: Request, error: HTTPError) -> Response:
    if not _is_browser(request):
        return JSONResponse({"error": str(error)}, error.status, error.headers)
    return _explain(request, error)


def _is_browser(request: Request) -> bool:
    """Whether a person has opened this address. Some HTTP clients accept HTML too, but none of them asks for XHTML."""
    return "application/xhtml+xml" in request.headers.get("accept", "")


def _explain(request: Request, error: Exception) -> Response:
    match error:
        case HTTPError():
            status, message, headers = error.status, str(error), dict(error.headers or {})
        case HTTPException():
            status, message, headers = error.status_code, error.detail, dict(error.headers or {})
        case EvalError():
            status, message, headers = 400, str(error), {}
        case _:  # Starlette raises it again, for the log
            status, message, headers = 500, "the server failed; its log says why", {}
    if request.scope["path"].startswith(_FOR_PROGRAMS) and not _is_browser(request):
        return JSONResponse({"error": printable(message)}, status, headers)
    response = pages.error_page(request, status, printable(message))
    response.headers.update(headers)
    return response
