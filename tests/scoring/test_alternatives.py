"""Several references, and extra columns, on a real SQLite file."""

import pytest
from pydantic import ValidationError

from tests.scoring.test_references import ALL, SUM, shop, shops  # noqa: F401
from tests.support.scoring import case, messages, score

# ruff: noqa: F811

pytestmark = pytest.mark.anyio

TOP_TWO = f"{ALL} ORDER BY total DESC LIMIT 2"
BROKEN = "SELECT typo FROM sales"


def test_a_single_reference_is_text_however_it_is_written():
    assert case(referenceSql=[SUM]).reference_sql == SUM
    assert case(referenceSql=[SUM]).model_dump_json(exclude_defaults=True) == (
        f'{{"name":"case","question":"?","referenceSql":"{SUM}"}}'
    )
    with pytest.raises(ValidationError, match="lists no query"):
        case(referenceSql=[])


@pytest.mark.parametrize(
    ("sql", "rows", "status", "index"),
    [
        ([SUM, ALL], [{"total": 190}], "PASS", 0),
        ([SUM, ALL], shops("DCBA"), "PASS", 1),
        ([f"{ALL} ORDER BY total", ALL], shops("ADBC"), "PASS", 1),
        ([ALL + " LIMIT 0", f"{ALL} ORDER BY total"], shops("ADBC"), "FAIL", 1),
        ([SUM, TOP_TWO], shops("AB"), "PASS", 1),
        ([SUM, TOP_TWO], shops("AC"), "PASS", 1),
        ([SUM, TOP_TWO, ALL], shops("AD"), "FAIL", 1),
        ([SUM, TOP_TWO, ALL], shops("ABD"), "FAIL", 2),
        ([ALL, SUM], [{"total": 1}], "FAIL", 1),
        ([BROKEN, SUM], [{"total": 190}], "PASS", 1),
        ([SUM, BROKEN], [{"total": 1}], "DEGRADED", 1),
    ],
)
async def test_each_reference_has_its_own_order_and_ties(shop, sql, rows, status, index):
    verdict = await shop.score(sql, rows)
    assert (verdict.status, verdict.reference_index) == (status, index)
    assert verdict.reference_rows == verdict.rows_by_reference[index]


async def test_a_failure_names_the_closest_reference(shop):
    assert messages(await shop.score([SUM, ALL], shops("ABC"))) == [
        "rows: expected 4 row(s), got 3",
        'rows[3]: missing row {"shop":"D","total":10}',
        "hint: none of the 2 references matches; number 2 is closest",
    ]


async def test_a_pass_warns_of_a_broken_reference_and_takes_no_second_look(shop):
    verdict = await shop.score([ALL, BROKEN, SUM], [{"total": 190}])
    assert shop.queries == [ALL, BROKEN, SUM]
    assert verdict.warnings[0].startswith("reference 2 failed to execute")


@pytest.mark.parametrize(("total", "status"), [(180, "PASS"), (185, "DEGRADED")])
async def test_each_reference_gets_a_second_look(shop, total, status):
    verdict = await shop.score(["SELECT 1 AS total", SUM], [{"total": total}], "DELETE FROM sales WHERE shop = 'D'")
    assert (verdict.status, verdict.reference_index) == (status, 1)


@pytest.mark.parametrize(
    ("rows", "found"),
    [
        ([{"a": 1}], []),
        ([{"A": 1}], []),
        ([{"a": 1, "b": None}], ['columns: expected 1 column(s), got 2: "a", "b"']),
    ],
)
def test_extra_columns_can_fail_written_rows(rows, found):
    assert messages(score({"expectedRows": [{"a": 1}], "extraColumns": "fail"}, rows=rows)) == found


@pytest.mark.parametrize("names", ["AB", "AC"])
async def test_a_tie_does_not_excuse_an_extra_column(shop, names):
    wide = [row | {"rank": 0} for row in shops(names)]
    assert (await shop.score(TOP_TWO, wide)).status == "PASS"
    assert (await shop.score(TOP_TWO, shops(names), extraColumns="fail")).status == "PASS"
    assert [each.path for each in (await shop.score(TOP_TWO, wide, extraColumns="fail")).mismatches] == ["columns"]


async def test_an_extra_column_fails_even_where_the_rows_cannot_be_checked(shop):
    verdict = await shop.score(SUM, [{"total": 1, "n": 4}], "DELETE FROM sales WHERE shop = 'D'", extraColumns="fail")
    assert verdict.status == "FAIL"


async def test_a_wider_reference_allows_its_columns(shop):
    verdict = await shop.score(["SELECT shop FROM sales", ALL], shops("ABCD"), extraColumns="fail")
    assert (verdict.status, verdict.reference_index) == ("PASS", 1)
