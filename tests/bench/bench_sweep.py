"""One sweep, three ways: in one process, as three merged shards, and on a cluster that loses a worker."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.bench.harness import Figure, agent, evalrunner
from tests.support.cluster import cluster
from tests.support.project import stored_count, until, verdicts, write_config

CASES, TARGETS = 20_000, 5
RUN = ("run", "--no-fail-on-regression")


def write_sweep(folder, url):
    """Each target signs its answers, and every seventh case wants one target's signature, so that verdicts differ."""
    targets = {
        f"t{n}": {"type": "http", "url": url, "body": {"question": f"{{{{question}}}} t{n}"}, "limits": "all"}
        for n in range(TARGETS)
    }
    write_config(folder, targets, limits={"all": {"concurrency": 500}})
    (folder / "suites").mkdir()
    with (folder / "suites" / "sweep.yaml").open("w") as suite:
        suite.write("name: sweep\ncases:\n")
        for n in range(CASES):
            expected = f"item {n} t{'' if n % 7 else n % TARGETS}"
            suite.write(f"  - {{name: case-{n}, question: item {n}, expectedAnswerContains: [{expected}]}}\n")


def lose_a_worker(running, db):
    until(db.with_name(f"{db.name}-wal").exists, timeout=120)
    with closing(sqlite3.connect(db)) as store:
        until(lambda: store.execute("SELECT 1 FROM sqlite_master WHERE name = 'results'").fetchone())
        until(lambda: stored_count(store) > CASES * TARGETS / 3, timeout=600)
    running.workers[0].kill()


def measure(folder):
    with agent() as url:
        write_sweep(folder, url)
        alone = evalrunner(folder, *RUN, "--db", "alone.db", "--out", "alone")
        for index in (1, 2, 3):
            evalrunner(folder, *RUN, "--shard", f"{index}/3", "--db", f"{index}.db")
        evalrunner(folder, "merge", "1.db", "2.db", "3.db", "--db", "merged.db", "--out", "merged")
        with cluster(folder) as running, ThreadPoolExecutor() as pool:
            loss = pool.submit(lose_a_worker, running, folder / "cluster.db")
            spread = evalrunner(folder, *RUN, "--cluster", running.address, "--db", "cluster.db", "--out", "cluster")
            loss.result()
            assert "worker lost" in (folder / "stderr").read_text()
    expected, *others = (
        verdicts(json.loads((folder / way / "report.json").read_text())) for way in ("alone", "merged", "cluster")
    )
    yield Figure("20,000 cases x 5 targets in one process: verdicts", len(expected), at_least=CASES * TARGETS)
    yield Figure("of which FAIL", sum(verdict[-1] == "FAIL" for verdict in expected))
    yield Figure("time", alone.wall, "s")
    for way, got in zip(("three merged shards", "a cluster that loses a worker"), others, strict=True):
        differing = sum(one != other for one, other in zip(expected, got, strict=True))
        yield Figure(f"{way}: verdicts that differ", differing, at_most=0)
    yield Figure("the cluster's time against one process", spread.wall / alone.wall, "times", at_most=5)
    yield Figure("the cluster's coordinator: CPU for each result", spread.cpu / len(expected) * 1000, "ms")
