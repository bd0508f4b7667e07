import time
from email.utils import formatdate

import pytest

from runner.net.headers import allowances, retry_after

THEIR_CLOCK = {"date": "Wed, 21 Oct 2015 07:28:00 GMT"}


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({}, None),
        ({"retry-after": "2"}, 2),
        ({"retry-after": "0"}, 0),
        ({"retry-after": "0.25"}, 0.25),
        ({"retry-after": "9", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:30 GMT", **THEIR_CLOCK}, 30),
        ({"retry-after": "Wednesday, 21-Oct-15 07:28:30 GMT", **THEIR_CLOCK}, 30),
        ({"retry-after": "Wed Oct 21 07:28:30 2015", **THEIR_CLOCK}, 30),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:30 GMT"}, 0),
        *(({"retry-after": nonsense}, None) for nonsense in ("soon", "-1", "nan", "inf")),
    ],
)
def test_retry_after(headers, seconds):
    assert retry_after(headers) == seconds


def test_a_date_without_the_servers_clock_is_set_against_ours():
    assert 3000 < retry_after({"retry-after": formatdate(time.time() + 3600, usegmt=True)}) <= 3600


@pytest.mark.parametrize(
    ("name", "reset", "expected"),
    [
        ("x-ratelimit-{}-requests", "2m59.5s", ("requests", 7, 179.5)),
        ("x-ratelimit-{}-tokens", "2ms", ("tokens", 7, 0.002)),
        ("anthropic-ratelimit-tokens-{}", "2015-10-21T07:28:05Z", ("tokens", 7, 5)),
        ("x-ratelimit-{}", "1445412490", ("requests", 7, 10)),
        ("x-ratelimit-{}", "1445412490000", ("requests", 7, 10)),
        ("ratelimit-{}", "12", ("requests", 7, 12)),
    ],
)
def test_allowances(name, reset, expected):
    assert allowances({name.format("remaining"): "7", name.format("reset"): reset, **THEIR_CLOCK}) == [expected]


def test_an_allowance_that_cannot_be_read_is_ignored():
    assert allowances({"x-ratelimit-remaining": "-1", "x-ratelimit-reset": "1", "ratelimit-remaining": "5"}) == []


@pytest.mark.parametrize(("output", "expected"), [(8000, ("tokens", 28000, 2)), (0, ("tokens", 0, 3))])
def test_the_tightest_allowance_of_tokens_counts(output, expected):
    headers = {}
    for name, remaining, reset in (("tokens", 36000, 1), ("input-tokens", 28000, 2), ("output-tokens", output, 3)):
        headers[f"anthropic-ratelimit-{name}-remaining"] = str(remaining)
        headers[f"anthropic-ratelimit-{name}-reset"] = f"{reset}s"
    assert allowances(headers) == [expected]
