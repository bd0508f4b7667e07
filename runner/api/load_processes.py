"""The parent's side of `load --processes`. It holds the budget and decides when to stop, and the workers send."""

import pickle
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

import anyio
import structlog
from anyio.abc import Process, TaskGroup
from anyio.streams.buffered import BufferedByteReceiveStream

from runner.api.load_worker import SIZE_BYTES, Command, JoinRun, Setup, Stop, WorkerReport, encode
from runner.core.config import Config
from runner.core.errors import EvalError, ungrouped
from runner.core.load import Stage
from runner.core.run import Plan
from runner.engine.session import GRACE, RunSession
from runner.load.sender import RequestCounts, StageJob

_START = "import sys; sys.path[:] = sys.argv[1:]; from runner.api.load_worker import main; main()"
_POLL = 0.005  # seconds
_HEAD_START = 0.1  # seconds for a job to reach every worker before its first request is due
_LONGEST_SILENCE = 120  # seconds without a report, after which a worker is taken to hang
_EXIT_WAIT = 5  # seconds that a worker gets to end by itself
_GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.IncompleteRead, OSError)

log = structlog.get_logger()


class _WorkerProcess:
    def __init__(self, process: Process) -> None:
        assert process.stdin
        assert process.stdout
        self.process, self.report = process, WorkerReport()
        self.asked = 0
        self.ended = False
        self._commands, self._reports = process.stdin, BufferedByteReceiveStream(process.stdout)
        self._lock = anyio.Lock()

    async def tell(self, command: Command) -> None:
        async with self._lock:
            with suppress(*_GONE), anyio.move_on_after(_EXIT_WAIT):  # `reports` notices one that is gone or hangs
                await self._commands.send(encode(command))

    async def reports(self) -> AsyncIterator[WorkerReport]:
        with suppress(*_GONE):
            while True:
                with anyio.fail_after(_LONGEST_SILENCE):
                    size = int.from_bytes(await self._reports.receive_exactly(SIZE_BYTES))
                    data = await self._reports.receive_exactly(size)
                yield pickle.loads(data)

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()

    async def close(self) -> None:
        with suppress(*_GONE):
            await self._commands.aclose()
        with anyio.move_on_after(_EXIT_WAIT):
            await self.process.wait()
        self.kill()
        await self.process.aclose()


class ProcessSender:
    """A `Sender` that spreads each stage over its workers."""

    def __init__(self, workers: Sequence[_WorkerProcess], tasks: TaskGroup) -> None:
        self._workers, self._tasks = workers, tasks
        self._session: RunSession | None = None
        self._failure: str | None = None
        self._logged: set[str] = set()
        for worker in workers:
            tasks.start_soon(self._listen, worker)

    @property
    def counts(self) -> RequestCounts:
        counts = [worker.report.counts for worker in self._workers]
        return RequestCounts(
            sum(each.begun for each in counts), sum(each.sent for each in counts), sum(each.errors for each in counts)
        )

    async def open(self, config: Config, plan: Plan) -> None:
        """Raise what a single process would if the target cannot be opened."""
        await self._ask([Setup.of(config, plan)] * len(self._workers))
        if self._failure:
            raise EvalError(self._failure)

    async def join(self, session: RunSession) -> None:
        self._session = session
        if self._failure:
            session.stop.request("interrupted", self._failure)
        await self._ask([JoinRun(session.store.path, session.run)] * len(self._workers))
        self._tasks.start_soon(self._relay_stop, session)

    async def prepare(self) -> None:
        await self._ask(["prepare"] * len(self._workers))

    async def send(self, job: StageJob) -> Stage:
        assert self._session
        parts = min(len(self._workers), job.stage.concurrency or self._session.run.plan.require_load().max_in_flight)
        starts_at = time.time() + _HEAD_START
        await self._ask([replace(job, starts_at=starts_at, part=part, parts=parts) for part in range(parts)])
        ended = (worker.report.stage for worker in self._workers[:parts])
        shares = [each for each in ended if each and each.number == job.stage.number]
        measured = {
            "seconds": max((each.seconds for each in shares), default=0),
            "queued": sum(each.queued for each in shares),
            "stall_ms": max((each.stall_ms for each in shares), default=0),
        }
        return job.stage.model_copy(update=measured)

    def stop_sending(self) -> None:
        for worker in self._workers:
            self._tasks.start_soon(worker.tell, "stop sending")

    async def _ask(self, commands: Sequence[Command]) -> None:
        """Give each of the first workers its command, and wait until each has carried it out or ended."""
        for worker, command in zip(self._workers, commands, strict=False):
            worker.asked += 1
            await worker.tell(command)
        while any(not each.ended and each.report.done < each.asked for each in self._workers):  # noqa: ASYNC110
            await anyio.sleep(_POLL)

    async def _relay_stop(self, session: RunSession) -> None:
        """Pass on the stop signal, and again if its deadline moves. A worker that overstays the deadline is killed."""
        stop, relayed = session.stop, None
        while anyio.current_time() < stop.deadline + _EXIT_WAIT:
            if stop.status and relayed != stop.deadline:
                relayed = stop.deadline
                for worker in self._workers:
                    await worker.tell(Stop(stop.status, stop.reason, relayed - anyio.current_time()))
            await anyio.sleep(_POLL)
        for worker in self._workers:
            worker.kill()

    async def _listen(self, worker: _WorkerProcess) -> None:
        async for report in worker.reports():
            self._add(report, worker.report)
            worker.report = report
        name = f"load process {self._workers.index(worker) + 1} of {len(self._workers)}"
        self._failure = self._failure or worker.report.error or f"{name} died or stopped responding"
        if self._session and not self._session.stop.status:
            self._session.stop.request("interrupted", self._failure, grace=GRACE)
        worker.ended = True

    def _add(self, report: WorkerReport, before: WorkerReport) -> None:
        for event in report.logs:
            self._log_once(event)
        if session := self._session:
            [progress] = session.progress.values()
            progress.counts.update(report.results - before.results)
            session.budget_tracker.spend(report.cost - before.cost, report.tokens - before.tokens)
            if report.stop and not session.stop.status:
                session.stop.request(report.stop.status, report.stop.reason, grace=report.stop.grace)

    def _log_once(self, event: dict[str, Any]) -> None:
        if (key := repr(event)) not in self._logged:
            self._logged.add(key)
            getattr(log, event.pop("level"))(**event)


@asynccontextmanager
async def open_processes(config: Config, plan: Plan) -> AsyncIterator[ProcessSender]:
    """The workers get a session of their own, so that Ctrl-C reaches only the parent, which stops them in order."""
    workers: list[_WorkerProcess] = []
    try:
        for _ in range(plan.require_load().processes):
            command = [sys.executable, "-c", _START, *sys.path]
            workers.append(_WorkerProcess(await anyio.open_process(command, stderr=None, start_new_session=True)))
        with ungrouped():
            async with anyio.create_task_group() as tasks:
                sender = ProcessSender(workers, tasks)
                await sender.open(config, plan)
                yield sender
                tasks.cancel_scope.cancel()
    finally:
        with anyio.CancelScope(shield=True):
            async with anyio.create_task_group() as closing:
                for worker in workers:
                    closing.start_soon(worker.close)
