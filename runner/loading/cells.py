"""What a spreadsheet's cells spell. A file is read in one notation; where that stays open, nothing is guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from runner.loading.nodes import number

Cell = str | int | float | bool | None

_WORDS: dict[str, Cell] = {"": None, "NULL": None, "null": None}
_GAPS = " '’\u00a0\u202f"  # between thousands
_AMOUNT = re.compile(rf"([-+−(]?[$€£¥₹]?\s?[-−]?)(\d(?:[\d.,{_GAPS}]*\d)?(?:[eE][-+]?\d+)?)(-|\s?[%$€£¥₹]?\)?)")
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－＋％", "0123456789.,-+%")
_ERROR = re.compile(r"#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|##+)")
_FIGURES = {  # by decimal mark
    mark: re.compile(rf"(?:\d+|[1-9]\d{{0,2}}([{other}{_GAPS}])\d{{3}}(?:\1\d{{3}})*)(?:[{mark}]\d+)?(?:[eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}
_TIME = r"(?:,?\s+(\d{1,2}:\d\d(?::\d\d)?(?:\s?[AaPp][Mm])?))?"
_NUMERIC_DATE = re.compile(r"(\d{1,2})([/-]|\.(?=\d+\.\d{4}))(\d{1,2})\2(\d{4}|(?<=/)\d\d)" + _TIME)
_OTHER_DATE = re.compile(r"(\d{4}/\d\d?/\d\d?|\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4})" + _TIME)
_DAY_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y")
_TIME_FORMATS = ("%H:%M", "%H:%M:%S", "%I:%M%p", "%I:%M:%S%p")


def unwrapped(cell: str) -> str:
    """Trim a cell, and undo ="00742", by which exports keep their leading zeros."""
    cell = cell.strip()
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2 else cell


@dataclass(frozen=True, slots=True)
class Notation:
    """None is what the file does not show, or shows both ways."""

    decimal_mark: str | None
    day_first: bool | None

    @classmethod
    def of(cls, cells: Iterable[str], separator: str) -> "Notation":
        marks: set[str] = set()
        orders: set[bool] = set()
        for cell in cells:
            if date := _NUMERIC_DATE.fullmatch(cell):
                orders.update(fits if len(fits := _orders(date)) == 1 else ())
            elif amount := _AMOUNT.fullmatch(cell):
                marks.update(possible if len(possible := _marks(amount[2])) == 1 else ())
        if not marks and separator != ";":  # semicolons are the sign of a place that writes decimal commas
            marks = {"."}
        elif "," in marks and separator == ",":  # a quoted "1,5" may be a list, so it proves nothing about 1.500
            marks = set()
        return cls(marks.pop() if len(marks) == 1 else None, orders.pop() if len(orders) == 1 else None)

    def read(self, cell: str) -> Cell:
        """Raise ValueError if the cell could be read in two ways, or holds an error."""
        if cell in _WORDS:
            return _WORDS[cell]
        if cell.lower() in ("true", "false"):
            return cell.lower() == "true"
        if date := self.date(cell):
            return date
        if amount := _AMOUNT.fullmatch(cell.translate(_FULL_WIDTH)):
            return self._amount(amount)
        if _ERROR.fullmatch(cell):
            raise ValueError(f"{cell} is a spreadsheet's error, and no value; fix its formula, or empty the cell")
        return number(cell)

    def date(self, cell: str) -> str | None:
        """What looks like a date in some other spelling, as 2025-03-31."""
        if date := _NUMERIC_DATE.fullmatch(cell):
            return self._numeric_date(date)
        if date := _OTHER_DATE.fullmatch(cell):
            return _iso(re.sub(r"[-/, ]+", " ", date[1]), _DAY_FORMATS, date[2]) or cell
        return None

    def _amount(self, amount: re.Match[str]) -> Cell:
        before, figures, after = amount.groups()
        readings = {mark: re.sub(rf"[^\deE+{mark}-]", "", figures).replace(",", ".") for mark in _marks(figures)}
        if not readings:
            return amount[0]
        if len(set(readings.values())) == 1:
            plain = readings.popitem()[1]
        elif self.decimal_mark:
            plain = readings[self.decimal_mark]
        else:
            whole, fraction = sorted(readings.values(), key=len)
            raise ValueError(f'"{amount[0]}" could be {whole} or a fraction; write {whole} or {fraction}0')
        if after == "-" and not before:  # as ledgers write a negative
            before, after = "-", ""
        # A sign of currency or percent stays, and the comparison of rows reads it.
        return number(before.replace("−", "-").strip() + plain + after.strip())

    def _numeric_date(self, date: re.Match[str]) -> str:
        first, _, second, year, time = date.groups()
        orders = _orders(date)
        if len(orders) == 2 and self.day_first is None and int(first) != int(second):
            raise ValueError(f'"{date[0]}" could have its day or its month first; write dates as 2025-03-31')
        day_first = orders[0] if len(orders) == 1 else self.day_first
        day = f"{first} {second} {year}" if day_first else f"{second} {first} {year}"
        return _iso(day, ("%d %m %Y", "%d %m %y"), time) or date[0]


def _marks(figures: str) -> list[str]:
    return [mark for mark, pattern in _FIGURES.items() if pattern.fullmatch(figures)]


def _orders(date: re.Match[str]) -> list[bool]:
    """The values of `day_first` under which this is a date. With dots, the day always leads."""
    month_first = int(date[1]) <= 12 and date[2] != "."
    return [order for order, fits in ((True, int(date[3]) <= 12), (False, month_first)) if fits]


def _iso(day: str, formats: Iterable[str], time: str | None) -> str | None:
    date = _parse(day, formats)
    if date is None or time is None:
        return date.date().isoformat() if date else None
    clock = _parse("".join(time.split()), _TIME_FORMATS)
    return datetime.combine(date, clock.time()).isoformat() if clock else None


def _parse(text: str, formats: Iterable[str]) -> datetime | None:
    for form in formats:
        with suppress(ValueError):
            return datetime.strptime(text, form)
    return None
