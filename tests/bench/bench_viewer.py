"""A run of about a thousand results a second, alone and while someone reloads its pages."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench.harness import Figure, agent, evalrunner, workload
from tests.support.serving import serving


def measure(folder):
    with agent(delay=0.05) as url:
        here = workload(folder / "run", url, 12_000)
        alone = evalrunner(here, "run")
        with serving(here, fresh=True) as site, ThreadPoolExecutor() as pool:
            watched, views = pool.submit(evalrunner, here, "run"), 0
            while not watched.done():
                for page in ("/", "/runs", "/runs/latest"):
                    site.get(page, follow_redirects=True).raise_for_status()
                    views += 1
                    time.sleep(0.1)
    yield Figure("pages viewed during a run of 12,000 cases", views)
    yield Figure("its time against the same run alone", watched.result().wall / alone.wall, "times", at_most=1.1)
