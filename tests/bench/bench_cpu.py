"""CPU for a whole run, from reading the suite to writing the reports, against the floor."""

from statistics import median

from tests.bench.harness import Figure, agent, bare_loop, evalrunner, workload

CASES = 30_000


def measure(folder):
    with agent() as url:
        pairs = [
            (bare_loop(folder, url, CASES, 64), evalrunner(workload(folder / str(n), url, CASES), "run"))
            for n in range(3)
        ]
        one = [evalrunner(workload(folder / f"one-{n}", url, 1), "run") for n in range(5)]
    floor, ours = (median(usage.cpu for usage in side) for side in zip(*pairs, strict=True))
    yield Figure("30,000 cases: CPU of a bare aiohttp loop", floor, "s")
    yield Figure("30,000 cases: CPU of a whole run", ours, "s")
    yield Figure("30,000 cases: CPU against the bare loop", ours / floor, "times", at_most=5)
    yield Figure("one case, start to exit", median(usage.wall for usage in one), "s")
