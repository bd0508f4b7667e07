"""Mistakes in periods: the one before or after, one without its last day, or another unit of time."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date

from sqlglot import exp

from runner.diagnosis.dates import DIRECTIONS, UNITS, shifted
from runner.diagnosis.mistakes.logic import date_part
from runner.diagnosis.mistakes.measures import rewritten
from runner.diagnosis.mistakes.mistake import Mistake
from runner.diagnosis.mistakes.shape import QueryShape, is_repetition
from runner.diagnosis.mistakes.uniqueness import counts_rows, is_grouped
from runner.diagnosis.repair.edits import clause_of
from runner.diagnosis.repair.nodes import Node, day_of, key, own_columns, own_nodes, unwrapped
from runner.diagnosis.repair.wording import column_names
from runner.warehouse.statement import sqlglot_dialect

_PERIOD = re.compile(r"(?P<year>(?:19|20)\d\d)(?:-(?P<month>\d\d)(?:-(?P<day>\d\d))?)?(?P<rest>-?%|[ T][\d:.]+|)")
_NAMES_A_YEAR = re.compile(r"year|yr|%y|yyyy|fy|date|day|_at\b", re.IGNORECASE)


def in_query(shape: QueryShape) -> Iterator[Mistake]:
    """Every date of the query moves at once, since a period is often written twice, as in two CTEs."""
    literals = [each for each in shape.tree.find_all(exp.Literal, bfs=False) if _is_period(each)]
    if not literals:
        return
    tests = list({id(test): test for each in literals if (test := each.find_ancestor(exp.Predicate))}.values())
    natural = _length(literals, tests) if all(map(shape.matters, tests)) else None
    for unit in sorted(UNITS, key=lambda each: each != natural):
        for direction, sign in DIRECTIONS.items():
            moved = [_moved(each, unit, sign) for each in literals]
            if None in moved:
                continue
            pairs = dict.fromkeys(f"{new.name} for {old.name}" for old, new in zip(literals, moved, strict=True) if new)
            yield Mistake(
                cause="filter",
                changes=list(zip(literals, moved, strict=True)),
                wrong=f"with its period shifted a {unit} {direction} ({', '.join(list(pairs)[:2])})",
                shared=f"filter {column_names(tests)} differently",
                exposed_by="different figures in the two periods" if (unit, sign) == (natural, -1) else None,
            )


def in_select(shape: QueryShape, select: Node) -> Iterator[Mistake]:
    for node in (each for each in own_nodes(select) if not is_repetition(each)):
        if isinstance(node, exp.LT | exp.EQ | exp.Like):
            yield from _without_last_day(shape, select, node)
        elif isinstance(node, exp.DateTrunc | exp.TimestampTrunc):
            for unit in (each.upper() for each in reversed(UNITS) if each != node.text("unit").lower()):
                other = node.copy()
                other.set("unit", exp.Literal.string(unit) if node.args["unit"].is_string else exp.var(unit))
                yield rewritten(shape, select, node, other, f"truncate {column_names([node])} to another unit")


def _without_last_day(shape: QueryShape, select: Node, test: Node) -> Iterator[Mistake]:
    columns = own_columns(test)
    if len(columns) != 1 or not (end := _end(test)):
        return
    column, last = columns[0], shifted(end, "day", -1)
    before = column < exp.Literal.string(last)
    others = (each for each in shape.conditions(select) if each is not test and not each.find(exp.GT, exp.GTE, exp.Is))
    has_other_end = any(key(each) == key(column) for other in others for each in own_columns(other))
    is_chosen = end.day == 1 and not has_other_end and isinstance(test.find_ancestor(exp.Where, exp.Not), exp.Where)
    source = shape.source_of(column, select)
    audited = is_chosen and is_grouped(select) and counts_rows(shape, select) and shape.matters(test)
    gap = _gap(shape, source.node, column, end) if audited and source and source.table else None
    yield Mistake(
        cause=clause_of(test),
        changes=[(test, before if isinstance(test, exp.LT) else exp.paren(exp.and_(test, before)))],
        wrong=f"without the last day of its period ({last})",
        shared="lose the last day of a period",
        exposed_by=f"a row on {last} that meets the other conditions" if gap else None,
        only_if=gap,
    )


def _end(test: Node) -> date | None:
    """The day after the period that a test keeps, as in `day < '2025-04-01'` or `YEAR(day) = 2025`."""
    subject, literal = unwrapped(test.this), test.expression
    literal = literal.this if isinstance(literal, exp.Cast) else literal
    if not (isinstance(literal, exp.Literal) and (found := _PERIOD.fullmatch(literal.name))):
        return None
    if isinstance(test, exp.LT):
        return day_of(literal) if isinstance(subject, exp.Column) and not found["rest"] else None
    unit = None
    if isinstance(subject, exp.DateTrunc | exp.TimestampTrunc):
        unit = subject.text("unit").lower()
    elif not found["day"] and (isinstance(subject, exp.TimeToStr) or date_part(subject) or "%" in found["rest"]):
        unit = "month" if found["month"] else "year"
    start = _start(literal)
    return shifted(start, unit, 1) if start and unit in ("year", "quarter", "month") else None


def _gap(shape: QueryShape, table: Node, column: Node, end: date) -> str:
    """A query that has a row if the table has none on the day before `end`, though it has daily rows after that."""
    rows, last = exp.select("1").from_(table.copy()), shifted(end, "day", -1)
    on_last_day = rows.where(column >= exp.Literal.string(last), column < exp.Literal.string(end))
    day = exp.Substring(this=exp.cast(column, "text"), start=exp.Literal.number(9), length=exp.Literal.number(2))
    later = rows.where(column >= exp.Literal.string(end), day.neq("01"))  # monthly rows are dated the first
    return later.where(exp.not_(exp.Exists(this=on_last_day))).limit(1).sql(sqlglot_dialect(shape.dialect))


def _is_period(literal: exp.Literal) -> bool:
    found, test = _PERIOD.fullmatch(literal.name), literal.find_ancestor(exp.Predicate, exp.Select)
    if not (found and isinstance(test, exp.Predicate) and _start(literal)):
        return False
    return bool(found["month"] or found["rest"] or _NAMES_A_YEAR.search(test.this.sql()))


def _start(literal: Node) -> date | None:
    if found := _PERIOD.fullmatch(literal.name):
        with suppress(ValueError):
            return date(int(found["year"]), int(found["month"] or 1), int(found["day"] or 1))
    return None


def _moved(literal: Node, unit: str, sign: int) -> Node | None:
    """None if it is too coarse to move by that unit, as a year is for a month."""
    found, start = _PERIOD.fullmatch(literal.name), _start(literal)
    if not (found and start) or (unit != "year" and not found["day" if UNITS[unit][1] else "month"]):
        return None
    text = str(shifted(start, unit, sign))[: found.start("rest")] + found["rest"]
    return exp.Literal(this=text, is_string=literal.is_string)


def _length(literals: list[exp.Literal], tests: Sequence[Node]) -> str | None:
    """The unit that is nearest to the length of the period. None for one that has no end, such as `year > 2020`."""
    kinds = {type(each) for each in tests}
    if bool(kinds & {exp.GT, exp.GTE}) != bool(kinds & {exp.LT, exp.LTE}):
        return None
    parts = [found for each in literals if (found := _PERIOD.fullmatch(each.name))]
    if not all(each["day"] for each in parts):
        return "month" if all(each["month"] for each in parts) else "year"
    days = sorted(start for each in literals if (start := _start(each)))
    span = (days[-1] - days[0]).days
    return min(UNITS, key=lambda unit: abs(UNITS[unit][0] * 30.4 + UNITS[unit][1] - span))
