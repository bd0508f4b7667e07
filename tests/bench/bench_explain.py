"""Explaining every failure of two published systems on Spider."""

import json

from tests.bench.harness import Figure, evalrunner
from tests.conftest import SHARED
from tests.support.spider import write_spider_project


def measure(folder):
    if not SHARED.is_dir():
        return
    write_spider_project(folder, SHARED)
    evalrunner(folder, "run", "spider.yaml", "--no-fail-on-regression")
    usage = evalrunner(folder, "explain", "latest", "--format", "json")
    failures = json.loads((folder / "stdout").read_text())["failures"]
    proven = sum(each["proven"] and len(each["causes"]) <= 2 for each in failures)
    yield Figure(
        f"{len(failures)} failures: proven with one or two causes", 100 * proven / len(failures), "%", at_least=85
    )
    yield Figure(f"{len(failures)} failures: CPU time", usage.cpu, "s", at_most=30)
    yield Figure(f"{len(failures)} failures: wall time", usage.wall, "s")
