"""Peak memory with replies of 28 MB, against a process that only holds one parsed."""

from tests.bench.harness import Figure, agent, evalrunner, timed, workload

PARSE = """
import json, sys, urllib.request
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
json.load(opener.open(sys.argv[1], b'{"question": "?"}'))
"""


def measure(folder):
    with agent() as url:
        small = evalrunner(workload(folder / "small", url, 1), "run").peak_mib
    with agent(trace_bytes=28_000_000) as url:
        parsed = timed(folder, "-c", PARSE, url).peak_mib
        one, eight = (evalrunner(workload(folder / str(n), url, n), "run").peak_mib for n in (1, 8))
    yield Figure("a reply of 28 MB: peak of Python's own json.load", parsed, "MiB")
    yield Figure("peak of a run", one, "MiB")
    yield Figure("what the reply adds to a run, against json.load", (one - small) / parsed, "times", at_most=1.5)
    yield Figure("eight such replies at once", eight, "MiB", at_most=640)
