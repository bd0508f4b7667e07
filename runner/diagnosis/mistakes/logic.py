"""Whether a change to a condition can alter any row, given the query's other conditions and the table's CHECKs.

Comparisons with constants are tried on the values at and around those constants. Any other test may be true or false.
"""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from itertools import islice, product
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from runner.diagnosis.mistakes.shape import QueryShape
from runner.diagnosis.repair.nodes import Node, unwrapped
from runner.warehouse.statement import sqlglot_dialect

MOST_TRIES = 20_000  # combinations of values; a change that none of them shows is taken to alter nothing

Value = float | str
Row = dict[str, Any]  # a value for each subject, and a truth for each other test
Formula = Callable[[Row], bool | None]

_COMPARISONS: dict[type[Node], Callable[[Any, Any], bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
}
_DIRECTIONS: dict[type[Node], int] = {exp.GT: 1, exp.GTE: 1, exp.LT: -1, exp.LTE: -1}


def constant(node: Node) -> Value | None:
    """The number or the text that it is, even in a cast such as DATE '2025-01-01'."""
    while isinstance(node := unwrapped(node), exp.Cast):
        node = node.this
    if isinstance(node, exp.Boolean):
        return float(node.this)
    if node.is_number:
        return float(node.to_py())
    if node.is_string:
        return float(node.name) if re.fullmatch(r"-?\d+(\.\d+)?", node.name) else node.name
    return None


def tests_in(condition: Node) -> Iterator[Node]:
    """What AND, OR and NOT combine."""
    if isinstance(condition, exp.Connector | exp.Not | exp.Paren):
        for part in condition.iter_expressions():
            yield from tests_in(part)
    else:
        yield condition


def date_part(node: Node) -> str | None:
    """The part of a date that it takes, such as "month", however the dialect writes that."""
    while isinstance(node := unwrapped(node), exp.Cast):
        node = node.this
    if isinstance(node, exp.TimeToStr):
        return {"%Y": "year", "%m": "month"}.get(node.text("format"))
    if isinstance(node, exp.Extract):
        return node.text("this").lower()
    return node.key if isinstance(node, exp.Year | exp.Quarter | exp.Month) else None


def is_link(node: Node) -> bool:
    """Whether it equates columns of two tables."""
    sides = [unwrapped(each) for each in node.iter_expressions()] if isinstance(node, exp.EQ) else []
    return len({each.table.lower() for each in sides if isinstance(each, exp.Column)}) == 2


@dataclass(frozen=True, slots=True)
class _Test:
    node: Node
    subject: str
    columns: frozenset[str]
    holds: Callable[[Any], bool | None] | None  # None if it compares with more than constants
    constants: Sequence[Value]


class Logic:
    """The conditions that hold where a SELECT is."""

    def __init__(self, shape: QueryShape, select: Node) -> None:
        self._shape, self._select = shape, select
        self._same: dict[str, str] = {}
        self._around = shape.conditions_around(select)
        for condition, owner in self._around:
            if is_link(link := unwrapped(condition)):
                left, right = (self._subject(side, owner) for side in link.iter_expressions())
                self._same = {name: left if to == right else to for name, to in self._same.items()} | {right: left}
        self._values: dict[str, set[Any]] = {}
        self._tests: dict[tuple[int, int], _Test] = {}

    def can_differ(self, condition: Node, old: Node, new: Node | bool, given: Sequence[Node] = ()) -> bool:
        """`old` is a part of `condition`, and `given` is what else is known to hold. False where it cannot be told."""
        changed = [self._test(each, self._select) for each in tests_in(old)]
        columns = frozenset[str]().union(*(each.columns for each in changed))
        known = [each for each in self._around if each[0] is not condition] + [(each, self._select) for each in given]
        known = [each for each in known if any(test.columns & columns for test in self._tests_in(*each))]
        others = [test for each in known for test in self._tests_in(*each)]
        if not columns or any(_may_overlap(one, other) for one in changed for other in others):
            return False
        self._values = {}
        before = self._formula(condition, self._select)
        after = self._formula(condition, self._select, old, new)
        required = [self._formula(*each) for each in known]
        checks = [self._formula(each, self._select) for test in changed for each in self._checks(test)]
        for values in islice(product(*self._values.values()), MOST_TRIES):
            row = dict(zip(self._values, values, strict=True))
            differs = bool(before(row)) != bool(after(row))
            if differs and all(each(row) for each in required) and all(each(row) is not False for each in checks):
                return True
        return False

    def _subject(self, node: Node, select: Node) -> str:
        name = self._shape.identity(node, select)
        return self._same.get(name, name)

    def _tests_in(self, condition: Node, select: Node) -> list[_Test]:
        return [self._test(each, select) for each in tests_in(condition)]

    def _test(self, node: Node, select: Node) -> _Test:
        """A test keeps its node alive, so that the node's id stays its own."""
        if (id(node), id(select)) not in self._tests:
            subject, holds, constants = _read(node)
            name = self._subject(subject, select)
            columns = {self._same.get(each, each) for each in re.findall(r"<\d*\.[^>]*>", name)}
            if subject.find(exp.AggFunc, exp.Query) or not columns:  # a group's total says little about its rows
                columns = {name} if constant(subject) is None else set()
            self._tests[id(node), id(select)] = _Test(node, name, frozenset(columns), holds, constants)
        return self._tests[id(node), id(select)]

    def _formula(self, node: Node, select: Node, old: Node | None = None, new: Node | bool = True) -> Formula:
        if node is old:
            return (lambda _: new) if isinstance(new, bool) else self._formula(new, select)
        if isinstance(node, exp.Connector | exp.Not | exp.Paren):
            parts = [self._formula(each, select, old, new) for each in node.iter_expressions()]
            return lambda row: _combine(node, [part(row) for part in parts])
        test = self._test(node, select)
        if holds := test.holds:
            self._values.setdefault(test.subject, set()).update(self._samples(test, select))
            return lambda row: holds(row[test.subject])
        name = f"test {self._shape.identity(node, select)}"
        self._values[name] = {True, False}
        return lambda row: None if row.get(test.subject, True) is None else bool(row[name])

    def _samples(self, test: _Test, select: Node) -> list[Any]:
        subject = _read(test.node)[0]
        traced, owner, optional = self._shape.trace(subject, select)
        kind = self._shape.type_of(subject, select)
        whole = isinstance(traced, exp.Count | exp.Window) or "int" in kind or "bool" in kind
        found: list[Any] = [each for value in test.constants or [1.0] for each in _around(value, whole)]
        if isinstance(traced, exp.Count | exp.Window):
            counts_all = not isinstance(traced.this, exp.Column) or not self._shape.is_nullable(traced.this, owner)
            least = int(counts_all and not optional and bool(owner.args.get("group") or traced.key == "window"))
            return [each for each in found if isinstance(each, str) or each >= least] + [None] * optional
        if "bool" in kind:
            found = [each for each in found if isinstance(each, str) or each in (0, 1)]
        asks_for_null = isinstance(test.node, exp.Is)  # elsewhere NULL is no reason to want another test
        return found + [None] * (asks_for_null and self._shape.is_nullable(subject, select))

    def _checks(self, test: _Test) -> Iterator[Node]:
        """The CHECK constraints on this test's column alone, spelled with that column."""
        subject = _read(test.node)[0]
        if not (origin := self._shape.origin(subject, self._select)):
            return
        for sql in self._shape.constraints(origin.table).checks:
            for check in _checks_in(sql, self._shape.dialect):
                if {each.name.lower() for each in check.find_all(exp.Column)} == {origin.column}:
                    yield check.transform(lambda each: subject.copy() if isinstance(each, exp.Column) else each)


def _may_overlap(one: _Test, other: _Test) -> bool:
    """Whether one might imply the other in a way that we cannot work out, as with YEAR(day) = 2025 and a range."""
    if not one.columns & other.columns or is_link(other.node) or exp.Is in (type(one.node), type(other.node)):
        return False
    if one.holds and other.holds:
        parts = {date_part(_read(each.node)[0]) for each in (one, other)}
        if "year" in parts and parts & {"quarter", "month"}:  # every year has each of them
            return False
        return one.subject != other.subject and len(one.columns | other.columns) == 1
    return _DIRECTIONS.get(type(one.node), 0) * _DIRECTIONS.get(type(other.node), 0) > 0


def _combine(node: Node, truths: list[bool | None]) -> bool | None:
    if isinstance(node, exp.Connector):
        deciding = isinstance(node, exp.Or)
        return deciding if deciding in truths else None if None in truths else not deciding
    return truths[0] if truths[0] is None or isinstance(node, exp.Paren) else not truths[0]


def _read(node: Node) -> tuple[Node, Callable[[Any], bool | None] | None, list[Value]]:
    """A test's subject, how to apply it to a value, and the constants that it names."""
    negated = bool(node.args.get("negate"))
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
        return node.this, lambda value: (value is None) != negated, []
    if isinstance(node, exp.Column):
        return node, lambda value: None if value is None else bool(value), [0.0, 1.0]
    if not isinstance(node, exp.Predicate) or isinstance(node, exp.Exists):
        return node, None, []
    subject, *rest = node.this, *(each for each in node.iter_expressions() if each is not node.this)
    mirrored = type(node) in _COMPARISONS and constant(subject) is not None
    if mirrored:
        subject, rest = rest[0], [subject]
    if isinstance(node, exp.EQ) and (listed := rest[0].find(exp.Array) if isinstance(rest[0], exp.Any) else None):
        node, rest = exp.In(), listed.expressions  # as PostgreSQL stores a CHECK with IN
    values = [value for each in rest if (value := constant(each)) is not None]
    if not values or len(values) < len(rest) or not (holds := _predicate(node, values, mirrored)):
        return subject, None, []
    if isinstance(node, exp.Like | exp.ILike):
        values = _matching(str(values[0]))
    return subject, lambda value: None if value is None else holds(value) != negated, values


def _predicate(node: Node, values: list[Value], mirrored: bool) -> Callable[[Value], bool] | None:
    if compare := _COMPARISONS.get(type(node)):
        return lambda value: compare(*_comparable(value, values[0])[:: -1 if mirrored else 1])
    if isinstance(node, exp.In | exp.Is):
        return frozenset(values).__contains__
    if isinstance(node, exp.Between):
        return lambda value: operator.ge(*_comparable(value, values[0])) and operator.le(*_comparable(value, values[1]))
    if isinstance(node, exp.Like | exp.ILike):
        pattern = re.escape(str(values[0])).replace("%", ".*").replace("_", ".")
        return lambda value: bool(re.fullmatch(pattern, str(value), re.IGNORECASE))
    return None


def _matching(pattern: str) -> list[Value]:
    """Texts that a LIKE pattern matches. For a year or a month, they are days."""
    if period := re.fullmatch(r"(\d{4})(-\d\d)?-?%", pattern):
        return [f"{period[1]}{period[2] or '-01'}-01", f"{period[1]}{period[2] or '-12'}-28"]
    return [pattern.replace("%", fill).replace("_", "1") for fill in ("", "~")]


def _comparable(one: Value, other: Value) -> tuple[Any, Any]:
    return (one, other) if type(one) is type(other) else (str(one), str(other))


def _around(value: Value, whole: bool) -> list[Value]:
    if not isinstance(value, str):
        step = 1 if whole else 0.001
        return [value - step, value, value + step]
    with suppress(ValueError, OverflowError):
        return [str(date.fromisoformat(value) + timedelta(days)) for days in (-1, 0, 1)]
    return ["", value, f"{value} ", "~"]


@lru_cache(maxsize=256)
def _checks_in(sql: str, dialect: str) -> tuple[Node, ...]:
    statement = sql if sql.upper().startswith("CREATE") else f"CREATE TABLE t ({sql})"
    try:
        tree = sqlglot.parse_one(statement, sqlglot_dialect(dialect))
    except SqlglotError:
        return ()
    return tuple(each.this for each in tree.find_all(exp.CheckColumnConstraint))
