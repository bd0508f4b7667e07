"""Moves a date by whole units of the calendar."""

from calendar import monthrange
from datetime import date, timedelta
from typing import TypeVar

D = TypeVar("D", bound=date)

UNITS = {"year": (12, 0), "quarter": (3, 0), "month": (1, 0), "week": (0, 7), "day": (0, 1)}  # in months and days
DIRECTIONS = {"earlier": -1, "later": 1}


def shifted(day: D, unit: str, steps: int) -> D:
    """The end of a month stays the end of a month."""
    months, days = UNITS[unit]
    year, month = divmod(day.year * 12 + day.month - 1 + months * steps, 12)
    last = monthrange(year, month + 1)[1]
    at_end = day.day == monthrange(day.year, day.month)[1]
    moved = day.replace(year=year, month=month + 1, day=last if at_end else min(day.day, last))
    return moved + timedelta(days * steps)
