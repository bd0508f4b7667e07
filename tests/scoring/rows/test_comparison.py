import json
import random
import threading
from pathlib import Path

import pytest

from runner.scoring.rows import check
from runner.scoring.rows.comparison import RowPair, diff_rows
from tests.support.scoring import case, messages, score

CITIES = [{"city": "Lyon", "orders": 41}, {"city": "Nice", "orders": 17}, {"city": "Metz", "orders": 29}]


def said(expected, actual, **fields):
    return messages(score({"expectedRows": expected, **fields}, rows=actual))


def test_every_case_that_defines_row_comparison():
    examples = json.loads(Path(__file__).with_name("row-comparison.json").read_text(encoding="utf-8"))
    wanted = {each["id"]: "PASS" if each["pass"] else "FAIL" for each in examples}
    assert {each["id"]: score(each["case"], rows=each["actual"]).status for each in examples} == wanted
    for each in examples:  # the dashboard's view, which takes no short cut for identical rows
        assert diff_rows(case(**each["case"]), each["case"]["expectedRows"], each["actual"]).same == each["pass"]


@pytest.mark.parametrize(
    ("expected", "actual", "message"),
    [
        ("Food", "Drink", 'expected "Food", got "Drink"'),
        (100, 101.5, "expected 100.0 ± tol(0.0,0.001), got 101.5"),
        (10_000_000, 0.0001, "expected 1.0E7 ± tol(0.0,0.001), got 1.0E-4"),
        (12, "twelve", "expected numeric 12.0 but actual is not a number: twelve"),
        (1, True, "expected numeric 1.0 but actual is not a number: true"),
        (None, 0, 'expected "", got "0"'),
        ("00420", "420", 'expected "00420", got "420"'),
    ],
)
def test_messages_are_saikus(expected, actual, message):
    found = said([{"netMargin": expected}], [{"Net Margin": actual}], tolerance={"relative": 0.001})
    assert found == [f"rows[0].netMargin: {message}"]


def test_a_wrong_count_is_reported_and_the_overlap_still_compared():
    assert said(CITIES, [{"city": "Lyon", "orders": 40}]) == [
        "rows: expected 3 row(s), got 1",
        "rows[0].orders: expected 41.0 ± tol(0.0,0.0), got 40.0",
    ]


def test_messages_are_capped_and_clipped():
    found = said([{"v": "a"}] * 50, [{"v": "b" * 10_000}] * 50)
    assert found[10:] == ["rows: and 40 more"]
    assert max(map(len, found)) < 300


def test_a_column_that_no_row_has_is_reported_once():
    assert said(CITIES, [{"city": row["city"]} for row in CITIES]) == [
        "rows[0].orders: expected key not present in actual row",
        'hint: the reply\'s columns are "city"',
    ]


@pytest.mark.parametrize(
    ("expected", "actual", "hint"),
    [
        (CITIES, CITIES[::-1], "only the order"),
        ([{"v": 2.3456}], [{"v": 2.35}], "only rounding"),
        ([{"region": "East"}], [{"Sales Region": "East"}], "only a column's name differs; columnAliases: {region: [S"),
        (CITIES, [CITIES[0], *CITIES], "only repeated rows"),
    ],
)
def test_a_hint_where_one_thing_explains_it_all(expected, actual, hint):
    assert said(expected, actual)[-1].startswith(f"hint: {hint}")


def test_no_hint_where_more_is_wrong():
    assert "hint" not in str(said([{"v": 2.3456, "w": 1}], [{"v": 2.35, "w": 2}]))


def test_unordered_rows_are_explained_by_the_row_most_like_them():
    actual = [{"city": "Metz", "orders": 30}, {"city": "Lyon", "orders": 41}]
    assert said(CITIES, actual, orderMatters=False) == [
        "rows: expected 3 row(s), got 2",
        'rows[1]: missing row {"city":"Nice","orders":17}',
        "rows[2].orders: expected 29.0 ± tol(0.0,0.0), got 30.0",
    ]


def test_the_diff_gives_the_pairing_and_the_wrong_cells():
    actual = [{"City": "Metz", "Orders": 30}, {"City": "Lyon", "Orders": 41}]
    diff = diff_rows(case(orderMatters=False), CITIES, actual)
    assert diff.pairs == [RowPair(0, 1), RowPair(1, None), RowPair(2, 0, ("orders",))]
    assert diff.headings == {"city": "City", "orders": "Orders"}


def test_a_fan_out_fails_unless_duplicates_are_ignored():
    expected, actual = [{"r": "North"}, {"r": "South"}], [{"r": "North", "n": 1}, {"r": "North"}, {"r": "South"}]
    assert said(expected, actual, orderMatters=False)
    assert not said(expected, actual, orderMatters=False, ignoreDuplicates=True)
    assert said(expected, actual[:2], ignoreDuplicates=True)


def test_only_rows_that_tie_may_swap():
    a, b, c = ({"shop": shop, "Orders": orders} for shop, orders in zip("ABC", (9, 4, 4), strict=True))
    assert not said([a, b, c], [a, c, b], orderBy=["orders"])
    assert said([a, b, c], [c, b, a], orderBy=["orders"])
    assert said([a, b, c], [b, a, c], orderBy=["orders"], tolerance={"absolute": 10})
    assert said([a, b, c], [a, c, b], orderBy=["no such column"])


def test_absent_rows_fail_even_when_none_are_expected():
    assert said([], None) == ["rows: expected 0 row(s), but the reply has no rows"]


class TestMatchingColumnsByValues:
    def said(self, expected, actual):
        return said(expected, actual, matchColumns="values", orderMatters=False)

    def test_renamed_columns_are_found(self):
        assert not self.said(CITIES, [{"n": row["orders"], "x": 0, "town": row["city"]} for row in CITIES[::-1]])

    def test_rows_stay_intact(self):
        crossed = [{"town": row["city"], "n": other["orders"]} for row, other in zip(CITIES, CITIES[::-1], strict=True)]
        assert self.said(CITIES, crossed)

    def test_a_namesake_that_is_no_other_column_is_never_passed_over(self):
        assert self.said([{"total": 5}], [{"total": 6, "other": 5}])
        assert self.said([{"city": "Lyon", "total": 5}], [{"town": "Lyon", "total": 6, "other": 5}])

    def test_a_name_may_stand_for_another_column(self):
        books = [{"name": "Ann", "press_name": "Vega"}, {"name": "Bo", "press_name": "Orion"}]
        assert not self.said(books, [{"author_name": "Bo", "name": "Orion"}, {"author_name": "Ann", "name": "Vega"}])
        assert self.said(books, [{"author_name": "Ann", "name": "Orion"}, {"author_name": "Bo", "name": "Vega"}])
        assert not self.said([{"a": 1, "b": 2, "c": 3}], [{"x": 1, "a": 2, "b": 3}])

    def test_swapped_names_stay_wrong(self):
        assert self.said([{"revenue": 9, "cost": 4}], [{"revenue": 4, "cost": 9}])
        assert self.said([{"city": "Lyon", "revenue": 9, "cost": 4}], [{"town": "Lyon", "revenue": 4, "cost": 9}])

    def test_a_column_serves_once(self):
        assert self.said([{"a": 5, "b": 5}], [{"x": 5, "y": 6}])
        assert not self.said([{"a": 5, "b": 5}], [{"x": 5, "y": 5}])

    def test_columns_with_the_same_values_are_told_apart_by_their_rows(self):
        expected = [{"from": "A", "to": "B"}, {"from": "B", "to": "C"}, {"from": "C", "to": "A"}]
        assert not self.said(expected, [{"end": row["to"], "start": row["from"]} for row in expected])

    def test_one_of_two_that_fit_is_never_picked(self):
        assert self.said([{"total": 5}], [{"x": 5, "y": 5}]) == [
            'rows[0].total: several columns fit this key equally well: "x", "y"'
        ]

    def test_a_wrong_cell_in_a_renamed_column_is_named(self):
        assert self.said([{"total": 5}], [{"sum": 7}]) == ["rows[0].total: expected 5.0 ± tol(0.0,0.0), got 7.0"]

    def test_many_equal_columns_are_not_tried_every_way(self):
        assert not self.said([{f"a{n}": 0 for n in range(30)}], [{f"b{n}": 0 for n in range(30)}])
        assert self.said([{f"a{n}": 0 for n in range(30)}], [{f"b{n}": 0 for n in range(29)}])


def test_the_short_cut_for_renamed_columns_passes_only_what_the_whole_comparison_does():
    draw, names, renamed = random.Random(0), ["a", "A", "a_", "b", "B", "c", "d", ""], 0
    for _ in range(3000):
        width = draw.randint(1, 3)
        cells = [draw.choices([0, 1, True, "x", None], k=width) for _ in range(draw.randint(1, 3))]
        expected, actual = (
            [dict(zip(headings, row, strict=False)) for row in cells]
            for headings in (draw.sample(names, width), draw.sample(names, draw.randint(1, width)))
        )
        aliases = {draw.choice(names[:-1]): [draw.choice(names[:-1])]}
        rules = case(matchColumns=draw.choice(["values", "name"]), columnAliases=aliases)
        if expected != actual and check._identical(rules, expected, actual):
            renamed += 1
            assert diff_rows(rules, expected, actual).same, (rules, expected, actual)
    assert renamed > 300


@pytest.mark.parametrize(("count", "status"), [(2, "DEGRADED"), (3, "DEGRADED"), (4, "FAIL")])
def test_truncated_rows_are_never_compared_as_the_whole(count, status):
    verdict = score({"expectedRows": CITIES}, rows=(CITIES * 2)[:count], rows_truncated=True)
    assert (verdict.status, verdict.cause) == (status, "target" if status == "DEGRADED" else None)


@pytest.mark.parametrize(("copies", "inline"), [(1, True), (100, False)])
def test_only_small_results_are_compared_on_the_loop(monkeypatch, copies, inline):
    threads = []
    monkeypatch.setattr(check, "_identical", lambda *_: threads.append(threading.current_thread()))
    assert not said(CITIES * copies, CITIES * copies)
    assert (threads == [threading.current_thread()]) is inline


def test_true_is_not_one_within_a_list_either():
    assert score({"expectedRows": [{"v": [{"a": True}]}]}, rows=[{"v": [{"a": 1}]}]).status == "FAIL"


@pytest.mark.parametrize(
    ("sql", "same"),
    [("SELECT a.name, b.name FROM a, b", True), ("SELECT name, name_2 FROM a", False), ("SELECT * FROM a", False)],
)
def test_columns_of_one_name_are_told_apart_by_their_values(sql, same):
    expected, actual = [{"name": "Oslo", "name_2": "Ann"}], [{"name": "Ann", "name_2": "Oslo"}]
    assert diff_rows(case(referenceSql=sql), expected, actual).same == same
