"""How closely `load` keeps to its schedule, while it scores and stores every reply."""

import json

from tests.bench.harness import Figure, agent, evalrunner, workload

RATE = 1_000
SECONDS = 20


def measure(folder):
    with agent(delay=0.05) as url:
        here = workload(folder / "load", url, 1_000)
        usage = evalrunner(here, "load", "--rate", RATE, "--duration", SECONDS, "--warm-up", 1, "--format", "json")
    [stage] = json.loads((here / "stdout").read_text())["stages"]
    what = "load at 1,000 requests a second"
    yield Figure(f"{what}: correct answers a second", stage["correctPerSecond"], at_least=0.99 * RATE)
    yield Figure(f"{what}: p50 lag behind schedule", stage["lagMs"]["p50"], "ms")
    yield Figure(f"{what}: p99 lag behind schedule", stage["lagMs"]["p99"], "ms", at_most=10)
    yield Figure(f"{what}: share of one core", 100 * usage.cpu / usage.wall, "%")
