"""A length of time, as databases, Python, pandas and ISO 8601 write it."""

import re
from decimal import Decimal

# A month of 30 days and a year of 365 are what the database drivers take them for.
_SECONDS = {"y": 365 * 86400, "mo": 30 * 86400, "w": 7 * 86400, "d": 86400, "h": 3600, "mi": 60, "s": 1}
_AMOUNT = r"[-+]?\d{1,15}(?:\.\d{1,9})?"
_PART = rf"({_AMOUNT}) ?(year|month|mon|week|day|hour|minute|min|second|sec)s?\b"
_CLOCK = r"([-+]?)(\d{1,9}):([0-5]\d):([0-5]\d(?:\.\d{1,9})?)"
_ISO = re.compile(
    r"(?P<sign>-?)P(?=.*\d)(?:(?P<y>#)Y)?(?:(?P<mo>#)M)?(?:(?P<w>#)W)?(?:(?P<d>#)D)?"
    r"(?:T(?:(?P<h>#)H)?(?:(?P<mi>#)M)?(?:(?P<s>#)S)?)?".replace("#", _AMOUNT)
)
WRITTEN_DURATION = re.compile(rf"{_PART}(?:,? (?:and )?{_PART}){{0,6}}(?:,? {_CLOCK})?|{_CLOCK}", re.ASCII)


def read_duration(text: str) -> Decimal | None:
    """In seconds. Each part has a sign of its own, so Python's `-1 day, 23:00:00` is an hour below zero."""
    if iso := _ISO.fullmatch(text):
        total = sum((Decimal(iso[unit] or 0) * length for unit, length in _SECONDS.items()), Decimal(0))
        return -total if iso["sign"] else total
    if not WRITTEN_DURATION.fullmatch(text):
        return None
    total = Decimal(0)
    for amount, unit in re.findall(_PART, text):
        total += Decimal(amount) * _SECONDS[unit[:2] if unit[0] == "m" else unit[0]]
    for sign, hours, minutes, seconds in re.findall(_CLOCK, text):
        total += (int(hours) * 3600 + int(minutes) * 60 + Decimal(seconds)) * (-1 if sign == "-" else 1)
    return total
