"""The forms that start, cancel, resume and archive a run. Sending one twice does no more than sending it once."""

from dataclasses import dataclass
from secrets import token_hex
from typing import NamedTuple

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from runner.core import hints
from runner.core.run import Run
from runner.store import runs
from runner.store.database import Database
from runner.web import lookup
from runner.web.errors import HTTPError
from runner.web.pages.rendering import form, render, url
from runner.web.state import state_of

_OPPOSITES = {"archive": "unarchive", "unarchive": "archive"}
_UNDOES = {**_OPPOSITES, "resume": "cancel"}
_MOST_DONE = 50


class DoneAction(NamedTuple):
    run: Run
    word: str  # on the button that did it
    sentence: str
    undo: str | None = None


@dataclass(frozen=True)
class ActionLog:
    """What was done from one page. It is kept in that page's URL, as `done=ACTION:RUN`."""

    done: dict[str, DoneAction]  # by run, oldest first
    view: str
    plain_view: str  # the same URL, with nothing done

    @classmethod
    def read(cls, db: Database, query: QueryParams, path: str, /, **shown: object) -> "ActionLog":
        entries = query.getlist("done")[-_MOST_DONE:]
        found = (_done(db, *entry.partition(":")[::2]) for entry in entries)
        return cls({each.run.id: each for each in found if each}, url(path, **shown, done=entries), url(path, **shown))

    @property
    def last(self) -> DoneAction | None:
        return next(reversed(self.done.values()), None)


def _done(db: Database, action: str, run_id: str) -> DoneAction | None:
    """As the run stands now, so that an old URL says nothing untrue."""
    if not runs.exists(db, run_id):
        return None
    run = runs.find(db, run_id)
    if action == ("archive" if run.archived else "unarchive"):
        return DoneAction(run, f"{action.capitalize()}d", f"Run {run.id} was {action}d.", _OPPOSITES[action])
    if action != "cancel":
        return None
    if run.status == "cancelled":
        undo = None if run.plan.load else "resume"
        return DoneAction(run, "Cancelled", f"Run {run.id} was cancelled. Its results so far are kept.", undo)
    if run.status != "running":
        return DoneAction(run, "Ended", f"Run {run.id} ended before it could be cancelled.")
    return DoneAction(run, "Cancelling…", f"Run {run.id} is stopping.") if runs.cancel_requested(db, run) else None


async def start(request: Request) -> Response:
    state = state_of(request)
    choices = await state.choices()
    targets, suites = list(choices.default_targets or choices.targets), list(choices.suites)
    refusal = None
    if request.method == "POST":
        fields = await form(request)
        targets, suites = fields.getlist("target"), fields.getlist("suite")
        try:
            if not (targets and suites):
                raise HTTPError(400, "choose at least one target and one suite")
            # Naming no suite runs the folders as they stand, so that a file too broken to be listed is not passed over.
            named = () if set(suites) == set(choices.suites) else suites
            return RedirectResponse(f"/runs/{await state.start_once(fields.get('form'), targets, named)}", 303)
        except HTTPError as error:
            refusal = error
    body = render(
        "start.html",
        choices=choices,
        targets=targets,
        suites=suites,
        problem=refusal and str(refusal),
        form_id=token_hex(8),
        validate=hints.command("validate", *state.suite_paths, config=state.config_path),
    )
    return HTMLResponse(body, refusal.status, refusal.headers) if refusal else HTMLResponse(body)


async def act(request: Request) -> Response:
    """Go back to the page that the form was on, with its filters and its place in the list."""
    fields = await form(request)
    action = fields.get("action", "")
    state = state_of(request)
    run = await state.write(_act, request.path_params["run"], action)
    if action == "resume" and run.status in ("cancelled", "interrupted"):
        await state.resume(run.id)
    path, _, query = fields.get("view", "").partition("?")
    view = QueryParams(query)
    done = [entry for entry in view.getlist("done") if entry.partition(":")[2] != run.id]
    if f"{_UNDOES.get(action)}:{run.id}" not in view.getlist("done"):  # an undo leaves the page as it first was
        done.append(f"{action}:{run.id}")
    path = "/runs" if path == "/runs" or "listed" in fields else f"/runs/{run.id}"
    return RedirectResponse(url(path, **{**view, "done": done or None}), 303)


def _act(db: Database, name: str, action: str) -> Run:
    run = lookup.run(db, name)
    if action in _OPPOSITES:
        runs.set_archived(db, run, action == "archive")
    elif action not in ("cancel", "resume"):
        raise HTTPError(400, "a run can be told to cancel, resume, archive or unarchive")
    elif action == "cancel" and run.status == "running":  # if it has ended meanwhile, the page will now show that
        runs.request_cancel(db, run)
    return run


routes = [Route("/start", start, methods=["GET", "POST"]), Route("/runs/{run:run}", act, methods=["POST"])]
