"""The dashboard."""

from starlette.routing import BaseRoute

routes: list[BaseRoute] = []
