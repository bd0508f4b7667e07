"""How a run scales over local workers when a check of the user's is what costs."""

from tests.bench.harness import Figure, agent, evalrunner, workload

CASES = 2_000
CHECK = "def heavy(case, reply):\n    return sum(n * n for n in range(400_000)) > 0\n"


def measure(folder):
    with agent() as url:
        here = workload(folder, url, CASES, concurrency=16)
        (here / "checks.py").write_text(CHECK)
        with (here / "suites" / "bench.yaml").open("a") as suite:
            suite.write("defaults: {check: 'checks:heavy'}\n")
        alone, two = evalrunner(here, "run"), evalrunner(here, "run", "--workers", 2)
    yield Figure("2,000 cases with a CPU-heavy check: one process", alone.wall, "s")
    yield Figure("two workers, their start included", two.wall, "s")
    yield Figure("speed-up", alone.wall / two.wall, "times")
