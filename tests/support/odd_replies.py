"""Seeded replies full of values that JSON changes, and for each a case that it may or may not pass."""

import datetime
import enum
import uuid
from decimal import Decimal
from random import Random

CASES = 30
SECRET = "acme-retail"


class Region(enum.StrEnum):
    EMEA = "emea"


# Each is a value that an agent gives, and how a suite would write it.
IN_JSON = [
    *((same, same) for same in (None, True, 0, -0.0, 0.1 + 0.2, 1e300, 2**70 + 1, "", "NaN", "é\x00", "***", SECRET)),
    *((float("nan"), None), (float("inf"), "Infinity"), ("cut \ud83d", "cut \ufffd"), ([float("nan")], [None])),
    ({"tenant": f"in {SECRET}."}, {"tenant": f"in {SECRET}."}),
]
IN_PYTHON = [
    *((Decimal("1.10"), 1.1), (Decimal("NaN"), None), (datetime.date(2025, 3, 1), "2025-03-01"), (b"\xff", "ff")),
    *((Region.EMEA, "emea"), ((1, 2), [1, 2]), ({1: 2}, {"1": 2}), (uuid.UUID(int=0), str(uuid.UUID(int=0)))),
]


def _cells(seed):
    return Random(seed).choices(IN_JSON, k=2)


def json_reply(seed):
    (a, _), (b, _) = _cells(seed)
    return {"answer": f"It is {a}", "rows": [{"a": a, "b": b}], "steps": [{"tool": "t", "input": {"a": a}}]}


def python_reply(seed):
    reply, (extra, _) = json_reply(seed), Random(seed).choice(IN_PYTHON)
    reply["rows"][0]["c"] = reply["steps"][0]["input"]["c"] = extra
    return reply


def case_for(seed):
    (_, a), (_, b) = _cells(seed)
    checks = [
        {"expectedRows": [{"a": a, "b": b}]},
        {"expectedRows": [{"a": a, "b": b, "c": Random(seed).choice(IN_PYTHON)[1]}]},
        {"expectedRows": [{"a": b}]},
        {"expectedAnswerContains": [f"is {a}".replace("\x00", "")]},
        {"forbiddenTools": [{"tool": "t", "input": {"a": a}}]},
    ]
    return {"name": f"case-{seed}", "question": f"item {seed}.", **checks[seed % len(checks)]}
