"""The mistake of taking the period before or after the one that was asked for."""

import re
from calendar import monthrange
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import TypeVar

from sqlglot import exp

from runner.diagnosis.mistakes.mistake import Mistake
from runner.diagnosis.mistakes.shape import QueryShape
from runner.diagnosis.repair.nodes import Node
from runner.diagnosis.repair.wording import column_names

D = TypeVar("D", bound=date)

UNITS = {"year": (12, 0), "quarter": (3, 0), "month": (1, 0), "week": (0, 7), "day": (0, 1)}  # in months and days
DIRECTIONS = {"earlier": -1, "later": 1}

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


def shifted(day: D, unit: str, steps: int) -> D:
    """The end of a month stays the end of a month."""
    months, days = UNITS[unit]
    year, month = divmod(day.year * 12 + day.month - 1 + months * steps, 12)
    last = monthrange(year, month + 1)[1]
    at_end = day.day == monthrange(day.year, day.month)[1]
    moved = day.replace(year=year, month=month + 1, day=last if at_end else min(day.day, last))
    return moved + timedelta(days * steps)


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
