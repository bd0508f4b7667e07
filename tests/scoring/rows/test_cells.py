from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest

from runner.scoring.rows.cells import EXACT, NOISE, read_cell


def same(expected, actual):
    return EXACT.matches(read_cell(expected), read_cell(actual))


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("$48,102.75", "48102.75"),
        ("-$5", "-5"),
        ("$-5", "-5"),
        ("($1,250.50)", "-1250.5"),
        ("+12 %", "12"),
        ("1.234,56 €", "1234.56"),
        ("1\u202f234,5", "1234.5"),
        ("1 234 567", "1234567"),
        ("1.234.567", "1234567"),
        ("1'234.5", "1234.5"),
        ("12,34,567", "1234567"),
        ("2,5", "2.5"),
        ("0,125", "0.125"),
        ("1,234", "1234"),
        ("1.234", "1.234"),
        (".5", "0.5"),
        ("12345678901234567.89", "12345678901234567.89"),
    ],
)
def test_numbers_as_people_write_them(text, number):
    assert read_cell(text).value == Decimal(number)


@pytest.mark.parametrize("text", ["3D", "3_000", "10.200.100.100", "1.2.3", "1,2,3", "(-5)", "--5", "$", "1e9999", "٣"])
def test_what_only_looks_like_a_number_is_text(text):
    assert read_cell(text).value == text


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (Decimal("19.10"), 19.1),
        (date(2025, 3, 1), datetime(2025, 3, 1)),
        ("2025-03-01", "2025-03-01T00:00:00.000Z"),
        ("2025-03-01", "2025-03-01 00:00:00+01"),
        ("2025-03-01 12:00:00 UTC", "2025-03-01T07:00:00-05:00"),
        (float("nan"), "NaN"),
        (float("inf"), "Infinity"),
        ([1, 2], "[1,2]"),
        ("$100", "100.00 $"),
        ("¥9", "￥9"),
        ("1 day 04:00:00", "1 day, 4:00:00"),
        ("P1DT4H", "28:00:00"),
        ("-01:00:00", "-1 day, 23:00:00"),
        ("-1 days +23:00:00", "-PT1H"),
        ("0 days 00:00:01.500000", timedelta(seconds=1.5)),
        ("1 year 2 mons", "425 days, 0:00:00"),
        ("90 minutes", "01:30:00"),
        ("-PT0S", "0:00:00"),
    ],
)
def test_a_value_is_the_same_in_another_type(expected, actual):
    assert same(expected, actual)
    assert same(actual, expected)


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (2**53, 2**53 + 1),
        (10**40, 10**40 + 1),
        ("12345678901234567.89", "12345678901234567.88"),
        ("2025-03-01T00:00:00Z", "2025-03-01T00:00:00+01:00"),
        ("2025-02-30", "2025-03-02"),
        (None, 0),
        ("$100", "€100"),
        ("12%", "$12"),
        ("1 day 04:00:00", "1 day, 4:00:01"),
        ("-1 days -04:00:00", "-1 day, 4:00:00"),
        ("P1M", "PT1M"),
        ("00:00:05", 5),
        (False, 0),
    ],
)
def test_different_values(expected, actual):
    assert not same(expected, actual)
    assert not same(actual, expected)


@pytest.mark.parametrize(
    ("expected", "actual", "matches"),
    [
        (10**12, 10**12 + 1, False),
        (1e12, "1000000000001", False),
        (1e12, 1e12 + 0.001, True),
        (1e17, 1e17 + 16, True),
        (0, -0.0, True),
        (10**9, 10**9 - 1, False),
        ("03", 3, True),
        (3, "03", True),
        ("03", "3", False),
    ],
)
def test_whole_numbers_can_be_kept_exact(expected, actual, matches):
    assert NOISE.matches(read_cell(expected, True), read_cell(actual, True)) is matches
