"""Peak memory, reports included, as the number of cases grows."""

from itertools import pairwise

from tests.bench.harness import Figure, agent, evalrunner, workload


def measure(folder):
    peaks = {}
    with agent() as url:
        for cases in (3_000, 30_000, 300_000):
            peaks[cases] = evalrunner(workload(folder / str(cases), url, cases), "run").peak_mib
            yield Figure(f"{cases:,} cases: peak memory", peaks[cases], "MiB")
    for few, many in pairwise(peaks):
        yield Figure(f"{many:,} cases against {few:,}", peaks[many] / peaks[few], "times", at_most=1.5)
