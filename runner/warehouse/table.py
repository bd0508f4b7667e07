"""What a query gives: plain JSON values, so that stored rows score just as live ones did."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from runner.core.errors import Fault
from runner.core.suite import Row

Schema = dict[str, dict[str, str]]  # table, then column, to the column's type


class SqlError(Fault):
    """The SQL is to blame, not the warehouse: it is wrong, forbidden or too slow."""


@dataclass(frozen=True, slots=True)
class ClockRead:
    """A place where a query reads the clock."""

    text: str  # as it is written, such as `now()`, or `now() inside recent_orders`
    pinned: bool  # whether `asOf`, if there is one, takes the clock's place


@dataclass(frozen=True, slots=True)
class Table:
    columns: tuple[str, ...]
    rows: list[Row]
    truncated: bool = False

    @classmethod
    def of(cls, headings: Iterable[str], records: Sequence[Iterable[Any]], max_rows: int) -> "Table":
        columns = _distinct(headings)
        rows = [dict(zip(columns, map(plain, record), strict=True)) for record in records[:max_rows]]
        return cls(columns, rows, len(records) > max_rows)


def plain(value: Any) -> Any:
    """Convert a value from a database or a program to JSON, with no loss of precision."""
    match value:
        case None | str() | int():
            return value
        case float():
            return float(value) if math.isfinite(value) else _plain_decimal(Decimal(value))
        case Decimal():
            return _plain_decimal(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return _plain_duration(value)
        case bytes() | bytearray() | memoryview():
            return value.hex()
        case list() | tuple():
            return [plain(item) for item in value]
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
    if type(value).__name__ == "relativedelta":  # BigQuery's INTERVAL. Years and months count as psycopg counts them.
        days = value.years * 365 + value.months * 30 + value.days
        return _plain_duration(timedelta(days, value.seconds, value.microseconds, 0, value.minutes, value.hours))
    return plain(value.tolist()) if hasattr(value, "tolist") else str(value)  # NumPy's numbers and arrays have it


def _plain_duration(value: timedelta) -> str:
    """As PostgreSQL writes it: `1 day 04:00:00`, `3 days` or `-00:30:00`. So MySQL's TIME reads as a time of day."""
    sign, size = "-" * (value.days < 0), abs(value)
    days = f"{sign}{size.days} {'day' if size.days == 1 and not sign else 'days'}" * bool(size.days)
    clock = time(size.seconds // 3600, size.seconds // 60 % 60, size.seconds % 60, size.microseconds)
    return days if days and clock == time() else f"{days} {sign}{clock.isoformat()}".lstrip()


def _plain_decimal(value: Decimal) -> int | float | str | None:
    if not value.is_finite():
        return None if value.is_nan() else str(value)
    if value == int(value):
        return int(value)
    return float(value) if Decimal(repr(float(value))) == value else str(value)


def _distinct(headings: Iterable[str]) -> tuple[str, ...]:
    """Number repeated headings, so that `SELECT a.name, b.name` keeps both columns."""
    columns: list[str] = []
    for heading in headings:
        name, number = heading, 1
        while name in columns:
            number += 1
            name = f"{heading}_{number}"
        columns.append(name)
    return tuple(columns)
