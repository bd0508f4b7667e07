"""How closely `load` keeps to its schedule, while it scores and stores every reply."""

import json
from statistics import median

from tests.bench.harness import Figure, agent, evalrunner, workload

RATE = 1_000
SECONDS = 20


def measure(folder):
    with agent(delay=0.05) as url:
        stages = [_stage(workload(folder / str(n), url, 1_000)) for n in range(3)]
    what, lags = "load at 1,000 requests a second", [stage["lagMs"]["p99"] for stage in stages]
    correct = min(stage["correctPerSecond"] for stage in stages)
    yield Figure(f"{what}: correct answers a second", correct, at_least=0.99 * RATE)
    yield Figure(f"{what}: p99 lag, median of three", median(lags), "ms", at_most=10)
    yield Figure(f"{what}: p99 lag, worst of three", max(lags), "ms")


def _stage(folder):
    evalrunner(folder, "load", "--rate", RATE, "--duration", SECONDS, "--warm-up", 1, "--format", "json")
    [stage] = json.loads((folder / "stdout").read_text())["stages"]
    return stage
