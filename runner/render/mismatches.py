"""Mismatches are stored in Saiku's notation, which text reports and JSON keep. Everything else words them plainly."""

import re
from decimal import Decimal

from runner.core.text import count

_NOISE = 1e-8  # a relative tolerance this small is ours, for floating point, and not one that the user set
_NUMBER = r"-?(?:\d+|Infinity)\.\d+(?:E-?\d+)?"
_CELL = re.compile(rf"expected ({_NUMBER}) ± tol\(({_NUMBER}),({_NUMBER})\), got ({_NUMBER})$")
_NOT_A_NUMBER = re.compile(rf"expected numeric ({_NUMBER}) but actual is not a number: ")
_COUNT = re.compile(r"^(expected|the reply has only the first) (\d+) (row|column)\(s\)")
_EMPTY = re.compile(r'(?<=^expected )""(?=, got ")|(?<=", got )""$')
_OF_ROWS = re.compile(r"(turns\[\d+\]\.)?(rows|columns)")
_LARGEST_EXPONENT = 20  # of a number that is written out


def worded(path: str, message: str) -> str:
    """The message of the mismatch at this path, without the notation for numbers and nulls."""
    if not _OF_ROWS.match(path):
        return message
    if message.startswith('expected "'):  # between quotes, "null" is a text, and a null is stored as an empty one
        return _EMPTY.sub('NULL or ""', message)
    message = _CELL.sub(_cell, message)
    message = _NOT_A_NUMBER.sub(lambda found: f"expected {_number(found[1])}, got ", message)
    message = _COUNT.sub(lambda found: f"{found[1]} {count(int(found[2]), found[3])}", message)
    return re.sub(r'(got |(?<!\\)": ?)null(?=$|[,}])', r"\1NULL", message)


def plainly(line: str) -> str:
    """The same, for a mismatch that is written as `path: message`."""
    path, colon, message = line.partition(": ")
    return path + colon + worded(path, message)


def _cell(found: re.Match[str]) -> str:
    wanted, absolute, relative, got = map(_number, found.groups())
    margins = [absolute] * (absolute != "0") + [f"{float(relative) * 100:g}%"] * (float(relative) > _NOISE)
    return f"expected {wanted}{' ± ' if margins else ''}{' or '.join(margins)}, got {got}"


def _number(text: str) -> str:
    exponent = text.partition("E")[2]
    if exponent and abs(int(exponent)) <= _LARGEST_EXPONENT:
        return format(Decimal(text.replace(".0E", "E")), "f")
    return text.removesuffix(".0")
