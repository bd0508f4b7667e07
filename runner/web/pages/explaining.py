"""The form that explains a run's failures."""

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from runner.core.run import Run
from runner.reports.html.causes import ranking
from runner.store import results
from runner.store.database import Database
from runner.web import lookup
from runner.web.errors import HTTPError
from runner.web.state import state_of


async def explain(request: Request) -> Response:
    """Asking again, while the work is under way or once it is done, starts nothing."""
    state = state_of(request)
    run, is_needed = await state.read(_find, request.path_params["run"])
    if is_needed:
        await state.explain(run.id)
    return RedirectResponse(f"/runs/{run.id}#causes", 303)


def _find(db: Database, name: str) -> tuple[Run, bool]:
    run = lookup.run(db, name)
    if run.status == "running":
        raise HTTPError(409, f"run {run.id} is still running; explain it when it has ended")
    if run.mode == "load":
        raise HTTPError(400, f"run {run.id} is a load run, whose page shows no causes")
    causes = ranking(db, run, results.totals(db, run).failed)
    return run, bool(causes.unexplained or causes.cut_short)


routes = [Route("/runs/{run:run}/explain", explain, methods=["POST"])]
