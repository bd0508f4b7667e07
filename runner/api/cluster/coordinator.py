"""The coordinator's side of a cluster: it starts the workers, sends them batches and notices when one is lost."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import anyio
import structlog
from distributed import Client, KilledWorker, LocalCluster
from distributed.comm.addressing import get_address_host_port
from distributed.utils import silence_logging_cmgr

from runner.api.cluster import worker
from runner.api.options import Options
from runner.core.errors import EvalError, Fault
from runner.core.outcome import Result
from runner.engine.attempt import Attempt
from runner.engine.results import degraded
from runner.engine.stop import StopSignal

CLUSTER_TIMEOUT = 30  # seconds to wait for the scheduler, and for any worker at all
WORKER_POLL = 0.5  # seconds

log = structlog.get_logger()


class Cluster:
    """Uses at most as many workers as it began with, since each has a share of the limits. A new one fills a gap."""

    def __init__(self, client: Client, job_id: str, addresses: list[str], stop: StopSignal) -> None:
        self.size = len(addresses)
        self._client = client
        self._job_id = job_id
        self._load = dict.fromkeys(addresses, 0)  # the number of attempts in flight on each worker
        self._stop = stop

    async def execute(self, attempts: list[Attempt]) -> list[Result]:
        address = min(self._load, key=self._load.__getitem__)
        self._load[address] += len(attempts)
        try:
            return await self.send(address, attempts)
        except KilledWorker:
            fault = Fault("its batch was on several workers when they died", "crash")
            return [degraded(attempt, fault) for attempt in attempts]
        except Exception as error:
            self._stop.request("interrupted", f"the cluster failed: {str(error) or repr(error)}", grace=0)
            await anyio.sleep_forever()  # the stop signal cancels every task that waits for this batch
            raise
        finally:
            if address in self._load:  # move it to the end, so that equally loaded workers take turns
                self._load[address] = self._load.pop(address) - len(attempts)

    async def send(self, address: str, attempts: list[Attempt]) -> list[Result]:
        """If that worker is lost, dask gives the batch to another."""
        task = self._client.submit(
            worker.execute, self._job_id, attempts, workers=[address], allow_other_workers=True, pure=False
        )
        results: list[Result] = await task
        return results

    async def watch_workers(self) -> None:
        last_seen = anyio.current_time()
        while anyio.current_time() - last_seen < CLUSTER_TIMEOUT:
            await anyio.sleep(WORKER_POLL)
            if live := await _live_workers(self._client):
                last_seen = anyio.current_time()
                for lost in self._load.keys() - live:
                    log.warning("worker lost; its batches run again elsewhere", worker=lost)
                    del self._load[lost]
                for newcomer in sorted(live - self._load.keys())[: self.size - len(self._load)]:
                    self._load[newcomer] = 0
        self._stop.request("interrupted", f"the cluster has had no worker for {CLUSTER_TIMEOUT}s", grace=0)


@asynccontextmanager
async def open_cluster(options: Options, job: worker.JobSpec, stop: StopSignal) -> AsyncIterator[Cluster]:
    started = anyio.current_time()
    async with AsyncExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))  # what matters is reported in our own words
        scheduler = options.cluster or await stack.enter_async_context(_local_cluster(options.workers or 1))
        try:
            if options.cluster:
                get_address_host_port(options.cluster)  # a Client that fails on this cannot be closed
            client = await stack.enter_async_context(Client(scheduler, asynchronous=True, timeout=CLUSTER_TIMEOUT / 3))
            await client.wait_for_workers(1, timeout=CLUSTER_TIMEOUT)
        except (OSError, ValueError) as error:
            raise EvalError(f"cannot use the cluster at {options.cluster or '127.0.0.1'}: {error}") from error
        addresses = sorted(await _live_workers(client))
        cluster = Cluster(client, job.id, addresses, stop)
        stack.push_async_callback(_unregister_plugin, client, job.id)
        try:
            with anyio.fail_after(4 * CLUSTER_TIMEOUT):
                await client.register_plugin(worker.RunPlugin(job, cluster.size))
                for address in addresses:
                    await cluster.send(address, [])
        except Exception as error:
            raise EvalError(f"a worker of the cluster cannot run this: {str(error) or repr(error)}") from error
        before = await _cpu_seconds(client)
        async with anyio.create_task_group() as watchers:
            watchers.start_soon(cluster.watch_workers)
            yield cluster
            watchers.cancel_scope.cancel()
        if not (options.cluster or stop.status):
            _warn_if_idle(before, await _cpu_seconds(client), anyio.current_time() - started)


async def _cpu_seconds(client: Client) -> dict[str, float]:
    with anyio.move_on_after(5), suppress(OSError):
        return dict(await client.run(time.process_time, on_error="ignore"))
    return {}


def _warn_if_idle(before: dict[str, float], after: dict[str, float], seconds: float) -> None:
    """Workers that used less than one core between them did what one process could have done in that time."""
    if before and before.keys() == after.keys() and (cpu := sum(after.values()) - sum(before.values())) < seconds:
        log.warning(f"--workers saved no time, since they had only {cpu:.1f} s of CPU work in {seconds:.1f} s")


def _local_cluster(workers: int) -> LocalCluster:
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=4,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        preload=[worker.__name__],
        silence_logs=logging.CRITICAL,
        asynchronous=True,
    )


async def _live_workers(client: Client) -> set[str]:
    with anyio.move_on_after(CLUSTER_TIMEOUT), suppress(OSError):
        if client.status == "running":
            return set(await client.nthreads())
    return set()


async def _unregister_plugin(client: Client, job_id: str) -> None:
    with anyio.move_on_after(5, shield=True), suppress(OSError, ValueError):
        if client.status == "running":
            await client.unregister_worker_plugin(job_id)
