"""The model selection tracker: one round in full, and the list of all."""

from starlette.requests import Request
from starlette.routing import Route

from runner.screening import report
from runner.screening.result import ScreeningRound
from runner.store import runs, screenings
from runner.store.database import Database
from runner.web.errors import HTTPError
from runner.web.pages.rendering import page, render, whole_number
from runner.web.state import state_of

MOST_ROUNDS = 50


def view(db: Database, request: Request) -> str:
    recent = screenings.recent(db, MOST_ROUNDS)
    if wanted := whole_number(request.query_params.get("round")):
        if not (shown := screenings.find(db, wanted)):
            raise HTTPError(404, f"there is no round {wanted}")
    elif recent:
        shown = recent[0]
    else:
        return render("screening.html", shown=None, command=state_of(request).command)
    found = ScreeningRound.model_validate_json(shown.result)
    kept = {run_id for run_id in found.evidence.run_ids if runs.exists(db, run_id)}
    return render("screening.html", shown=shown, found=found, report=report, rounds=report.rounds(recent), kept=kept)


routes = [Route("/screening", page(view))]
