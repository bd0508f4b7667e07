"""Memory and disk with large traces. Every case fails, so that the bundle has them all to choose from."""

from tests.bench.harness import Figure, agent, evalrunner, workload

TRACE_BYTES = 100_000
COMMANDS = (("run", "--no-fail-on-regression"), ("report", "latest"), ("bundle", "latest"), ("export", "latest"))


def measure(folder):
    peaks = {}
    with agent(trace_bytes=TRACE_BYTES) as url:
        for cases in (2_000, 20_000):
            here = workload(folder / str(cases), url, cases, passing=False)
            peaks[cases] = [evalrunner(here, *command).peak_mib for command in COMMANDS]
    for (name, _), few, many in zip(COMMANDS, *peaks.values(), strict=True):
        yield Figure(f"{name}, 20,000 traces of 100 kB: peak memory", many, "MiB")
        yield Figure(f"{name}: against 2,000 traces", many / few, "times", at_most=1.5)
    stored = (here / "results" / "evals.db").stat().st_size
    yield Figure("the database against its traces", stored / (cases * TRACE_BYTES), "times", at_most=0.5)
