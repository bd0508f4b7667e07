"""`rowsInAnswer` with several rows: each label must get its own number."""

from itertools import permutations

import pytest

from tests.support.scoring import messages, score

SALES = {"EMEA": 1300, "North America": 250, "America": 40}
FIELDS = {"expectedRows": [{"region": name, "sales": n} for name, n in SALES.items()], "rowsInAnswer": True}
LAYOUTS = [
    "EMEA sold {}, North America sold {} and America sold {}.",
    "EMEA {} North America {} America {}",
    "We sold {} in EMEA, {} in North America and {} in America.",
    "EMEA: ${}. North America: ${}. America: ${}. So EMEA leads North America and America.",
    "The regions are America, EMEA and North America.\n1. EMEA - {}\n2. North America - {}\n3. America - {}",
    "| region | sales |\n|---|---|\n| EMEA | {} |\n| North America | {} |\n| America | {} |",
    "| sales | region |\n|---|---|\n| {} | EMEA |\n| {} | North America |\n| {} | America |",
    "EMEA, North America and America sold {}, {} and {} respectively.",
    "| EMEA | North America | America |\n|---|---|---|\n| {} | {} | {} |",
    "## EMEA\n- sales: {}\n\n## North America\n- sales: {}\n\n## America\n- sales: {}",
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_the_right_pairing_passes(layout):
    answers = [layout.format(*numbers) for numbers in permutations(["1,300", 250, 40])]
    assert [score(FIELDS, answer=answer).status for answer in answers] == ["PASS"] + 5 * ["FAIL"]


@pytest.mark.parametrize(
    "answer",
    [
        "EMEA and North America sold 1 300 and 250, and America 40.",
        "EMEA beat North America's 250 with 1.3k. 40 came from America.",
        "The top figure is 1300. That is EMEA. North America had 250, America 40.",
        "EMEA led, followed by North America (250) and America (40). The leader sold 1300.",
        "America (40) is far from the 1300 of EMEA, and North America is at 250.",
    ],
)
def test_other_ways_to_say_it_pass(answer):
    assert score(FIELDS, answer=answer).status == "PASS"


def test_a_year_is_a_label():
    fields = {"expectedRows": [{"year": 2024, "n": 10}, {"year": 2025, "n": 20}], "rowsInAnswer": True}
    assert score(fields, answer="It rose from 10 in 2024 to 20 in 2025.").status == "PASS"
    assert messages(score(fields, answer="2024: 20, 2025: 10"))[0] == (
        'answer: expected the answer to give "2024" the n "10", not another number'
    )


def test_rows_with_two_labels():
    cells = [("EMEA", "hats", 10), ("EMEA", "shoes", 20), ("APAC", "hats", 30), ("APAC", "shoes", 40)]
    fields = {"expectedRows": [dict(zip("rpn", row, strict=True)) for row in cells], "rowsInAnswer": True}
    nested = "EMEA: hats {}, shoes {}. APAC: hats {}, shoes {}."
    pivot = "| | hats | shoes |\n| EMEA | {} | {} |\n| APAC | {} | {} |"
    for layout in (nested, pivot):
        assert score(fields, answer=layout.format(10, 20, 30, 40)).status == "PASS"
        assert score(fields, answer=layout.format(30, 40, 10, 20)).status == "FAIL"


def test_a_number_within_a_label_is_no_amount():
    fields = {"expectedRows": [{"store": "Store 1", "n": 2}, {"store": "Store 2", "n": 1}], "rowsInAnswer": True}
    assert score(fields, answer="Store 1 and Store 2 sold 2 and 1.").status == "PASS"
    assert score(fields, answer="Store 1 sold 1, and Store 2 sold 2.").status == "FAIL"


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("EMEA has 5 and APAC has 9.", "FAIL"),
        ("| EMEA | 9 |\n| APAC | 5 |", "FAIL"),
        ("EMEA and APAC both have 5. EMEA has 100 staff.", "PASS"),
        ("EMEA has 5, as does APAC. APAC has 100 staff.", "PASS"),
        ("Tied at 5: EMEA (100 staff), APAC (200 staff)", "PASS"),
    ],
)
def test_a_number_that_rows_share_does_not_excuse_a_wrong_one(answer, status):
    fields = {"expectedRows": [{"region": "EMEA", "n": 5}, {"region": "APAC", "n": 5}], "rowsInAnswer": True}
    assert score(fields, answer=answer).status == status
