"""Dates in words, such as "last fiscal quarter", as ranges of days."""

import re
from datetime import date, timedelta

from runner.demo.shop import TODAY

Period = tuple[date, date]  # the first day, and the day after the last

MONTHS = {"month": 1, "quarter": 3, "year": 12}
FISCAL_SHIFT = 1  # the fiscal year begins in February, and is named for the year in which it begins


def find_period(text: str, *, buggy: bool) -> Period | None:
    if found := re.search(r"\b(this|last) (\d{1,3} )?(fiscal )?(day|week|month|quarter|year)", text):
        which, number, fiscal, unit = found.groups()
        shift = FISCAL_SHIFT if fiscal else 0
        end = 1 if which == "this" or buggy else 0  # the bug: "last" takes in the period that is still running
        return _start(unit, end - int(number or 1), shift), _start(unit, end, shift)
    if found := re.search(r"\b(?:q([1-4]) (?:of )?)?(fy ?|fiscal (?:year )?)?(20\d\d)\b", text):
        quarter, fiscal, year = found.groups()
        first = int(year) * 12 + (int(quarter or 1) - 1) * 3 + (FISCAL_SHIFT if fiscal else 0)
        return _month(first), _month(first + (3 if quarter else 12))
    return None


def _start(unit: str, offset: int, shift: int) -> date:
    """The first day of the period that lies `offset` periods from the one that holds today."""
    if unit == "day":
        return TODAY + timedelta(days=offset)
    if unit == "week":
        return TODAY + timedelta(days=-TODAY.weekday(), weeks=offset)
    now = TODAY.year * 12 + TODAY.month - 1
    return _month(((now - shift) // MONTHS[unit] + offset) * MONTHS[unit] + shift)


def _month(index: int) -> date:
    return date(index // 12, index % 12 + 1, 1)
