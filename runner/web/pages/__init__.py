"""The dashboard."""

from runner.web.pages import actions, cases, comparisons, explaining, runs, screening, suites
from runner.web.pages.rendering import asset_routes, error_page

__all__ = ["error_page", "routes"]

routes = [
    *suites.routes,
    *runs.routes,
    *actions.routes,
    *explaining.routes,
    *cases.routes,
    *comparisons.routes,
    *screening.routes,
    *asset_routes,
]
