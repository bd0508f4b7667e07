"""The dashboard."""

from runner.web.pages import assets, cases, comparisons, runs, screening, suites
from runner.web.pages.rendering import error_page

__all__ = ["error_page", "routes"]

routes = [*suites.routes, *runs.routes, *cases.routes, *comparisons.routes, *screening.routes, *assets.routes]
