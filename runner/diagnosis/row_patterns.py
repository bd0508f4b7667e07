"""Causes that two results show by themselves, with no query: a factor, rounding, a shifted period, missing rows."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from decimal import Decimal

from runner.core.errors import Fault
from runner.core.explanation import Explanation, FailureCause
from runner.core.suite import Case, Row
from runner.core.text import clip, count
from runner.diagnosis.dates import DIRECTIONS, UNITS, shifted
from runner.scoring.rows.cells import NOISE, as_text, read_cell
from runner.scoring.rows.comparison import RowComparison, RowDiff
from runner.scoring.rows.rules import RowRules

MOST_NAMED = 3  # rows in a sentence
# One number differs from another by some factor in any case, so for a single value only these count.
KNOWN_FACTORS = {
    **dict.fromkeys((10, 1_000, 1_000_000), "as in another unit"),
    **dict.fromkeys((7, 12, 24, 60, 1_440, 3_600, 86_400), "as in another unit of time"),
    100: "as between a share and a percentage, or dollars and cents",
}
_PERIOD = re.compile(r"((?:19|20)\d\d)(?:-(\d\d)(?:-(\d\d))?|-?Q([1-4]))?(?:[T ]00:00.*)?")

Pairs = Sequence[tuple[Decimal, Decimal]]  # expected and actual numbers


def row_pattern(case: Case, expected: list[Row], actual: list[Row]) -> Explanation | None:
    """It takes a while for large results, so call it off the event loop."""
    if not (expected and actual):
        return None
    with suppress(Fault):  # too many rows to pair
        rows = _Rows(case, expected, actual)
        patterns = (_order, _columns, _repeats, _finer_groups, _numbers, _period, _missing_or_extra)
        return next(filter(None, (pattern(rows) for pattern in patterns)), None)
    return None


class _Rows:
    def __init__(self, case: Case, expected: list[Row], actual: list[Row]) -> None:
        self.case, self.expected, self.actual = case, expected, actual
        self.rules = RowRules.of(case, expected)
        self.names = list(expected[0])
        self.unordered = self.diff(expected, actual)
        self.headings = self._headings()
        # The reply's rows under the expected names, or none if it lacks one of those columns.
        complete = len(self.headings) == len(self.names)
        self.renamed = [{name: row.get(self.headings[name]) for name in self.names} for row in actual if complete]
        numeric = [name for name in self.names if all(_number(row.get(name)) is not None for row in expected[:100])]
        self.labels = [name for name in self.names if name not in numeric] or self.names[:-1][:1]

    def diff(self, expected: Sequence[Row], actual: Sequence[Row], **rules: bool) -> RowDiff:
        return RowComparison(replace(self.rules, **{"ordered": False, **rules}), expected, actual).diff()  # type: ignore[arg-type]

    def label(self, row: Row, *, whole: bool = False) -> str:
        names = self.labels if self.labels and not whole else self.names
        return clip(", ".join(as_text(row.get(name)) or "NULL" for name in names), 60)

    def _headings(self) -> dict[str, str]:
        """As scoring pairs the columns, and by position where their values gave it nothing to go by."""
        found = dict(self.unordered.headings)
        names = [name for name in self.names if name not in found]
        left = [heading for heading in self.actual[0] if heading not in found.values()]
        return (
            found | dict(zip(names, left, strict=True)) if self.rules.by_values and len(names) == len(left) else found
        )


def _found(cause: FailureCause, summary: str, shared: str) -> Explanation:
    return Explanation(causes=(cause,), summary=summary, shared=(shared,))


def _order(rows: _Rows) -> Explanation | None:
    if not (rows.unordered.same and rows.rules.ordered) or rows.diff(rows.expected, rows.actual, ordered=True).same:
        return None
    if rows.diff(rows.expected, rows.actual[::-1], ordered=True).same:
        return _found("order", "Has the right rows in reverse order.", "sort in the wrong direction")
    return _found("order", "Has the right rows in another order.", "sort by the wrong key")


def _columns(rows: _Rows) -> Explanation | None:
    if rows.unordered.same:
        extra = [heading for heading in rows.actual[0] if heading not in rows.headings.values()]
        summary = f"Has the right rows, but adds {_named('the column', extra)}."
        return _found("columns", summary, "add a column") if extra else None
    missing = [name for name in rows.names if name not in rows.headings]
    present = [{name: row.get(name) for name in rows.headings} for row in rows.expected]
    if not (missing and rows.headings and rows.diff(present, rows.actual).same):
        return None
    if rows.diff(rows.expected, rows.actual, by_values=True).same:
        return _found("columns", f"Has the right values, but no heading {_named('', missing)}.", "misname a column")
    return _found("columns", f"Has the right rows, but lacks {_named('the column', missing)}.", "lack a column")


def _repeats(rows: _Rows) -> Explanation | None:
    got, wanted = len(rows.actual), len(rows.expected)
    if got == wanted or not rows.diff(rows.expected, rows.actual, distinct=True).same:
        return None
    sizes = f"{count(got, 'row')}, where {wanted:,} {'is' if wanted == 1 else 'are'} expected"
    if got < wanted:
        return _found("distinct", f"Merges rows that should be repeated, as DISTINCT does: {sizes}.", "add DISTINCT")
    summary = f"Has the right rows, but repeats some, as a missing DISTINCT or a join does: {sizes}."
    return _found("distinct", summary, "repeat rows")


def _finer_groups(rows: _Rows) -> Explanation | None:
    measures = [name for name in rows.names if name not in rows.labels]
    if len(rows.renamed) <= len(rows.expected) or not measures:
        return None
    totals: dict[tuple[str, ...], Row] = {}
    for row in rows.renamed:
        group = tuple(as_text(row[name]) for name in rows.labels)
        total = totals.setdefault(group, {**row, **dict.fromkeys(measures, Decimal(0))})
        total.update({name: total[name] + (_number(row[name]) or 0) for name in measures})
    if not rows.diff(rows.expected, list(totals.values())).same:
        return None
    summary = f"Is grouped too finely: its {len(rows.actual):,} rows add up to the {len(rows.expected):,} expected."
    return _found("grouping", summary, "group too finely")


def _numbers(rows: _Rows) -> Explanation | None:
    """Every wrong column is off in some regular way, and the other columns are right."""
    if len(rows.renamed) != len(rows.expected):
        return None
    partners = _partners(rows)
    found = []
    for name in rows.names:
        cells = [(read_cell(one.get(name)), read_cell(other[name])) for one, other in partners]
        if all(rows.rules.margin(name).matches(*each) for each in cells):
            continue
        filled = [(one.value, other.value) for one, other in cells if (one.value, other.value) != ("", "")]
        pairs = [(one, other) for one, other in filled if isinstance(one, Decimal) and isinstance(other, Decimal)]
        column = clip(rows.headings[name], 60)
        if len(pairs) < len(filled) or not (pattern := _rounding(column, pairs) or _factor(column, pairs)):
            return None
        found.append(pattern)
    return replace(found[0], summary=" ".join(each.summary for each in found[:MOST_NAMED])) if found else None


def _partners(rows: _Rows) -> list[tuple[Row, Row]]:
    """Rows with the same labels. Among those, and where there are none, they are paired as they come."""

    def by_label(given: list[Row]) -> list[Row]:
        return sorted(given, key=lambda row: [str(read_cell(row.get(name)).value) for name in rows.labels])

    is_measure = any(_number(rows.expected[0].get(name)) is not None for name in rows.labels)
    in_place = is_measure and Counter(map(rows.label, rows.expected)) != Counter(map(rows.label, rows.renamed))
    arrange: Callable[[list[Row]], list[Row]] = list if in_place else by_label
    return list(zip(arrange(rows.expected), arrange(rows.renamed), strict=True))


def _rounding(column: str, pairs: Pairs) -> Explanation | None:
    figures = [got for _, got in pairs if got]
    if not figures and len(pairs) == 1:
        return None
    example = next(f"{_shown(got)} for {_shown(wanted)}" for wanted, got in pairs if got != wanted)
    places = max(map(_places, figures), default=0)
    # A single figure often ends in 0 by chance.
    is_clear = places >= 0 or len(pairs) > 1 or (places < -1 and len(figures[0].normalize().as_tuple().digits) > 1)
    if figures and is_clear and _all_within(pairs, places):
        to = count(places, "decimal place") if places > 0 else f"the nearest {10**-places:,}" if places else "integers"
        return _found("columns", f"Rounds {column} to {to}: {example}.", "round differently")
    if all(got == int(wanted) for wanted, got in pairs):
        summary = f"Drops the fraction of {column}, as integer division does: {example}."
        return _found("columns", summary, "drop a fraction")
    places = max(_places(wanted) for wanted, _ in pairs)
    if places >= 0 and any(got != int(got) for _, got in pairs) and _all_within(pairs, places):
        return _found("columns", f"Does not round {column} as expected: {example}.", "round differently")
    return None


def _factor(column: str, pairs: Pairs) -> Explanation | None:
    wanted, got = max(pairs, key=lambda pair: abs(pair[0]))
    if not (wanted and got):
        return None
    places = max(0, *(_places(each) for _, each in pairs))

    def fits(factor: Decimal) -> bool:
        """Figures that were rounded too may be off by that much, if they still show three digits."""
        scaled = [(one * factor, other) for one, other in pairs]
        is_exact = all(NOISE.matches(read_cell(one), read_cell(other)) for one, other in scaled)
        return is_exact or (abs(got).scaleb(places) >= 100 and _all_within(scaled, places))

    example = f"{_shown(got)} for {_shown(wanted)}"
    if fits(Decimal(-1)):
        return _found("columns", f"Has the wrong sign in {column}: {example}.", "have the wrong sign")
    for size, hint in KNOWN_FACTORS.items():
        for factor, way in ((Decimal(size), "large"), (1 / Decimal(size), "small")):
            if fits(factor):
                summary = f"Gives {column} too {way} by a factor of {size:,}, {hint}: {example}."
                return _found("columns", summary, f"are off by a factor of {size:,}")
    values, factor = {one for one, _ in pairs if one}, got / wanted
    is_telling = len(values) > 1 or (factor <= 5 and abs(wanted) >= 10)  # a lone 2 for 1 shows no pattern
    if factor > 1 and (whole := round(factor)) > 1 and fits(Decimal(whole)) and is_telling:
        summary = f"Gives {column} too large by a factor of {whole:,}, as when a join repeats each row: {example}."
        return _found("joins", summary, "count each row several times")
    if len(values) > 1 and abs(factor - 1) > Decimal("0.001") and fits(factor):
        summary = f"Gives {column} multiplied by a constant factor of {float(factor):.4g}: {example}."
        return _found("columns", summary, "are off by a constant factor")
    return None


def _period(rows: _Rows) -> Explanation | None:
    """The dates of the reply are the expected ones, all moved by the same step."""
    for name in rows.names if len(rows.renamed) == len(rows.expected) else ():
        wanted, got = (_days(given, name) for given in (rows.expected, rows.renamed))
        if not (wanted and got) or wanted.keys() == got.keys():
            continue
        for unit, (direction, sign), steps in ((u, d, n) for n in (1, 2, 3) for u in UNITS for d in DIRECTIONS.items()):
            if {shifted(day, unit, sign * steps) for day in wanted} == got.keys():
                step = f"a {unit}" if steps == 1 else count(steps, unit)
                summary = f"Has its period shifted {step} {direction}: {_span(got)}, where {_span(wanted)} is expected."
                return _found("filter", summary, "take the wrong period")
    return None


def _missing_or_extra(rows: _Rows) -> Explanation | None:
    """The rows of one side are all among those of the other."""
    diff = rows.diff(rows.expected, rows.renamed) if rows.renamed else None
    if diff is None or diff.same or any(pair.wrong for pair in diff.pairs):
        return None
    missing = [pair.expected for pair in diff.pairs if pair.actual is None and pair.expected is not None]
    extra = [pair.actual for pair in diff.pairs if pair.expected is None and pair.actual is not None]
    got, wanted = len(rows.actual), len(rows.expected)
    is_sorted = bool(rows.rules.ordered and (rows.rules.order_by or rows.case.references))
    if is_sorted and missing and missing[0] == got:
        return _found("limit", f"Stops after the first {got:,} of the {wanted:,} expected rows.", "stop too early")
    if is_sorted and extra and extra[0] == wanted and any("limit" in sql.lower() for sql in rows.case.references):
        return _found("limit", f"Goes on past the {count(wanted, 'expected row')}, to {got:,}.", "lack a LIMIT")
    odd = [rows.expected[n] for n in missing] or [rows.renamed[n] for n in extra]
    is_key = all(len(set(map(rows.label, each))) == len(each) for each in (rows.expected, rows.renamed))
    noun = "group" if is_key and 0 < len(rows.labels) < len(rows.names) else "row"
    names = _named(f"the {noun}", list(dict.fromkeys(rows.label(row, whole=not is_key) for row in odd)))
    measures = [row.get(name) for row in odd for name in rows.names if name not in rows.labels]
    cause: FailureCause = "joins" if measures and not any(measures) else "filter"  # empty groups need an outer join
    if missing:
        return _found(cause, f"Is missing {names}; its other rows are right.", f"are missing some {noun}s")
    return _found(cause, f"Has all the expected rows, but adds {names}.", f"have extra {noun}s")


def _named(noun: str, names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    listed = ", ".join(f'"{clip(name, 60)}"' for name in names[:MOST_NAMED])
    return f"{noun}{'s' * bool(noun and len(names) > 1)} {listed}{more}".lstrip()


def _number(value: object) -> Decimal | None:
    number = read_cell(0 if value is None else value).value
    return number if isinstance(number, Decimal) else None


def _places(number: Decimal) -> int:
    return -int(number.normalize().as_tuple().exponent)


def _all_within(pairs: Pairs, places: int) -> bool:
    """Whether each differs from its partner by no more than rounding to this many places can make it."""
    return all(abs(one - other) <= Decimal("0.5000001").scaleb(-places) for one, other in pairs)


def _shown(number: Decimal) -> str:
    return f"{float(number):,.10g}"


def _days(rows: Sequence[Row], name: str) -> dict[date, str]:
    """The first day of each period in a column, with its label. Empty unless all of its cells are periods."""
    days = {}
    for label in (as_text(row.get(name)) for row in rows):
        if not (found := _PERIOD.fullmatch(label)) or (label.isdigit() and not re.search("year|yr|fy", name.lower())):
            return {}
        try:
            days[date(int(found[1]), int(found[2] or int(found[4] or 1) * 3 - 2), int(found[3] or 1))] = label[:10]
        except ValueError:
            return {}
    return days


def _span(days: dict[date, str]) -> str:
    return " to ".join(dict.fromkeys((days[min(days)], days[max(days)])))
