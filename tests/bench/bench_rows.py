"""Comparing large results whose order is free, where every number is a little off."""

import random
import time

from tests.bench.harness import Figure
from tests.support.scoring import score

ROWS = 10_000
SHAPES = {
    "each with a label": lambda number, rng: {"product": f"p{number}", "revenue": rng.uniform(1, 1000)},
    "numbers only": lambda number, rng: {"cost": rng.uniform(1, 1000), "revenue": rng.uniform(1, 1000)},
}


def measure(folder):
    rng = random.Random(1)
    for name, row in SHAPES.items():
        expected = [row(number, rng) for number in range(ROWS)]
        actual = [each | {"revenue": each["revenue"] * 1.0005} for each in rng.sample(expected, ROWS)]
        fields = {"expectedRows": expected, "orderMatters": False, "tolerance": {"relative": 0.001}}
        started = time.perf_counter()
        assert score(fields, rows=actual).status == "PASS"
        yield Figure(f"{ROWS:,} unordered rows, {name}", time.perf_counter() - started, "s", at_most=1)
