"""From a request to a page: templates, URLs, forms, and errors as HTML."""

from collections.abc import Awaitable, Callable
from functools import wraps
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

import anyio
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from runner.core.errors import EvalError
from runner.core.run import Run
from runner.reports.html.templating import environment
from runner.store import runs
from runner.store.database import Database

Endpoint = Callable[[Request], Awaitable[Response]]

MOST_FORM_BYTES = 256 * 1024
_FORM_SECONDS = 30


def url(path: str, **query: object) -> str:
    """Names travel in the query, where none can be taken for part of a path."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, doseq=True, safe=':')}" if given else path


_templates = environment(Path(__file__).with_name("templates"))
_templates.globals["url"] = url


def render(template: str, /, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def error_page(status: int, message: str) -> HTMLResponse:
    return HTMLResponse(render("error.html", title=HTTPStatus(status).phrase, message=message), status)


def explained(endpoint: Endpoint) -> Endpoint:
    """Show what went wrong as a page."""

    @wraps(endpoint)
    async def answer(request: Request) -> Response:
        try:
            return await endpoint(request)
        except HTTPException as error:
            return error_page(error.status_code, error.detail)
        except EvalError as error:
            return error_page(400, str(error))

    return answer


def page(view: Callable[[Database, Request], str]) -> Endpoint:
    """An endpoint that reads and renders in a thread."""

    @explained
    async def endpoint(request: Request) -> Response:
        return HTMLResponse(await request.app.state.site.read(view, request))

    return endpoint


def run_of(db: Database, request: Request) -> Run:
    try:
        return runs.find(db, request.path_params["run"])
    except EvalError:
        raise HTTPException(404, f'There is no run "{request.path_params["run"]}".') from None


def whole_number(text: str | None, default: int = 0) -> int:
    if not text:
        return default
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise HTTPException(400, f'"{text}" is not a whole number that this page can use.')
    return int(text)


async def form(request: Request) -> QueryParams:
    body = b""
    with anyio.move_on_after(_FORM_SECONDS):
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_FORM_BYTES:
                raise HTTPException(413, f"A form may hold at most {MOST_FORM_BYTES // 1024} KiB.")
        return QueryParams(parse_qsl(body.decode(errors="replace")))
    raise HTTPException(408, "The form took too long to arrive.")
