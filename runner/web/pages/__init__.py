"""The dashboard."""

from runner.web.pages import assets, cases, comparisons, runs, suites
from runner.web.pages.rendering import error_page

__all__ = ["error_page", "routes"]

routes = [*suites.routes, *runs.routes, *cases.routes, *comparisons.routes, *assets.routes]
