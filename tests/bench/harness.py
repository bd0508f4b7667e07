"""What the benchmarks share: figures, a timer for whole processes, a fast agent and a workload."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def held(self):
        return (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )

    def __str__(self):
        line = f"{self.what:<66}{self.value:>10,.2f} {self.unit:<6}"
        if self.at_most is None and self.at_least is None:
            return line.rstrip()
        target = f"at most {self.at_most:g}" if self.at_least is None else f"at least {self.at_least:g}"
        return f"{line}{target}: {'met' if self.held else 'MISSED'}"


class Usage(NamedTuple):
    wall: float
    cpu: float
    peak_mib: float


def timed(folder, *arguments):
    """Run Python with these arguments, from start to exit. Its standard output goes to the file `stdout`."""
    with (folder / "stdout").open("wb") as stdout, (folder / "stderr").open("wb") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], cwd=folder, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, (folder / "stderr").read_text()
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Usage(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak)


def evalrunner(folder, *arguments):
    return timed(folder, "-m", "runner", *arguments)


def bare_loop(folder, url, cases, concurrency):
    return timed(folder, HERE / "bare.py", url, cases, concurrency)


@contextmanager
def agent(delay=0.0, trace_bytes=0):
    """The URL of an agent in its own process, which answers each question by repeating it."""
    command = [sys.executable, HERE / "agent.py", str(delay), str(trace_bytes)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/ask"
        finally:
            process.kill()


def workload(folder, url, cases, concurrency=64, *, passing=True):
    """Write evals.yaml, with the target `agent`, and a suite, into a new folder."""
    (folder / "suites").mkdir(parents=True)
    target = {"type": "http", "url": url, "limits": {"concurrency": concurrency}}
    (folder / "evals.yaml").write_text(json.dumps({"targets": {"agent": target}}))
    with (folder / "suites" / "bench.yaml").open("w") as suite:
        suite.write("name: bench\ncases:\n")
        for n in range(cases):
            expected = f"item {n}" if passing else "something else"
            suite.write(f"  - name: case-{n}\n    question: Say item {n}\n    expectedAnswerContains: [{expected}]\n")
    return folder
