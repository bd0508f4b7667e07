"""The stylesheet, the script and the icon."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from runner.reports.html.templating import stylesheet

_STATIC = Path(__file__).with_name("static")


def _asset(name: str, content: str, media_type: str) -> Route:
    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=media_type)

    return Route(f"/static/{name}", endpoint)


routes = [
    _asset("style.css", stylesheet(), "text/css"),
    _asset("live.js", (_STATIC / "live.js").read_text("utf-8"), "text/javascript"),
    _asset("icon.svg", (_STATIC / "icon.svg").read_text("utf-8"), "image/svg+xml"),
]
