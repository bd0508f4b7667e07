"""What a route works with: the store, the project's files, and the runs under way."""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from anyio import CapacityLimiter, to_thread
from starlette.requests import Request

from runner.api.planning import SUITES
from runner.core import hints
from runner.core.errors import EvalError
from runner.store.database import Database, connect
from runner.web.errors import HTTPError
from runner.web.launcher import Launch, Launcher
from runner.web.messages import ExplainRequest, ResumeRequest, RunRequest
from runner.web.project import Choices, Project

P = ParamSpec("P")
T = TypeVar("T")
READERS = 8
_REMEMBERED_STARTS = 256


class AppState:
    def __init__(self, db_path: Path, project: Project, *, max_runs: int, json_logs: bool = False) -> None:
        self.db_path = db_path
        self.config_path = project.config
        self.suite_paths = () if project.paths == (SUITES,) else tuple(map(str, project.paths))  # as commands need them
        self._project = project
        self._json_logs = json_logs
        self._launcher = Launcher(max_runs)
        self._explaining: dict[str, Launch | None] = {}  # by run; None while its process starts
        self._starts: dict[object, asyncio.Task[str]] = {}  # by request, oldest first
        self._resuming: dict[str, asyncio.Task[Launch]] = {}  # by run, while its process starts
        # Separate limits, so that a write waiting for another process's lock does not delay any page.
        self._readers = CapacityLimiter(READERS)
        self._writers = CapacityLimiter(1)

    async def read(self, function: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call `function(db, ...)` in a thread, on a connection that closes when it returns."""
        call = partial(self._call, lambda db: function(db, *args, **kwargs), writes=False)
        return await to_thread.run_sync(call, limiter=self._readers)

    async def write(self, function: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        call = partial(self._call, lambda db: function(db, *args, **kwargs), writes=True)
        return await to_thread.run_sync(call, limiter=self._writers)

    async def choices(self) -> Choices:
        return await to_thread.run_sync(self._project.choices)

    async def start(self, targets: Sequence[str] = (), suites: Sequence[str] = ()) -> str:
        """Begin a run and return its id. No target means the default ones, and no suite means all."""
        launch = await self.launch(targets, suites, skip_broken=False)
        assert launch.started.run_id
        return launch.started.run_id

    async def start_once(self, token: str | None, targets: Sequence[str], suites: Sequence[str]) -> str:
        """As `start`, but a repeated request gets the run that it began. With no token, only while that begins."""
        key = (token, tuple(targets), tuple(suites))
        task = self._starts.get(key)
        if not task or (task.done() and (not token or task.cancelled() or task.exception())):
            task = self._starts[key] = asyncio.create_task(self.start(targets, suites))
            if len(self._starts) > _REMEMBERED_STARTS:
                del self._starts[next(iter(self._starts))]
        return await asyncio.shield(task)

    async def resume(self, run_id: str) -> None:
        """Go on with a stopped run. A request that comes while it begins waits for the same process."""
        if not (task := self._resuming.get(run_id)):
            request = ResumeRequest(
                db=self.db_path, config=self.config_path, stopped_run=run_id, json_logs=self._json_logs
            )
            task = self._resuming[run_id] = asyncio.create_task(self._launcher.launch(request))
            task.add_done_callback(lambda _: self._resuming.pop(run_id))
        await asyncio.shield(task)

    def command(self, *words: str, needs_config: bool = True) -> str:
        """A command that works on this server's files, when pasted in the folder that it was started in."""
        paths = self.suite_paths if words == ("run",) else ()
        config = self.config_path if needs_config else hints.CONFIG
        return hints.command(*words, *paths, db=self.db_path, config=config)

    async def launch(self, targets: Sequence[str], suites: Sequence[str], *, skip_broken: bool) -> Launch:
        chosen, files = await to_thread.run_sync(self._project.select, targets, suites)
        request = RunRequest(
            db=self.db_path,
            config=self.config_path,
            roots=self._project.paths,
            files=tuple(files),
            is_subset=bool(suites),
            targets=chosen,
            skip_broken=skip_broken,
            json_logs=self._json_logs,
        )
        return await self._launcher.launch(request)

    async def explain(self, run_id: str) -> None:
        """Begin to explain a run's failures, unless that is under way."""
        if self.is_explaining(run_id):
            return
        request = ExplainRequest(db=self.db_path, config=self.config_path, run_id=run_id, json_logs=self._json_logs)
        self._explaining[run_id] = None
        try:
            self._explaining[run_id] = await self._launcher.launch(request)
        except BaseException:
            del self._explaining[run_id]
            raise

    def is_explaining(self, run_id: str) -> bool:
        launch = self._explaining.get(run_id)
        return not launch.has_ended if launch else run_id in self._explaining

    async def close(self) -> None:
        await self._launcher.close()

    def _call(self, function: Callable[[Database], T], *, writes: bool) -> T:
        try:
            with closing(self._connect()) as db:
                db.execute(f"PRAGMA query_only = {not writes}")
                return function(db)
        except sqlite3.OperationalError as error:
            raise HTTPError(503, f"cannot use {self.db_path}: {error}") from error

    def _connect(self) -> Database:
        """Until the first run makes the database, an empty one in memory stands in for it."""
        try:
            if self.db_path.exists():
                return connect(self.db_path)
        except EvalError as error:
            raise HTTPError(503, str(error)) from error
        empty = connect(Path(":memory:"), create=True)
        empty.path = self.db_path.resolve()
        return empty


def state_of(request: Request) -> AppState:
    state: AppState = request.app.state.evalrunner
    return state
