"""One process of `load --processes`. It stores its own results, and reports its counts to the parent.

Commands come on standard input and reports go to standard output, pickled. It stops when its input closes, so it never
outlives its parent.
"""

import os
import pickle
import sys
import traceback
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup

from runner.api import logs, process
from runner.api.lifecycle import open_store
from runner.core.config import Config
from runner.core.errors import EvalError, ungrouped
from runner.core.load import Stage
from runner.core.run import Plan, Run
from runner.engine.resources import open_resources
from runner.engine.session import RunSession, open_session
from runner.engine.stop import StopSignal
from runner.load.sender import LocalSender, RequestCounts, StageJob
from runner.loading.target_types import find_type

REPORT_INTERVAL = 0.02  # seconds, and so about how late the shared budget learns of a reply
SIZE_BYTES = 8  # of the length that comes before each message


class Setup(NamedTuple):
    """The target travels as its fields, because a plug-in's class is made at run time and cannot be pickled."""

    others: Config
    target: dict[str, Any]
    fields_set: set[str]
    plan: Plan

    @classmethod
    def of(cls, config: Config, plan: Plan) -> "Setup":
        [target] = config.targets.values()
        return cls(replace(config, targets={}, judges={}), dict(target), target.model_fields_set, plan)

    def config(self) -> Config:
        target_type = find_type(self.target["type"])
        assert target_type
        target = target_type.model_construct(self.fields_set, **self.target)
        return replace(self.others, targets={self.plan.targets[0]: target})


class JoinRun(NamedTuple):
    db: Path
    run: Run


class Stop(NamedTuple):
    status: Literal["interrupted", "cancelled"]
    reason: str | None
    grace: float


# Each is counted in `WorkerReport.done` when it has been carried out, except those that stop something.
Command = Setup | JoinRun | Literal["prepare"] | StageJob | Literal["stop sending"] | Stop


@dataclass
class WorkerReport:
    """All but `logs` and `counts` are totals for the run so far."""

    done: int = 0
    stage: Stage | None = None  # the last that was sent, with its measurements
    counts: RequestCounts = field(default_factory=RequestCounts)
    results: Counter[str] = field(default_factory=Counter)
    cost: float = 0
    tokens: int = 0
    stop: Stop | None = None  # why this worker has stopped, if it has
    error: str | None = None
    logs: list[dict[str, Any]] = field(default_factory=list)


def encode(message: Command | WorkerReport) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(SIZE_BYTES) + data


class LoadWorker:
    def __init__(self, commands: BinaryIO, reports: BinaryIO) -> None:
        self._commands, self._reports = commands, reports
        self._report, self._stop = WorkerReport(), StopSignal()
        self._session: RunSession | None = None
        self._sender: LocalSender | None = None

    async def run(self) -> None:
        logs.forward(lambda event: self._report.logs.append(event))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._keep_reporting)
            try:
                with ungrouped():
                    await self._work()
            except EvalError as error:
                self._report.error = str(error)
            tasks.cancel_scope.cancel()
        await self._send_report()

    async def _work(self) -> None:
        if not isinstance(setup := await self._receive(), Setup):
            return
        config = setup.config()
        with logs.masking(config.secrets):
            async with open_resources(config, setup.plan, adaptive=False) as resources:
                self._report.done += 1
                if not isinstance(join := await self._receive(), JoinRun):
                    return
                async with (
                    open_store(join.db) as store,
                    open_session(store, join.run, config.secrets, self._stop) as self._session,
                    anyio.create_task_group() as tasks,
                ):
                    self._sender = LocalSender(self._session, resources)
                    self._report.done += 1
                    await self._obey(self._sender, tasks)

    async def _obey(self, sender: LocalSender, tasks: TaskGroup) -> None:
        async def carry_out(job: StageJob | None) -> None:
            if job:
                self._report.stage = await sender.send(job)
            else:
                await sender.prepare()
            self._report.done += 1

        while command := await self._receive():
            if isinstance(command, Stop):
                self._stop.request(command.status, command.reason, grace=command.grace)
            elif command == "stop sending":
                sender.stop_sending()
            else:
                tasks.start_soon(carry_out, command if isinstance(command, StageJob) else None)
        self._stop.request("interrupted", grace=0)

    async def _receive(self) -> Command | None:
        def read() -> Command | None:
            size = int.from_bytes(self._commands.read(SIZE_BYTES))
            data = self._commands.read(size)
            return pickle.loads(data) if size and len(data) == size else None

        # It has a thread of its own, since the shared ones may all be busy with queries.
        return await to_thread.run_sync(read, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))

    async def _keep_reporting(self) -> None:
        while True:
            await self._send_report()
            await anyio.sleep(REPORT_INTERVAL)

    async def _send_report(self) -> None:
        report = self._report
        if self._session and self._sender:
            [progress] = self._session.progress.values()
            report.results, report.counts = progress.counts, self._sender.counts
            report.cost, report.tokens = self._session.budget_tracker.spent
            if status := self._stop.status:
                reason = self._stop.reason and self._session.secrets.mask(self._stop.reason)
                report.stop = Stop(status, reason, self._stop.deadline - anyio.current_time())
        message = encode(report)
        report.logs = []
        await to_thread.run_sync(self._write, message, limiter=anyio.CapacityLimiter(1))

    def _write(self, message: bytes) -> None:
        with suppress(BrokenPipeError):  # the parent is gone, which `_receive` notices too
            self._reports.write(message)
            self._reports.flush()


def main() -> None:
    commands, reports = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A user's own code must neither read the commands nor print into the reports.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        process.run(LoadWorker(commands, reports).run, json_logs=False)
    except Exception:
        traceback.print_exc()
    sys.stdout.flush()
    os._exit(0)  # a thread may still be waiting for a command
