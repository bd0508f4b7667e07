"""The dashboard."""

from starlette.routing import BaseRoute

from runner.web.pages import assets
from runner.web.pages.rendering import error_page

__all__ = ["error_page", "routes"]

routes: list[BaseRoute] = [*assets.routes]
