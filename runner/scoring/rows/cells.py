"""When two cells are the same value."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Context, Decimal
from typing import Any, NamedTuple

from runner.core import jsonio
from runner.core.suite import Tolerance
from runner.scoring.rows.durations import read_duration

_EXACTLY = Context(prec=400, traps=[])
_LARGEST_EXACT_FLOAT = 2**53
_LARGE = 10**8  # below this, NOISE cannot reach from one whole number to the next
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)?)?")
_SPACES = " \u00a0\u202f\u2009"
_NUMBER = re.compile(
    rf"""(?P<plain>     (?:\d+\.?\d*|\.\d+) (?:[eE][+-]?\d{{1,3}})? )
       | (?P<point>     [1-9]\d{{0,2}} (?:[,'’{_SPACES}]\d{{3}})+ (?:\.\d*)?     # 1,234.5
                      | [1-9]\d? (?:,\d\d)+ ,\d{{3}} (?:\.\d*)? )                # 12,34,567.5
       | (?P<comma>     [1-9]\d{{0,2}} (?:[.{_SPACES}]\d{{3}})+ ,\d+             # 1.234,5
                      | (?!\d\d?\d?\.\d{{3}}\.\d{{3}}\.\d{{3}}$) [1-9]\d{{0,2}} (?:\.\d{{3}}){{2,}}  # no IP address
                      | \d+ , (?:\d\d?|\d{{4,}}) | 0,\d+ )                       # 2,5""",
    re.VERBOSE | re.ASCII,
)
_LONGEST_NUMBER = 400


class Cell(NamedTuple):
    """A value as it is compared. Where both cells have an `identity` that alone decides; otherwise `value` does."""

    value: Decimal | str
    identity: str | None = None  # a label's digits, or the instant of a time that has an offset
    unit: str | None = None  # a number's sign of currency or percent; two that differ never match


# Neither can be read from a row, since text is trimmed.
ANYTHING = Cell(" anything")  # the expected row does not have this column
ABSENT = Cell(" absent")  # the actual row does not have it


@dataclass(frozen=True, slots=True)
class Margin:
    """A tolerance in decimal, as its author wrote it: 1.01 is within 0.01 of 1."""

    absolute: Decimal = Decimal(0)
    relative: Decimal = Decimal(0)

    @classmethod
    def of(cls, tolerance: Tolerance) -> "Margin":
        return cls(Decimal(repr(tolerance.absolute)), Decimal(repr(tolerance.relative)))

    def around(self, expected: Decimal) -> tuple[Decimal, Decimal]:
        """The least and the greatest number that pass."""
        reach = max(self.absolute, _EXACTLY.multiply(self.relative, expected.copy_abs()) if expected else 0)
        return _EXACTLY.subtract(expected, reach), _EXACTLY.add(expected, reach)

    def matches(self, expected: Cell, actual: Cell) -> bool:
        if expected == actual or expected is ANYTHING:
            return True
        if expected.unit and actual.unit and expected.unit != actual.unit:
            return False
        if expected.identity and actual.identity:
            return expected.identity == actual.identity
        if isinstance(expected.value, str) or isinstance(actual.value, str):
            return expected.value == actual.value
        low, high = self.around(expected.value)
        return low <= actual.value <= high


EXACT = Margin()
NOISE = Margin(relative=Decimal("1e-9"))  # what summing floats in another order can change


def read_cell(value: Any, whole_exact: bool = False) -> Cell:
    """With `whole_exact`, two whole numbers are the same under `NOISE` only when they are equal."""
    if isinstance(value, str):
        cell = _read_text(value.strip())
    elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        number = Decimal(str(value)) if isinstance(value, float) else Decimal(value)
        cell = Cell(number if number.is_finite() else str(number))
    else:
        cell = _read_text(as_text(value).strip())
    if whole_exact and not cell.identity and _is_large_and_whole(cell.value, value):
        return cell._replace(identity=f"{_EXACTLY.plus(Decimal(cell.value)):.0f}")
    return cell


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return jsonio.dumps(value).decode() if isinstance(value, bool | list | tuple | dict) else str(value)


def _is_large_and_whole(number: Decimal | str, written: Any) -> bool:
    """A small number needs no identity, and with one the month 3 would differ from the label "03"."""
    if isinstance(number, str) or (isinstance(written, float) and abs(written) > _LARGEST_EXACT_FLOAT):
        return False
    return number.copy_abs() >= _LARGE and number == number.to_integral_value()


def _read_text(text: str) -> Cell:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
    elif text.isdigit():
        return Cell(Decimal(text), text)
    if len(text) > _LONGEST_NUMBER or text.isalpha():
        return Cell(text)
    if _MOMENT.fullmatch(text):
        return _read_moment(text)
    if (number := _read_number(text)) is not None:
        return Cell(number, unit=_unit(text))
    seconds = read_duration(text)
    return Cell(text if seconds is None else f"PT{(seconds + 0).normalize():f}S")


def _unit(number: str) -> str | None:
    if number.isascii():
        return "%" if "%" in number else "$" if "$" in number else None
    signs = (each for each in number if each == "%" or unicodedata.category(each) == "Sc")
    return unicodedata.normalize("NFKC", next(signs, "")) or None


def is_moment(value: Any) -> bool:
    return _MOMENT.fullmatch(as_text(value).strip()) is not None


def _read_moment(text: str) -> Cell:
    """A time with no offset matches whatever shows the same on the clock, so a date equals its own midnight."""
    try:
        moment = datetime.fromisoformat(re.sub(r" (?=[Z+-])", "", text.replace("UTC", "Z")))
        instant = moment.astimezone(UTC).isoformat() if moment.tzinfo else None
    except (ValueError, OverflowError):
        return Cell(text)
    return Cell(moment.replace(tzinfo=None).isoformat(), instant)


def _read_number(text: str) -> Decimal | None:
    """Read a number as people and formatters write it, where only one reading is possible."""
    if text.isascii():
        text = text.replace("$", "").strip()
    else:
        text = "".join(each for each in text if unicodedata.category(each) != "Sc").replace("−", "-").strip()
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    sign = text[:1] if text.startswith(("+", "-")) else ""
    found = _NUMBER.fullmatch(text.removeprefix(sign).removesuffix("%").strip())
    if found is None:
        return None
    if found["comma"]:
        return Decimal(sign + re.sub(r"[^\d,]", "", found[0]).replace(",", "."))
    return Decimal(sign + (found["plain"] or re.sub(r"[^\d.]", "", found[0])))
