"""Slow replies with many in flight."""

from tests.bench.harness import Figure, agent, bare_loop, evalrunner, workload


def measure(folder):
    with agent(delay=1) as url:
        ours = evalrunner(workload(folder / "500", url, 5_000, 500), "run")
    yield Figure("5,000 cases of 1 s, 500 in flight: against the ideal 10 s", ours.wall / 10, "times", at_most=1.25)
    with agent(delay=4) as url:
        floor = bare_loop(folder, url, 15_000, 5_000)
        ours = evalrunner(workload(folder / "5000", url, 15_000, 5_000), "run")
    yield Figure("15,000 cases of 4 s, 5,000 in flight", ours.wall, "s")
    yield Figure("the same, against the bare loop", ours.wall / floor.wall, "times", at_most=1.3)
