"""A mistake in a case never decides a verdict."""

import pytest

from tests.support.scoring import messages, score

SALES = [{"year": 2030, "rev": 5.5}, {"year": 2031, "rev": 5.5}]
LOOSE = {"expectedRows": SALES[:1], "tolerance": {"relative": 0.01}}


@pytest.mark.parametrize(
    ("fields", "rows", "name"),
    [
        (LOOSE | {"exactColumns": ["yeer"]}, SALES[1:], "yeer"),
        (LOOSE | {"exactColumns": ["period"]}, SALES[1:], "period"),
        ({"expectedRows": SALES, "orderBy": ["revv"]}, SALES[::-1], "revv"),
        ({"expectedRows": SALES, "orderBy": ["turnover"]}, SALES[::-1], "turnover"),
        ({"expectedRows": SALES[:1], "columnAliases": {"revv": ["sales"]}}, [{"year": 2030, "sales": 5.5}], "revv"),
    ],
)
def test_a_name_that_is_no_expected_column(fields, rows, name):
    verdict = score(fields, rows=rows)
    assert (verdict.status, verdict.cause) == ("DEGRADED", "reference")
    assert f'names "{name}", which is no expected column' in verdict.mismatches[0].message
    assert score(fields, rows=fields["expectedRows"]).status == "PASS"
    assert score(fields, rows=[{"year": 1, "rev": 1}]).status == "FAIL"


def test_a_default_that_is_meant_for_other_cases_does_no_harm():
    assert score(LOOSE | {"exactColumns": ["store"]}, rows=[{"year": 2030, "rev": 5.51}]).status == "PASS"


def test_units_that_differ_are_shown():
    assert messages(score({"expectedRows": [{"v": "$100"}]}, rows=[{"v": "€100"}])) == [
        'rows[0].v: expected "$100", got "€100"'
    ]


@pytest.mark.parametrize(("serial", "date"), [(45730, "2025-03-14"), (45730.5, "2025-03-14 12:00:00")])
def test_a_spreadsheets_serial_date(serial, date):
    fields = {"expectedRows": [{"store": "A", "x": serial}, {"store": "B", "x": None}]}
    verdict = score(fields, rows=[{"store": "A", "x": date}, {"store": "B", "x": None}])
    assert (verdict.status, verdict.cause) == ("DEGRADED", "reference")
    assert "serial number for the date 2025-03-14" in verdict.mismatches[0].message
    wrong = score(fields, rows=[{"store": "A", "x": "2025-03-15"}, {"store": "B", "x": None}])
    assert (wrong.status, "serial number" in wrong.warnings[0]) == ("FAIL", True)
