"""Each page of the dashboard with a million results over 365 runs, against the same page with a thousand.

Both stores have ten suites on two targets, and enough runs to fill a card, a list and a history.
"""

import random
import time
from contextlib import closing
from statistics import median

from runner.core.suite import Suite
from runner.store.database import connect
from tests.bench.harness import Figure
from tests.support.dashboard import ended, judged_case, judged_result
from tests.support.serving import serving
from tests.support.verdicts import attempts

SUITES = [*(Suite(name=f"suite-{n}") for n in range(9)), Suite(name="gaps", kind="quality-gap")]
TARGETS = ("a", "b")
VIEWS = 15
# These read every case of a run, or draw runs that the small store lacks, so they have no target for their ratio.
GROWING = ("a comparison, first view", "a search that finds nothing", "a suite, all its runs")


def measure(folder, runs=365, cases=137):
    few_pages = _pages(_fill(folder / "few", 50, 1), 1)
    many_pages = _pages(_fill(folder / "many", runs, cases), cases)
    with serving(folder / "few", fresh=True) as small, serving(folder / "many", fresh=True) as large:
        for name in many_pages:
            # By turns, so that noise falls on both alike. The first view loads templates and libraries.
            views = [(_ms(small, few_pages[name], n), _ms(large, many_pages[name], n)) for n in range(VIEWS + 1)]
            few, many = map(median, zip(*views[1:], strict=True))
            yield Figure(f"{name}, {runs * cases * 20:,} results", many, "ms", at_most=300)
            yield Figure(f"{name}: against 1,000 results", many / few, "times", at_most=None if name in GROWING else 2)


def _pages(ids, cases):
    last, before = ids[-1], ids[-2]
    return {
        "the cards": ["/"],
        "a suite": ["/suite?name=suite-0"],
        "a suite, all its runs": ["/suite?name=suite-0&runs=365"],
        "quality gaps": ["/gaps"],
        "the list of runs": ["/runs"],
        "a run": [f"/runs/{last}"],
        "a run, its last cases": [f"/runs/{last}?status=ALL&after={cases * 10 - 10}:a:1"],
        "a search that finds nothing": [f"/runs/{last}?q=nothing"],
        "a case": [f"/runs/{last}/cases/0"],
        "two traces": [f"/compare/case?base={before}:a&candidate={last}:a&suite=suite-0&case=last-quarter"],
        "a comparison, seen before": [f"/compare?base={before}&candidate={last}"],
        "a comparison, first view": [f"/compare?base={base}&candidate={last}" for base in ids[: VIEWS + 1]],
    }


def _ms(site, paths, view):
    started = time.perf_counter()
    site.get(paths[view % len(paths)]).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def _fill(folder, runs, cases):
    chance = random.Random(0)

    def results(target):
        yield judged_result(False, suite="suite-0", target=target, cost=0.01)
        for n in range(1, cases * len(SUITES)):
            fields = {"suite": SUITES[n // cases].name, "failure_class": f"class-{n % 8}", "target": target}
            yield from attempts("F" if chance.random() < 0.1 else "P", n, cost=0.01, **fields)

    with closing(connect(folder / "results" / "evals.db", create=True)) as db:
        every = ([each for target in TARGETS for each in results(target)] for _ in range(runs))
        return [ended(db, each, cases={0: judged_case()}, suites=SUITES).id for each in every]
