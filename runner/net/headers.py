"""Writes authentication headers and reads rate limit headers."""

import time
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal, NamedTuple

from runner.core.spec import seconds

Unit = Literal["requests", "tokens"]

_EPOCH_SECONDS = 1e9  # a number above this is a timestamp, not a duration
_EPOCH_MILLISECONDS = 1e12
# Most of a call's tokens are input, so this header matters only when it reaches zero.
_OUTPUT_TOKENS = "anthropic-ratelimit-output-tokens-remaining"
_REMAINING: dict[str, Unit] = {
    "x-ratelimit-remaining-requests": "requests",
    "x-ratelimit-remaining-tokens": "tokens",
    "anthropic-ratelimit-requests-remaining": "requests",
    "anthropic-ratelimit-tokens-remaining": "tokens",
    "anthropic-ratelimit-input-tokens-remaining": "tokens",
    _OUTPUT_TOKENS: "tokens",
    "x-ratelimit-remaining": "requests",
    "ratelimit-remaining": "requests",
}


class Allowance(NamedTuple):
    """How many more requests or tokens the server will accept in the next `reset` seconds."""

    unit: Unit
    remaining: float
    reset: float


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def basic(username: str, password: str) -> dict[str, str]:
    return {"Authorization": "Basic " + b64encode(f"{username}:{password}".encode()).decode()}


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait, if it says."""
    if (milliseconds := _wait(headers.get("retry-after-ms", ""), headers)) is not None:
        return milliseconds / 1000
    return _wait(headers.get("retry-after", ""), headers)


def allowances(headers: Mapping[str, str]) -> list[Allowance]:
    """The smallest allowance that the headers give for each unit."""
    found = []
    for name in _REMAINING.keys() & headers.keys():
        reset = _wait(headers.get(name.replace("remaining", "reset"), ""), headers)
        if reset is not None and headers[name].isdecimal() and (name != _OUTPUT_TOKENS or headers[name] == "0"):
            found.append(Allowance(_REMAINING[name], float(headers[name]), reset))
    found.sort(key=lambda each: (-each.remaining, each.reset))
    return list({each.unit: each for each in found}.values())


def _wait(text: str, headers: Mapping[str, str]) -> float | None:
    """Read a duration or a timestamp. A timestamp is compared with the server's clock, which may differ from ours."""
    if not text:
        return None
    try:
        number = seconds(text)
    except ValueError:
        moment = _moment(text)
    else:
        if number < _EPOCH_SECONDS:
            return number
        moment = number if number < _EPOCH_MILLISECONDS else number / 1000
    if moment is None:
        return None
    now, theirs = time.time(), _moment(headers.get("date", ""))
    if theirs is not None and abs(now - theirs) > 2:  # Date is in whole seconds, so ours is better where they agree
        now = theirs
    return max(0.0, moment - now)


def _moment(text: str) -> float | None:
    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError, OverflowError):
            moment = parse(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
