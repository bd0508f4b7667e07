"""Plants one mistake in a generated query, and expects that cause back.

The reference and the agent's query each get their own aliases and their own shape: flat, a CTE or a subquery.
"""

import random
from collections import Counter
from dataclasses import dataclass, replace

import pytest

from tests.support.shop import explained

DIMENSIONS = ["{o}.channel", "{c}.region", "{c}.segment", "{o}.customer_id"]
MEASURES = ["SUM({o}.amount)", "AVG({o}.amount)", "MAX({o}.amount)", "SUM({o}.amount - {o}.discount)"]
MEASURES += ["SUM(CASE WHEN {o}.discount > 3 THEN {o}.amount ELSE 0 END)"]
FILTERS = [
    ("{o}.status = 'paid'", "{o}.status = 'open'"),
    ("{o}.amount > 200", "{o}.amount < 200"),
    ("{o}.ordered_on >= '2024-06-01' AND {o}.ordered_on < '2025-06-01'", "{o}.ordered_on >= '2024-01-01'"),
    ("{c}.id NOT IN (SELECT id FROM products WHERE id < 4)", "{c}.id NOT IN (SELECT id FROM products WHERE id < 9)"),
]


@dataclass(frozen=True)
class Query:
    dimension: str
    measure: str
    filters: tuple[str, ...]
    extra_join: str = ""
    join_key: str = "customer_id"
    buyers: str = "COUNT(DISTINCT {o}.customer_id)"
    extra_key: str = ""
    direction: str = "DESC"
    limit: int = 2

    def sql(self, rng):
        o, c = rng.choice([("o", "c"), ("orders", "customers"), ("t1", "t2"), ("c", "o")])
        label, figure = rng.choice([("label", "figure"), ("k", "v")])
        key = rng.choice([self.dimension, "1"])
        filters = rng.sample(self.filters, len(self.filters))
        inner = (
            f"SELECT {self.dimension} AS {label}, {self.measure} AS {figure}, {self.buyers} AS buyers"
            f" FROM orders {{o}} JOIN customers {{c}} ON {{c}}.id = {{o}}.{self.join_key}{self.extra_join}"
            f"{' WHERE ' * bool(filters)}{' AND '.join(filters)} GROUP BY {key}{self.extra_key}"
        ).format(o=o, c=c)
        outer = f"SELECT {label}, {figure}, buyers FROM"
        body = rng.choice([inner, f"WITH totals AS ({inner}) {outer} totals", f"{outer} ({inner}) AS s"])
        return f"{body} ORDER BY {figure} {self.direction} LIMIT {self.limit}"


def mistakes(query, rng):
    """Each cause, with a wrong query and a word that the summary must have."""
    first, *others = query.filters
    measure = rng.choice([each for each in MEASURES if each != query.measure])
    dimension = rng.choice([each for each in DIMENSIONS if each != query.dimension])
    return [
        ("columns", replace(query, measure=measure), ""),
        ("distinct", replace(query, buyers="COUNT({o}.customer_id)"), "distinct customer_id"),
        ("joins", replace(query, extra_join=" JOIN order_items i ON i.order_id = {o}.id"), "order_items repeats"),
        ("joins", replace(query, join_key="id"), "orders.customer_id"),
        ("filter", replace(query, filters=tuple(others)), "acks the filter"),
        ("filter", replace(query, filters=(dict(FILTERS)[first], *others)), "ilter"),
        ("filter", replace(query, filters=(*query.filters, "{o}.discount > 5")), "discount > 5"),
        ("grouping", replace(query, dimension=dimension), dimension[4:]),
        ("grouping", replace(query, extra_key=", {o}.shipped_on"), "shipped_on"),
        ("order", replace(query, direction="ASC"), "ascending"),
        ("limit", replace(query, limit=1), "first row"),
    ]


@pytest.mark.anyio
async def test_a_planted_mistake_is_found(shop, shop_url):
    rng, found, wrong = random.Random(shop_url.partition(":")[0]), Counter(), []
    for number in range(33):
        filters = tuple(right for right, _ in rng.sample(FILTERS, rng.randint(1, 2)))
        query = Query(rng.choice(DIMENSIONS), rng.choice(MEASURES), filters)
        planted = mistakes(query, rng)
        cause, mistaken, word = planted[number % len(planted)]
        reference, sql = query.sql(rng), mistaken.sql(rng)
        if explanation := await explained(shop, reference, sql):  # a mistake can leave the rows as they were
            found[cause] += 1
            if not (explanation.proven and explanation.causes == (cause,) and word in explanation.summary):
                wrong.append(f"{cause}\n{reference}\n{sql}\n{explanation.causes} {explanation.summary}")
    assert not wrong, "\n\n".join(wrong)
    assert len(found) == 7 and found.total() >= 26
