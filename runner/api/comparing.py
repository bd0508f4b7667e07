"""The row check on its own, for people's own tests and checks."""

from collections.abc import Iterable, Mapping
from typing import Any

from runner.core.outcome import Mismatch
from runner.core.suite import Case
from runner.scoring.rows.check import compare

_RULES = (
    *("order_matters", "order_by", "tolerance", "exact_columns"),
    *("match_columns", "column_aliases", "ignore_duplicates", "extra_columns"),
)


def compare_rows(
    expected: Iterable[Mapping[str, Any]], actual: Iterable[Mapping[str, Any]], **rules: Any
) -> list[Mismatch]:
    """Return how `actual` differs from `expected`, as a case's `expectedRows` would. An empty list is a match.

    `rules` are a case's fields for rows, such as `order_matters=False` or `tolerance={"absolute": 0.01}`.
    Raises `Fault` if the rows are too many to pair.
    """
    if unknown := [name for name in rules if name not in _RULES]:
        raise TypeError(f"compare_rows() has no rule {unknown[0]!r}; choose from {', '.join(_RULES)}")
    case = Case(name="rows", question="", **rules)
    return compare(case, [dict(row) for row in expected], [dict(row) for row in actual])
