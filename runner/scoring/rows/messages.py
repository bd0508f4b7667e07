"""A difference in rows as Saiku's mismatch messages, with a hint where one small thing explains it all."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import islice, zip_longest
from typing import Any

from runner.core.errors import Fault
from runner.core.outcome import Mismatch
from runner.core.text import clip
from runner.scoring.rows.cells import Margin, as_text, read_cell
from runner.scoring.rows.comparison import RowComparison, RowDiff

MOST_MISMATCHES = 10


def explain(comparison: RowComparison, diff: RowDiff) -> list[Mismatch]:
    """Say how the rows differ, given that they do."""
    findings = _findings(comparison, diff)
    mismatches = [_mismatch(comparison, diff, *finding) for finding in islice(findings, MOST_MISMATCHES)]
    if more := sum(1 for _ in findings):
        mismatches.append(Mismatch("rows", f"and {more:,} more"))
    expected = sum(each.expected is not None for each in diff.pairs)
    actual = sum(each.actual is not None for each in diff.pairs)
    if expected != actual:
        mismatches.insert(0, row_count(expected, actual))
    with suppress(Fault):  # rows that are too many to pair out of order go without
        if hint := _hint(comparison, diff):
            mismatches.append(Mismatch("hint", hint))
    return mismatches


def row_count(expected: int, actual: int) -> Mismatch:
    return Mismatch("rows", f"expected {expected} row(s), got {actual}")


def _findings(comparison: RowComparison, diff: RowDiff) -> Iterator[tuple[int | None, int | None, str | None]]:
    """Each wrong cell and, where rows are not compared by position, each row with no partner."""
    missing = set()  # a column that no row has is reported once
    name_rows = not comparison.rules.ordered and comparison.expected and comparison.actual
    for expected, actual, wrong in diff.pairs:
        if name_rows and None in (expected, actual):
            yield expected, actual, None
        for column in wrong:
            if column not in missing:
                yield expected, actual, column
            if column not in diff.headings:
                missing.add(column)


def _mismatch(
    comparison: RowComparison, diff: RowDiff, expected: int | None, actual: int | None, column: str | None
) -> Mismatch:
    if expected is None:
        return Mismatch("rows", f"unexpected row {clip(as_text(comparison.actual[actual or 0]))}")
    if actual is None or column is None:
        return Mismatch(f"rows[{expected}]", f"missing row {clip(as_text(comparison.expected[expected]))}")
    path, row = f"rows[{expected}].{column}", comparison.actual[actual]
    if column in diff.ambiguous:
        return Mismatch(path, f"several columns fit this key equally well: {listed(diff.ambiguous[column])}")
    if diff.headings.get(column) not in row:
        return Mismatch(path, "expected key not present in actual row")
    margin = comparison.rules.margin(column)
    return Mismatch(path, _cell_message(comparison.expected[expected][column], row[diff.headings[column]], margin))


def _cell_message(expected: Any, actual: Any, margin: Margin) -> str:
    wanted, got = read_cell(expected), read_cell(actual)
    units_differ = wanted.unit and got.unit and wanted.unit != got.unit
    if isinstance(wanted.value, str) or (wanted.identity and got.identity) or units_differ:
        return _text_message(as_text(expected).strip(), as_text(actual).strip())
    if isinstance(got.value, str):
        shown = "null" if actual is None else clip(as_text(actual))
        return f"expected numeric {_java(wanted.value)} but actual is not a number: {shown}"
    tolerance = f"tol({_java(margin.absolute)},{_java(margin.relative)})"
    return f"expected {_java(wanted.value)} ± {tolerance}, got {_java(got.value)}"


def _text_message(expected: str, actual: str) -> str:
    message = f'expected "{clip(expected)}", got "{clip(actual)}"'
    if expected != actual and clip(expected) == clip(actual):
        place = next(at for at, (one, other) in enumerate(zip_longest(expected, actual), 1) if one != other)
        return f"{message}, which differ from character {place:,}"
    return message


def _java(number: Decimal) -> str:
    """As Java prints a double, such as 100.0 or 1.0E7, but with every digit kept."""
    plain = not number or not number.is_finite() or -3 <= number.adjusted() < 7
    digits, _, exponent = format(number, "f" if plain else "e").partition("e")
    whole, _, fraction = digits.partition(".")
    return clip(f"{whole}.{fraction.rstrip('0') or 0}") + (f"E{int(exponent)}" if exponent else "")


def _hint(comparison: RowComparison, diff: RowDiff) -> str | None:
    rules = comparison.rules

    def relaxed(**changes: Any) -> RowDiff:
        return RowComparison(replace(rules, **changes), comparison.expected, comparison.actual).diff()

    if any(None in (each.expected, each.actual) for each in diff.pairs):
        repeats = not rules.distinct and relaxed(distinct=True).same
        return "only repeated rows differ, as when a join fans out; ignoreDuplicates allows that" if repeats else None
    if diff.ambiguous:
        return None
    if missing := {column for each in diff.pairs for column in each.wrong if column not in diff.headings}:
        if not rules.by_values and (renamed := relaxed(by_values=True)).same:
            aliases = ", ".join(f"{column}: [{clip(renamed.headings[column])}]" for column in sorted(missing))
            return f"only a column's name differs; columnAliases: {{{aliases}}} accepts it"
        return f"the reply's columns are {listed(list(comparison.actual[0])) or 'none'}"
    if _only_rounding(comparison, diff):
        return "only rounding differs; a tolerance allows that"
    if rules.ordered and len(diff.pairs) > 1 and relaxed(ordered=False).same:
        return "only the order of the rows differs; see orderMatters, and orderBy for ties"
    return None


def _only_rounding(comparison: RowComparison, diff: RowDiff) -> bool:
    return all(
        _rounds_to(comparison.expected[expected][column], comparison.actual[actual].get(diff.headings[column]))
        for expected, actual, wrong in diff.pairs
        for column in wrong
        if expected is not None and actual is not None
    )


def _rounds_to(expected: Any, actual: Any) -> bool:
    """Whether the number with fewer decimals is the other one, rounded."""
    first, second = read_cell(expected).value, read_cell(actual).value
    if isinstance(first, str) or isinstance(second, str) or first == second:
        return False
    decimals = min(len(f"{number:f}".partition(".")[2].rstrip("0")) for number in (first, second))
    return abs(first - second) <= Decimal("0.5").scaleb(-decimals)


def listed(names: list[str]) -> str:
    return clip(", ".join(f'"{name}"' for name in names), 400)
