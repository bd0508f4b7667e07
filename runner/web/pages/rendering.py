"""What all pages share: templates, URLs, forms, error pages and static files."""

from base64 import b64encode
from collections.abc import Awaitable, Callable
from hashlib import sha256
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from runner.core.outcome import Outcome
from runner.core.text import clip
from runner.reports.html.templating import environment, stylesheet
from runner.store.browsing import Cursor
from runner.store.database import Database
from runner.store.explanations import ExplainedFailure
from runner.web.errors import HTTPError
from runner.web.guards import POLICY
from runner.web.state import state_of


def url(path: str, /, **query: object) -> str:
    """Names travel in the query, where none can be taken for part of a path."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, doseq=True, safe=':')}" if given else path


def cases_url(run_id: str, /, **query: object) -> str:
    return url(f"/runs/{run_id}", **query) + "#cases"


def result_url(run_id: str, outcome: Outcome | ExplainedFailure | Cursor, /, **query: object) -> str:
    return url(f"/runs/{run_id}/cases/{outcome.case_id}", target=outcome.target, repeat=outcome.repeat, **query)


_templates = environment(Path(__file__).with_name("templates"))
_templates.globals.update(url=url, cases_url=cases_url, result_url=result_url)


def render(template: str, /, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def page(view: Callable[[Database, Request], str]) -> Callable[[Request], Awaitable[Response]]:
    """An endpoint that reads and renders in a thread."""

    async def endpoint(request: Request) -> Response:
        return HTMLResponse(await state_of(request).read(view, request))

    return endpoint


def error_page(request: Request, status: int, message: str) -> Response:
    """It holds its own styles, since a request that was refused would be refused those too."""
    title = HTTPStatus(status).phrase
    text = "There is no page at this address." if message == title and status == HTTPStatus.NOT_FOUND else message
    body = render("error.html", title=title.capitalize(), message=text, back=_came_from(request), style=stylesheet())
    digest = b64encode(sha256(stylesheet().encode()).digest()).decode()
    policy = POLICY.replace("style-src 'self'", f"style-src 'sha256-{digest}'")
    return HTMLResponse(body, status, {"Content-Security-Policy": policy})


def _came_from(request: Request) -> str | None:
    """The page of ours whose link or form led here."""
    referrer = request.headers.get("referer", "")
    ours = tuple(f"{scheme}://{request.headers.get('host')}/" for scheme in ("http", "https"))
    return referrer if referrer.startswith(ours) else None


def whole_number(text: str | None, default: int = 0) -> int:
    if not text:
        return default
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise HTTPError(400, f'"{clip(text)}" is not a whole number that this page can use')
    return int(text)


async def form(request: Request) -> QueryParams:
    return QueryParams(parse_qsl((await request.body()).decode(errors="replace")))


def _asset(name: str, media_type: str, content: str = "") -> Route:
    body = content or (Path(__file__).with_name("static") / name).read_text("utf-8")

    async def endpoint(request: Request) -> Response:
        return Response(body, media_type=media_type)

    return Route(f"/static/{name}", endpoint)


asset_routes = [
    _asset("style.css", "text/css", stylesheet()),
    _asset("live.js", "text/javascript"),
    _asset("icon.svg", "image/svg+xml"),
]
