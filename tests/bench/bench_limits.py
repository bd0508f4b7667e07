"""How much of a limit on requests is used, and at the price of how many refusals, as the server counts them."""

import json

import httpx

from tests.bench.harness import Figure, agent, evalrunner, workload

LIMIT = 50  # requests a second
CASES = 1_000
SETTLING = 5  # seconds at the start of a run, in which an undeclared limit is being found


def measure(folder):
    for kind, name in (("window", "fixed window"), ("bucket", "token bucket")):
        yield from undeclared(folder / kind, kind, f"undeclared {name} of {LIMIT} a second")
    yield from declared(folder / "shared", f"declared {LIMIT} a second, shared by two targets")


def undeclared(folder, kind, what):
    with agent(delay=0.05) as base:
        url = f"{base}?{kind}={LIMIT}"
        usage, passed = run(workload(folder, url, CASES, 200))
        accepted, refused = seen(url)
    yield Figure(f"{what}: 1,000 cases", usage.wall, "s")
    yield Figure(f"{what}: cases lost", CASES - passed, at_most=0)
    yield Figure(
        f"{what}: used once running", used([at for at in accepted if at > accepted[0] + SETTLING]), "%", at_least=90
    )
    yield Figure(f"{what}: refusals", refused, at_most=99)


def declared(folder, what):
    with agent(delay=0.05) as base:
        url = f"{base}?window={LIMIT}"
        workload(folder, url, CASES // 2)
        targets = {name: {"type": "http", "url": url, "limits": "account"} for name in ("one", "other")}
        limits = {"account": {"concurrency": 200, "requestsPerMinute": 60 * LIMIT}}
        (folder / "evals.yaml").write_text(json.dumps({"limits": limits, "targets": targets}))
        _, passed = run(folder)
        accepted, refused = seen(url)
    yield Figure(f"{what}: cases lost", CASES - passed, at_most=0)
    yield Figure(f"{what}: used", used(accepted), "%", at_least=93)
    yield Figure(f"{what}: refusals", refused, at_most=0)


def run(folder):
    usage = evalrunner(folder, "run", "--no-fail-on-regression", "--format", "json")
    return usage, json.loads((folder / "stdout").read_text())["totals"]["passed"]


def seen(url):
    counts = httpx.get(url, trust_env=False).json()
    return counts["accepted"], counts["refused"]


def used(moments):
    return 100 * (len(moments) - 1) / (moments[-1] - moments[0]) / LIMIT
