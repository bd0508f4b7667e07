"""`--sample` where every case has a failure class of its own."""

import time

from runner.core.run import CaseRecord
from runner.engine.selection import Selection
from tests.bench.harness import Figure


def measure(folder):
    few, many = (min(_seconds(cases) for _ in range(3)) for cases in (2_000, 20_000))
    yield Figure("half of 20,000 failure classes", many, "s")
    yield Figure("the same, against a tenth as many", many / few, "times", at_most=25)  # quadratic is 100


def _seconds(cases):
    selection = Selection([CaseRecord(n, "s", f"case-{n}", f"class-{n}", (), 0, b"") for n in range(cases)])
    started = time.process_time()
    selection.sample(cases // 2, seed=0)
    return time.process_time() - started
