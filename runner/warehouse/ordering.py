"""What a query says about the order of its rows. A stored case names no database, so this needs no dialect."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError

from runner.warehouse.clock import replace_parameter
from runner.warehouse.statement import Statement, sqlglot_dialect
from runner.warehouse.table import SqlError

_DIALECTS = ("", "duckdb", "postgres", "sqlite", "mysql", "snowflake", "bigquery", "tsql")
_SORT_KEY = "evalrunner_sort_"
_AS_OF = "evalrunner_as_of"  # passes through sqlglot as a name, where a parameter would be respelled


@dataclass(frozen=True, slots=True)
class Ordering:
    ordered: bool
    keys: tuple[int | str, ...] = ()  # result columns, by position or name; none unless all of the sort keys are there

    def columns(self, headings: Sequence[str]) -> tuple[str, ...]:
        """The headings that the rows are sorted by, or none if any sort key is not among them."""
        known: dict[int | str, str] = {**dict(enumerate(headings)), **{name.lower(): name for name in headings}}
        return tuple(known[key] for key in self.keys) if set(self.keys) <= known.keys() else ()


@dataclass(frozen=True, slots=True)
class Widened:
    """A query for the same rows with their sort keys, and with the rows on either side of its LIMIT."""

    sql: str
    ordering: Ordering
    offset: int  # where the first query's own rows start


@lru_cache(maxsize=1024)
def ordering(sql: str) -> Ordering:
    query = next(filter(None, (_parse(sql, dialect) for dialect in _DIALECTS)), None)
    if query is None:
        return Ordering(_has_outer_order_by(sql))
    keys = [_result_column(query, key) for key in _sort_keys(query)]
    known = tuple(key for key in keys if key is not None)
    return Ordering(bool(keys), known if len(known) == len(keys) else ())


def widen(sql: str, dialect: str, limit: int) -> Widened | None:
    """None where that would show nothing new, or cannot be done without changing what the query means."""
    query = _parse(sql, dialect)
    if query is None:
        return None
    keys = [_result_column(query, key) for key in _sort_keys(query)]
    offset = query.args["offset"].expression if query.args.get("offset") else exp.Literal.number(0)
    if not offset.is_int or not (None in keys or query.args.get("limit") or query.args.get("offset")):
        return None
    if None in keys and (not isinstance(query, exp.Select) or query.args.get("distinct")):
        return None
    names = tuple(f"{_SORT_KEY}{place}" if key is None else key for place, key in enumerate(keys))
    for key, name, expression in zip(keys, names, _sort_keys(query), strict=True):
        if key is None:
            query.append("expressions", exp.alias_(expression.copy(), str(name)))
    query.set("offset", None)
    widened = query.limit(int(offset.name) + limit)
    text = widened.sql(sqlglot_dialect(dialect)).replace(_AS_OF, ":as_of")
    return Widened(text, Ordering(bool(keys), names), int(offset.name))


def _parse(sql: str, dialect: str) -> exp.Query | None:
    try:
        text = replace_parameter(Statement.read(sql, dialect), _AS_OF)
        tree = sqlglot.parse_one(text, sqlglot_dialect(dialect))
    except (SqlglotError, SqlError, RecursionError):
        return None
    while isinstance(tree, exp.Subquery) and not tree.args.get("order"):
        tree = tree.this
    return tree if isinstance(tree, exp.Query) else None


def _sort_keys(query: exp.Query) -> list[exp.Expression]:
    order = query.args.get("order")
    return [item.this for item in order.expressions] if order else []


def _result_column(query: exp.Query, key: exp.Expression) -> int | str | None:
    """A sort key's position in the result, or its name if the query selects `*`. None if it is not selected."""
    if key.is_int:
        return int(key.name) - 1
    selects = query.selects
    bare = isinstance(key, exp.Column) and not key.table
    if any(select.is_star for select in selects):
        return key.name.lower() if bare else None
    named = [place for place, select in enumerate(selects) if bare and select.output_name.lower() == key.name.lower()]
    same = [place for place, select in enumerate(selects) if select.unalias() == key]
    return next(iter(named + same), None)


def _has_outer_order_by(sql: str) -> bool:
    try:
        tokens = Statement.read(sql, "").tokens
    except SqlError:
        return True  # the stricter reading
    depth = 0
    for token in tokens:
        depth += (token.token_type is TokenType.L_PAREN) - (token.token_type is TokenType.R_PAREN)
        if depth == 0 and token.token_type is TokenType.ORDER_BY:
            return True
    return False
