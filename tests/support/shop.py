"""A small seeded warehouse on any database, and a way to explain one query against another in this process."""

import random
from datetime import date, timedelta
from pathlib import Path

from sqlalchemy import NullPool, create_engine

from runner.core.config import WarehouseConfig
from runner.core.outcome import Outcome, Result
from runner.core.reply import Reply
from runner.core.suite import Case
from runner.diagnosis.explainer import Explainer
from runner.diagnosis.queries import QueryCache, QueryLimits
from runner.scoring.alternatives import trace_of
from runner.scoring.scorer import Scorer
from runner.warehouse import Warehouses

TABLES = {
    "customers": "id INTEGER, name TEXT, region TEXT, segment TEXT",
    "orders": "id INTEGER, customer_id INTEGER, status TEXT, channel TEXT, amount DOUBLE PRECISION,"
    " discount DOUBLE PRECISION, ordered_on DATE, shipped_on DATE",
    "order_items": "id INTEGER, order_id INTEGER, product_id INTEGER, quantity INTEGER, price DOUBLE PRECISION",
    "products": "id INTEGER, name TEXT, category TEXT",
    "refunds": "id INTEGER, order_id INTEGER, amount DOUBLE PRECISION",
}


def build_shop(url):
    rng = random.Random(5)

    def order(n):
        day = date(2024, 1, 1) + timedelta(rng.randrange(600))
        status, channel = rng.choice(["paid", "paid", "open", "cancelled"]), rng.choice(["web", "store", "phone"])
        money = rng.randrange(40, 4000) / 4, rng.randrange(40) / 4
        return n, rng.randint(1, 26), status, channel, *money, str(day), str(day + timedelta(rng.randrange(40)))

    rows = {
        "customers": [(n, f"c{n}", rng.choice(["EU", "US", "APAC"]), rng.choice(["smb", "big"])) for n in range(1, 31)],
        "orders": [order(n) for n in range(1, 201)],
        "order_items": [
            (n, rng.randint(1, 200), rng.randint(1, 12), rng.randint(1, 5), rng.randrange(4, 400) / 4)
            for n in range(500)
        ],
        "products": [(n, f"p{n}", ["toys", "books", "tools"][n % 3]) for n in range(1, 13)],
        "refunds": [(n, rng.randint(1, 200), rng.randrange(4, 100) / 4) for n in range(50)],
    }
    with create_engine(url, poolclass=NullPool).begin() as connection:
        for table, columns in TABLES.items():
            connection.exec_driver_sql(f"CREATE TABLE {table} ({columns})")
            connection.exec_driver_sql(f"INSERT INTO {table} VALUES {', '.join(map(repr, rows[table]))}")
    return url


def open_shop(url):
    return Warehouses({"shop": WarehouseConfig(url=url)}, Path())


async def failure(warehouses, reference, sql, **fields):
    """The case and the result of a reply with this SQL, or None if it passes."""
    case = Case.model_validate({"name": "c", "question": "q", "referenceSql": reference, **fields})
    scorer = Scorer(warehouses, Path())
    expected = await scorer.reference(case, None, None) if reference else None
    reply, verdict = await scorer.run_and_score(case, Reply(sql=sql), 0, expected)
    assert verdict.status in ("PASS", "FAIL"), verdict
    outcome = Outcome(case_id=0, suite="s", case="c", target="t", status=verdict.status, mismatches=verdict.mismatches)
    return (case, Result(outcome, trace_of(reply, verdict, expected))) if verdict.status == "FAIL" else None


async def explained(warehouses, reference, sql, **fields):
    """A repair that is called proven is scored again here, as a new reply would be."""
    if not (failed := await failure(warehouses, reference, sql, **fields)):
        return None
    explanation = await Explainer(warehouses, QueryCache(QueryLimits())).explain(*failed)
    assert not explanation.proven or not await failure(warehouses, reference, explanation.repaired_sql, **fields)
    return explanation
