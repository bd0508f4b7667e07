"""A sweep of agents that answer with SQL, against the bare loop plus the same queries run directly."""

import json
import random
import sqlite3
import time
from contextlib import closing

from tests.bench.harness import Figure, agent, bare_loop, evalrunner
from tests.support.project import write_config

CASES, TARGETS, ORDERS_A_QUERY = 20_000, 5, 500


def query(case, total="SUM", name="revenue"):
    """No two cases share a query, and each target adds a comment, so that no cache can stand in for the work."""
    return (
        f"SELECT region, {total}(amount) AS {name} FROM orders "
        f"WHERE id BETWEEN {case} AND {case + ORDERS_A_QUERY - 1} GROUP BY region"
    )


def answer(case):
    """A tenth are wrong, and half name their column otherwise than the reference."""
    return query(case, "SUM" if case % 10 else "AVG", "total" if case % 2 else "revenue")


def write_sweep(folder, url, cases=CASES):
    draw = random.Random(0)
    orders = ((n, draw.choice("NESW"), draw.randrange(10**6) / 100) for n in range(cases + ORDERS_A_QUERY))
    with closing(sqlite3.connect(folder / "shop.db")) as db, db:
        db.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, region TEXT, amount REAL)")
        db.executemany("INSERT INTO orders VALUES (?, ?, ?)", orders)
    target = {"type": "http", "url": url, "runSql": True, "limits": "all"}
    targets = {f"t{n}": target | {"body": {"question": f"{{{{question}}}} -- t{n}"}} for n in range(TARGETS)}
    write_config(
        folder, targets, limits={"all": {"concurrency": 64}}, warehouses={"shop": {"url": "sqlite:///shop.db"}}
    )
    (folder / "suites").mkdir()
    with (folder / "suites" / "sweep.yaml").open("w") as suite:
        suite.write("name: sweep\ncases:\n")
        for n in range(cases):  # the agent repeats the question, so the question is its SQL
            suite.write(f"  - name: case-{n}\n    question: {answer(n)}\n    referenceSql: {query(n)}\n")


def run_directly(folder):
    started = time.process_time()
    with closing(sqlite3.connect(folder / "shop.db")) as db:
        for n in range(CASES):
            for sql in (query(n), *(f"{answer(n)} -- t{target}" for target in range(TARGETS))):
                db.execute(sql).fetchall()
    return time.process_time() - started


def measure(folder):
    with agent() as url:
        write_sweep(folder, url)
        ours = evalrunner(folder, "run", "--no-fail-on-regression", "--out", "out")
        floor = bare_loop(folder, url, CASES * TARGETS, 64)
        queries = run_directly(folder)
        two = evalrunner(folder, "run", "--no-fail-on-regression", "--workers", 2)
    totals = json.loads((folder / "out" / "report.json").read_text())["totals"]
    assert (totals["passed"], totals["failed"]) == (CASES * TARGETS * 0.9, CASES * TARGETS * 0.1)
    yield Figure("20,000 cases x 5 targets with runSql, a tenth failing: time", ours.wall, "s")
    yield Figure("CPU", ours.cpu, "s")
    yield Figure("CPU of the bare loop", floor.cpu, "s")
    yield Figure("CPU of the same queries, run directly", queries, "s")
    yield Figure("CPU against those two together", ours.cpu / (floor.cpu + queries), "times", at_most=5)
    yield Figure("time with two workers, against one process", two.wall / ours.wall, "times")
