"""Starts a limited number of worker processes, and stops them when the server stops."""

import asyncio
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from runner.core.text import count
from runner.engine.session import GRACE
from runner.web.errors import HTTPError
from runner.web.messages import RunStarted, WorkerRequest

SLOT_TIMEOUT = 3  # seconds to wait for a slot: a finished run keeps its slot while it writes its reports
START_TIMEOUT = 600  # seconds in which to read the suites and store their cases
STOP_TIMEOUT = GRACE + 7  # after which a worker is killed, which the store is built to survive
_MAX_REPLY_SIZE = 2**26  # bytes


@dataclass(frozen=True)
class Launch:
    started: RunStarted
    _task: asyncio.Task[None]

    @property
    def has_ended(self) -> bool:
        return self._task.done()

    async def ended(self) -> None:
        await asyncio.wait([self._task])


class Launcher:
    def __init__(self, max_runs: int) -> None:
        self._max_runs = max_runs
        self._tasks: set[asyncio.Task[None]] = set()
        self._processes: set[Process] = set()
        self._closed = False

    async def launch(self, request: WorkerRequest) -> Launch:
        """Return when the run has begun. The run continues even if the HTTP request is dropped."""
        if len(self._tasks) >= self._max_runs:
            await asyncio.wait(self._tasks, timeout=SLOT_TIMEOUT, return_when=asyncio.FIRST_COMPLETED)
        if self._closed:
            raise HTTPError(503, "the server is stopping")
        if len(self._tasks) >= self._max_runs:
            message = (
                f"this server has {count(self._max_runs, 'run')} under way, which is its limit; wait, or cancel one"
            )
            raise HTTPError(429, message, {"Retry-After": "10"})
        begun: asyncio.Future[RunStarted] = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(self._supervise(request, begun))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        either: list[asyncio.Future[Any]] = [begun, task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not begun.done() or not begun.result().run_id:
            await task  # so that its slot is free before the caller gets the reply
        started = begun.result() if begun.done() else RunStarted(error="the run did not begin; see the server's log")
        if started.error:
            raise HTTPError(503, started.error)
        return Launch(started, task)

    async def close(self) -> None:
        """Leave every run under way interrupted, and so resumable."""
        self._closed = True
        for process in self._processes:
            _request_stop(process)
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=STOP_TIMEOUT)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _supervise(self, request: WorkerRequest, begun: asyncio.Future[RunStarted]) -> None:
        # -P keeps the user's folder off the import path. A new session shields the worker from Ctrl-C.
        command = (sys.executable, "-P", "-m", "runner.web.worker")
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, limit=_MAX_REPLY_SIZE, start_new_session=True
        )
        assert process.stdin and process.stdout
        self._processes.add(process)
        try:
            process.stdin.write(request.model_dump_json().encode() + b"\n")
            if self._closed:
                _request_stop(process)
            if line := await asyncio.wait_for(process.stdout.readline(), START_TIMEOUT):
                begun.set_result(RunStarted.model_validate_json(line))
            await process.wait()
        except TimeoutError:
            begun.set_result(RunStarted(error=f"the run did not begin within {START_TIMEOUT} s"))
        finally:
            self._processes.discard(process)
            with suppress(ProcessLookupError):
                process.kill()
            _request_stop(process)
            await process.wait()


def _request_stop(process: Process) -> None:
    assert process.stdin
    process.stdin.close()
