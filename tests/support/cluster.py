"""A real dask scheduler and worker processes, bound to 127.0.0.1."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from distributed import Client

from tests.support.project import until

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@dataclass
class Cluster:
    folder: Path
    stack: ExitStack
    address: str = ""
    workers: list[subprocess.Popen] = field(default_factory=list)

    def start(self, *arguments, **variables):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        env = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | variables
        process = self.stack.enter_context(
            subprocess.Popen(command, cwd=self.folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        )
        self.stack.callback(process.kill)
        return process

    def add_workers(self, count, **variables):
        self.workers += [self.start("worker", self.address, "--no-nanny", **variables) for _ in range(count)]
        with Client(self.address) as client:
            client.wait_for_workers(sum(worker.poll() is None for worker in self.workers), timeout=120)


@contextmanager
def cluster(folder, workers=2, **variables):
    """`variables` are set for the workers alone."""
    with ExitStack() as stack:
        running, note = Cluster(folder, stack), folder / "scheduler.json"
        running.scheduler = running.start("scheduler", "--port", "0", "--scheduler-file", note)
        until(lambda: note.exists() and note.read_text().rstrip().endswith("}"), timeout=120)
        running.address = json.loads(note.read_text())["address"]
        running.add_workers(workers, **variables)
        yield running
