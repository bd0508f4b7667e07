"""Starting worker processes, no more than so many at a time, and ending them with the server."""

import asyncio
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from runner.core.text import count
from runner.engine.session import GRACE
from runner.web.errors import HTTPError
from runner.web.messages import RunRequest, RunStarted

TURN_TIMEOUT = 3  # a run that shows as ended keeps its place while it writes its reports
START_TIMEOUT = 600  # seconds in which to read the suites and store their cases
STOP_TIMEOUT = GRACE + 7  # after which a worker is killed, which the store is built to survive
_LONGEST_RECEIPT = 2**26  # bytes


@dataclass(frozen=True)
class Launch:
    receipt: RunStarted
    _task: asyncio.Task[None]

    async def ended(self) -> None:
        await asyncio.wait([self._task])


class Launcher:
    def __init__(self, most: int) -> None:
        self._most = most
        self._tasks: set[asyncio.Task[None]] = set()
        self._processes: set[Process] = set()
        self._closed = False

    async def launch(self, order: RunRequest) -> Launch:
        """Return when the run has begun. It goes on whatever becomes of the request that asked for it."""
        if len(self._tasks) >= self._most:
            await asyncio.wait(self._tasks, timeout=TURN_TIMEOUT, return_when=asyncio.FIRST_COMPLETED)
        if self._closed:
            raise HTTPError(503, "the server is stopping")
        if len(self._tasks) >= self._most:
            message = f"this server has {count(self._most, 'run')} under way, which is its limit; wait, or cancel one"
            raise HTTPError(429, message, {"Retry-After": "10"})
        begun: asyncio.Future[RunStarted] = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(self._tend(order, begun))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        either: list[asyncio.Future[Any]] = [begun, task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not begun.done() or not begun.result().run_id:
            await task  # so that its place is free by the time that the caller hears of it
        receipt = begun.result() if begun.done() else RunStarted(error="the run did not begin; see the server's log")
        if receipt.error:
            raise HTTPError(503, receipt.error)
        return Launch(receipt, task)

    async def close(self) -> None:
        """Leave every run under way interrupted, and so resumable."""
        self._closed = True
        for process in self._processes:
            _dismiss(process)
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=STOP_TIMEOUT)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _tend(self, order: RunRequest, begun: asyncio.Future[RunStarted]) -> None:
        # -P keeps the user's folder off the import path. A session of its own keeps a terminal's Ctrl-C from it.
        command = (sys.executable, "-P", "-m", "runner.web.worker")
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, limit=_LONGEST_RECEIPT, start_new_session=True
        )
        assert process.stdin and process.stdout
        self._processes.add(process)
        try:
            process.stdin.write(order.model_dump_json().encode() + b"\n")
            if self._closed:
                _dismiss(process)
            if line := await asyncio.wait_for(process.stdout.readline(), START_TIMEOUT):
                begun.set_result(RunStarted.model_validate_json(line))
            await process.wait()
        except TimeoutError:
            begun.set_result(RunStarted(error=f"the run did not begin within {START_TIMEOUT} s"))
        finally:
            self._processes.discard(process)
            with suppress(ProcessLookupError):
                process.kill()
            _dismiss(process)
            await process.wait()


def _dismiss(process: Process) -> None:
    assert process.stdin
    process.stdin.close()
