"""One result with its trace and history, and the form for a person's own verdict."""

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from runner.core.outcome import Outcome
from runner.core.run import Run
from runner.reports.html.result_view import FULL_LIMITS, PAGE_LIMITS, ResultView
from runner.store import browsing, cases, explanations, labels, results
from runner.store.browsing import Cursor, ResultFilter
from runner.store.database import Database
from runner.store.labels import Label
from runner.web import lookup
from runner.web.errors import HTTPError
from runner.web.pages.rendering import form, page, render, result_url, whole_number
from runner.web.state import state_of

HISTORY = 27  # runs
MOST_NOTE = 10_000  # characters
_MOST_REPEATS = 45


def detail_page(db: Database, request: Request) -> str:
    run, outcome = _find(db, request)
    whole = "whole" in request.query_params
    with db.snapshot():
        case, result = cases.get(db, run, outcome.case_id), results.result(db, run, outcome)
        limits = FULL_LIMITS if whole else PAGE_LIMITS
        view = ResultView(case, result, limits, explanation=explanations.get(db, run, outcome))
        attempts = {each: browsing.attempts(db, run, outcome.case_id, each, _MOST_REPEATS) for each in run.plan.targets}
        history = browsing.history(db, outcome, HISTORY, as_in=run)
        place = Cursor(outcome.case_id, outcome.target, outcome.repeat)
        following = browsing.page(db, run, ResultFilter(status="FAIL"), place, 1)
        label = labels.get(db, run, outcome)
    earlier = [each for each in history if each.started_at < run.started_at]
    passed = [each for each in earlier if each.status == "PASS"] if outcome.status != "PASS" else []
    return render(
        "case.html",
        run=run,
        view=view,
        whole=whole,
        attempts=attempts,
        history=history,
        base=next(reversed(passed or earlier), None),
        following=following[0].outcome if following else None,
        label=label,
        most_note=MOST_NOTE,
        calibrate=state_of(request).command("calibrate", run.id),
    )


async def label(request: Request) -> Response:
    return RedirectResponse(await state_of(request).write(_label, request, await form(request)) + "#label", 303)


def _label(db: Database, request: Request, fields: QueryParams) -> str:
    run, outcome = _find(db, request)
    verdict, note = fields.get("verdict"), fields.get("note", "").replace("\r\n", "\n").strip()
    if "remove" in fields:
        labels.remove(db, run, outcome)
    elif verdict not in ("PASS", "FAIL"):
        raise HTTPError(400, "choose a verdict: PASS or FAIL")
    elif len(note) > MOST_NOTE:
        raise HTTPError(400, f"a note has {MOST_NOTE:,} characters at most")
    else:
        labels.put(db, run, outcome, Label("PASS" if verdict == "PASS" else "FAIL", note))
    return result_url(run.id, outcome)


def _find(db: Database, request: Request) -> tuple[Run, Outcome]:
    """Where no repeat is named, the first that failed, or else the first."""
    run, query = lookup.run(db, request.path_params["run"]), request.query_params
    case_id, target = whole_number(request.path_params["case"]), query.get("target", run.plan.targets[0])
    if "repeat" in query:
        outcome = browsing.outcome_at(db, run, Cursor(case_id, target, whole_number(query["repeat"])))
    else:
        attempts = browsing.attempts(db, run, case_id, target, max(run.plan.repeats, _MOST_REPEATS))
        outcome = min(attempts, key=lambda each: each.status != "FAIL", default=None)
    if outcome is None:
        raise HTTPError(404, f"run {run.id} has no such result")
    return run, outcome


routes = [
    Route("/runs/{run:run}/cases/{case}", page(detail_page)),
    Route("/runs/{run:run}/cases/{case}", label, methods=["POST"]),
]
