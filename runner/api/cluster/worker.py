"""The worker's side of a cluster. It resolves the config in its own environment, and masks secrets in results."""

import signal
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import anyio
from anyio.from_thread import start_blocking_portal
from distributed import Worker, WorkerPlugin, get_worker, secede
from distributed.metrics import context_meter

from runner.api import logs
from runner.api.demo import with_demo
from runner.api.process import tune_interpreter
from runner.core.config import Limits
from runner.core.outcome import Result
from runner.core.reply import CallStats
from runner.core.run import Plan
from runner.core.secrets import Secrets
from runner.engine.attempt import Attempt
from runner.engine.resources import RunResources, open_resources
from runner.engine.results import unstorable
from runner.engine.settings import divide
from runner.loading.config import ConfigFile
from runner.store import rows


@dataclass(frozen=True)
class JobSpec:
    """What a worker is told about a run. It contains no value from the coordinator's environment."""

    id: str
    file: ConfigFile
    plan: Plan
    targets: Mapping[str, Limits | str]  # with the whole cluster's limits
    shared_limits: Mapping[str, Limits]
    warehouses: tuple[str, ...]


class RunPlugin(WorkerPlugin):
    """Holds a run's resources on one worker, on its own event loop. Dask also installs it on late workers."""

    def __init__(self, job: JobSpec, parts: int) -> None:
        self.name = job.id
        self._job = job
        self._parts = parts

    def setup(self, worker: Worker) -> None:
        self._stack, self._lock = ExitStack(), threading.Lock()
        self._resources: RunResources | None = None
        self._scopes: set[anyio.CancelScope] = set()

    async def teardown(self, worker: Worker) -> None:
        await anyio.to_thread.run_sync(self._close)

    def execute(self, attempts: list[Attempt]) -> list[Result]:
        with self._lock:
            if self._resources is None:
                logs.configure()
                self._portal = self._stack.enter_context(start_blocking_portal())
                self._resources = self._stack.enter_context(self._portal.wrap_async_context_manager(self._open()))
        return self._portal.call(self._execute_all, self._resources, attempts)

    def _close(self) -> None:
        for scope in list(self._scopes):
            self._portal.call(scope.cancel)
        self._stack.close()

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[RunResources]:
        job = self._job
        config = _on_this_machine(job.file).resolve(targets=job.targets, warehouses=job.warehouses)
        targets = {
            name: each.model_copy(update={"limits": limits if isinstance(limits, str) else self._share(limits)})
            for (name, each), limits in zip(config.targets.items(), job.targets.values(), strict=True)
        }
        shared = {name: self._share(limits) for name, limits in job.shared_limits.items()}
        async with (
            with_demo(replace(config, targets=targets, limits=shared)) as resolved,
            open_resources(resolved, job.plan) as resources,
        ):
            yield resources

    def _share(self, limits: Limits) -> Limits:
        return divide(limits, self._parts).model_copy(update={"concurrency": limits.concurrency})

    async def _execute_all(self, resources: RunResources, attempts: list[Attempt]) -> list[Result]:
        results: dict[int, Result] = {}

        async def execute_one(index: int, attempt: Attempt) -> None:
            result = await resources.pools[attempt.target].executor.execute(replace(attempt, call_stats=CallStats()))
            results[index] = _masked(result, resources.config.secrets) if resources.config.secrets else result

        with logs.masking(resources.config.secrets):
            async with anyio.create_task_group() as tasks:
                self._scopes.add(tasks.cancel_scope)
                for index, attempt in enumerate(attempts):
                    tasks.start_soon(execute_one, index, attempt)
        self._scopes.remove(tasks.cancel_scope)
        return [result for _, result in sorted(results.items())]


def _masked(result: Result, secrets: Secrets) -> Result:
    try:
        return rows.decode(rows.encode(0, result, secrets))
    except ValueError as error:
        return rows.decode(rows.encode(0, unstorable(result, error), secrets))


def _on_this_machine(file: ConfigFile) -> ConfigFile:
    """On another machine, the copy of the project is where the worker was started."""
    return file if file.folder.is_dir() else replace(file, path=Path(file.path.name).absolute())


def execute(job_id: str, attempts: list[Attempt]) -> list[Result]:
    """The dask task. An empty batch only opens the resources, which shows early if the worker lacks something."""
    # Dask starts the next task in the context of the one that secedes. Uncleared, its callbacks grow with every batch.
    with context_meter.clear_callbacks():
        secede()  # it only waits, and a slow target must not use up the worker's threads
    plugin = get_worker().plugins[job_id]
    assert isinstance(plugin, RunPlugin)
    return plugin.execute(attempts)


def dask_setup(worker: Worker) -> None:
    """Set up a local worker, whose process is ours."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches it too, but the coordinator stops the run
    tune_interpreter()
