"""The matching against brute force, which tries every permutation."""

import random
from itertools import permutations

from hypothesis import given, settings
from hypothesis import strategies as st

from runner.core.suite import Tolerance
from runner.scoring.rows import pairing
from runner.scoring.rows.cells import ABSENT, ANYTHING, Margin, read_cell
from runner.scoring.rows.comparison import diff_rows
from runner.scoring.rows.matching import largest_matching
from runner.scoring.rows.pairing import ColumnPair, pair
from tests.support.scoring import case, messages, score

ODD = ["1", "01", "2", "$1", "1%", "€2", None, "2025-03-01", "2025-03-01T00:00:00Z", "2025-03-01T01:00:00+01:00"]
ODD += ["a", "$100000000", "€100000000"]
NUMBERS = st.integers(-4, 6).map(lambda n: n / 2)
TOLERANCES = st.builds(Tolerance, absolute=st.sampled_from([0, 0.5, 1]), relative=st.sampled_from([0, 0, 0.5, 1, 2]))


@st.composite
def columns(draw):
    sizes, whole = (draw(st.integers(1, 5)), draw(st.integers(1, 5))), draw(st.booleans())

    def column():
        cells = draw(st.sampled_from([NUMBERS, NUMBERS, NUMBERS | st.sampled_from(ODD), st.sampled_from(ODD[:3])]))
        cells = cells.map(lambda value: read_cell(value, whole))
        ragged = draw(st.integers(0, 5)) == 0
        sides = (cells | st.just(gap) if ragged else cells for gap in (ANYTHING, ABSENT))
        lists = (draw(st.lists(side, min_size=size, max_size=size)) for side, size in zip(sides, sizes, strict=True))
        return ColumnPair(Margin.of(draw(TOLERANCES)), *lists)

    return [column() for _ in range(draw(st.integers(1, 3)))]


def most_pairs(takers, items, allowed):
    places = permutations(range(max(takers, items)), takers)
    return max(sum(item < items and allowed(taker, item) for taker, item in enumerate(each)) for each in places)


@settings(max_examples=500)
@given(columns())
def test_pairing_finds_as_many_true_pairs_as_brute_force(columns):
    def allowed(expected, actual):
        return all(column.matches(expected, actual) for column in columns)

    expected, actual = len(columns[0].expected), len(columns[0].actual)
    pairs = pair(columns, range(expected), range(actual))
    assert all(allowed(*rows) for rows in pairs.items())
    assert len(set(pairs.values())) == len(pairs) == most_pairs(expected, actual, allowed)


@settings(max_examples=200)
@given(st.lists(st.integers(0, 63), max_size=6))
def test_the_matching_is_the_largest(options):
    found = largest_matching(options)
    assert all(options[taker] >> item & 1 for taker, item in found.items())
    assert len(set(found.values())) == most_pairs(len(options), 6, lambda taker, item: options[taker] >> item & 1)


ROWS = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=5)


@settings(max_examples=300)
@given(ROWS, st.data(), st.sampled_from(["any order", "ties", "position"]), st.integers(0, 2))
def test_the_verdict_is_that_of_brute_force(rows, data, order, slack):
    expected = sorted(rows)
    nudge = st.sampled_from([0, 0, 1, -1])
    actual = [(k, x + data.draw(nudge), y + data.draw(nudge)) for k, x, y in data.draw(st.permutations(expected))]

    def fits(arranged):
        for place, row in enumerate(arranged):
            (k, x, y), (other_k, other_x, other_y) = expected[row], actual[place]
            if (order == "position" and row != place) or (order == "ties" and k != expected[place][0]):
                return False
            if k != other_k or abs(x - other_x) > slack or abs(y - other_y) > slack:
                return False
        return True

    rules = case(
        orderMatters=order != "any order",
        orderBy=["k"] if order == "ties" else [],
        tolerance={"absolute": slack},
        exactColumns=["k"],
    )
    diff = diff_rows(rules, *([dict(zip("kxy", row, strict=True)) for row in side] for side in (expected, actual)))
    assert diff.same == any(map(fits, permutations(range(len(rows)))))


def crowd(count, reach):
    """Rows that each lie within tolerance of many others, and the same rows moved a little and shuffled."""
    seeded = random.Random(1)
    expected = [{"x": seeded.random(), "y": seeded.random()} for _ in range(count)]
    actual = [{name: value + seeded.uniform(-reach, reach) for name, value in row.items()} for row in expected]
    seeded.shuffle(actual)
    return {"expectedRows": expected, "orderMatters": False, "tolerance": {"absolute": 0.1}}, actual


def test_ten_thousand_near_equal_rows_are_paired():
    fields, actual = crowd(10_000, 0.099)
    assert score(fields, rows=actual).status == "PASS"
    assert score(fields, rows=[*actual[1:], {"x": 5, "y": 0.5}]).status == "FAIL"


def test_too_many_near_equal_rows_get_no_verdict_unless_their_count_is_wrong(monkeypatch):
    monkeypatch.setattr(pairing, "LARGEST_BLOCK", 100)
    fields, actual = crowd(300, 0.099)
    verdict = score(fields, rows=actual)
    assert (verdict.status, verdict.cause) == ("DEGRADED", "reference")
    assert "exactColumns" in verdict.mismatches[0].message
    assert messages(score(fields, rows=actual[1:])) == ["rows: expected 300 row(s), got 299"]
