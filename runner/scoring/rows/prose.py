"""Whether an answer's prose states the cells of a row, for `rowsInAnswer`."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from itertools import accumulate, chain, islice
from math import inf
from typing import Any

from runner.core.columns import fold
from runner.core.errors import Fault
from runner.core.outcome import Mismatch
from runner.core.sqltext import without_sql
from runner.core.suite import Case, Row
from runner.core.text import clip
from runner.scoring.rows.attribution import Attribution, Mention
from runner.scoring.rows.cells import EXACT, Margin, as_text, read_cell
from runner.scoring.rows.dates import DATE_FIGURES, WrittenDate, moment_of, written_dates
from runner.scoring.rows.durations import WRITTEN_DURATION
from runner.scoring.rows.messages import MOST_MISMATCHES
from runner.scoring.rows.numbers import numbers_in
from runner.scoring.verdict import Verdict, degraded, judged

_LETTER = re.compile("[a-z0-9à-ɏͰ-ԯ]")
_CODE = re.compile("[A-Z]{1,2}")  # "US", "IT" and "OR" are also words, so their letter case counts
_LIST_NUMBER = re.compile(r"^[ \t]*\d+[.)] ", re.MULTILINE)


def against_prose(case: Case, expected: Sequence[Row], answer: str | None) -> Verdict:
    """This takes a while for a long answer, so call it off the event loop."""
    if not any(as_text(value).strip() for row in expected for value in row.values()):
        return degraded("answer", Fault("rowsInAnswer cannot be checked: the expected rows hold no value", "request"))
    if not answer:
        return judged([Mismatch("answer", "expected the answer to state the rows, got no answer")])
    prose = Prose(case, answer)
    missing = (
        Mismatch("answer", f'expected the answer to state rows[{place}].{column}, "{clip(as_text(row[column]))}"')
        for place, row in enumerate(expected)
        for column in prose.unstated(row)
    )
    exchanged = (
        Mismatch(
            "answer", f'expected the answer to give "{clip(label)}" the {column} "{clip(value)}", not another number'
        )
        for label, column, value in prose.exchanged(expected)
    )
    found = list(islice(missing, MOST_MISMATCHES)) or list(islice(exchanged, MOST_MISMATCHES))
    return judged([*found, Mismatch("hint", f'the answer is "{clip(answer)}"')] if found else [])


class Prose:
    def __init__(self, case: Case, answer: str) -> None:
        self._margin = Margin.of(case.tolerance) if case.tolerance else EXACT
        self._exact = set(map(fold, case.exact_columns))
        unnumbered, items = _LIST_NUMBER.subn("", answer := without_sql(answer))
        lines = [text for line in (unnumbered if items > 1 else answer).splitlines() if (text := _plain(line))]
        self._cased = " ".join(lines)
        lines = [line.casefold() for line in lines]
        self._text = " ".join(lines)
        line_starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
        self._sentence_starts = sorted({*line_starts, *(found.end() for found in re.finditer("[.!?;] ", self._text))})
        self._durations = {read_cell(found[0]).value for found in WRITTEN_DURATION.finditer(self._text)}
        self._dates = defaultdict[date, list[WrittenDate]](list)
        for written in chain.from_iterable(map(written_dates, lines, line_starts)):
            self._dates[written.day].append(written)
        amounts = " ".join(DATE_FIGURES.sub(lambda found: " " * len(found[0]), line) for line in lines)  # in place
        asked = {number.value for number in numbers_in(_plain(case.question).casefold())}
        self._units: dict[int, str | None] = {}  # of the amount at each place
        self._numbers: defaultdict[tuple[Decimal, str | None], list[tuple[Decimal, int]]] = defaultdict(list)
        for number in numbers_in(amounts):
            is_echo = not number.unit and number.value in asked  # "in the last 12 months" does not round 12.3
            self._numbers[Decimal(0) if is_echo else number.rounding, number.unit].append((number.value, number.place))
            if not is_echo:
                self._units[number.place] = number.unit
        for numbers in self._numbers.values():
            numbers.sort()

    def unstated(self, row: Row) -> list[str]:
        return [column for column, value in row.items() if not self._states(value, fold(column) in self._exact)]

    def exchanged(self, rows: Sequence[Row]) -> Iterator[tuple[str, str, str]]:
        """Each label that is given another number, with the column and the number that are its own."""
        if len(rows) < 2:
            return
        cells = {column: [as_text(row.get(column)) for row in rows] for column in rows[0]}
        amounts = [column for column in cells if all(_is_amount(row.get(column)) for row in rows)]
        # Where every column holds numbers, the first says what a row is about, as a year does.
        labels = [column for column in cells if column not in amounts] or amounts[:1]
        for label_column in [column for column in labels if len(set(cells[column])) == len(rows)][:1] or labels:
            mentions = self._mentions(set(cells[label_column]))
            for column in (each for each in amounts if each != label_column):
                exact = fold(column) in self._exact
                values = {text: row.get(column) for text, row in zip(cells[column], rows, strict=True)}
                places = {text: set(self._number_places(value, exact)) for text, value in values.items()}
                attribution = Attribution(self._text, mentions, places, self._sentence_starts)
                pairs = dict.fromkeys(zip(cells[label_column], cells[column], strict=True))
                own = dict(pairs.keys())
                contradicted = attribution.contradicted(own, self._units) if len(own) == len(rows) else set()
                for label, number in pairs:
                    if label in contradicted or attribution.is_exchanged(label, number):
                        yield label, column, number

    def _mentions(self, labels: set[str]) -> list[Mention]:
        """In order. "New York" is no mention of "York"."""
        spans = sorted((place, place - end, label) for label in labels for place, end in self._spans(_plain(label)))
        mentions, outer = list[Mention](), (0, 0)
        for place, minus_length, label in spans:
            if (span := (place, place - minus_length)) == outer or span[1] > outer[1]:
                mentions.append(Mention(*span, label))
                outer = span
        return mentions

    def _states(self, value: Any, exact: bool) -> bool:
        if isinstance(value, list | tuple):
            return all(self._states(item, exact) for item in value)
        cell = read_cell(value)
        if isinstance(cell.value, Decimal) and (not cell.identity or cell.identity == str(cell.value)):
            return any(True for _ in self._number_places(value, exact))
        text = _plain(as_text(value))
        return not text or cell.value in self._durations or any(self._spans(text))

    def _number_places(self, value: Any, exact: bool) -> Iterator[int]:
        cell = read_cell(value)
        if not isinstance(wanted := cell.value, Decimal):
            return
        unit, exact = (None, True) if cell.identity else (cell.unit, exact)  # digits as text are never rounded
        for (rounding, shown), numbers in self._numbers.items():
            if unit and shown and unit != shown:
                continue
            low, high = (wanted, wanted) if exact else self._margin.around(wanted)
            reach = 0 if exact else rounding
            for factor in (1, 100) if shown == "%" and not unit else (1,):  # the share 0.125 is written as 12.5%
                first = bisect_left(numbers, (low * factor - reach, -inf))
                last = bisect_right(numbers, (high * factor + reach, inf))
                yield from (numbers[index][1] for index in range(first, last))

    def _spans(self, cell: str) -> Iterator[tuple[int, int]]:
        """Where a cell that is no number is stated."""
        text = cell.casefold()
        if moment := moment_of(text):
            yield from ((each.place, each.end) for each in self._dates.get(moment.date(), ()) if each.states(moment))
            return
        for phrase in filter(None, (text, {"true": "yes", "false": "no"}.get(text))):
            for place in self._phrase_places(phrase):
                if not _CODE.fullmatch(cell) or self._cased.startswith(cell, place):
                    yield place, place + len(phrase)

    def _phrase_places(self, phrase: str) -> Iterator[int]:
        """As whole words, so that "female" does not state "male". Scripts that have no spaces have no such bounds."""
        place = -1
        while (place := self._text.find(phrase, place + 1)) >= 0:
            end = place + len(phrase)
            if not _LETTER.search(self._text[max(place - 1, 0) : place] + self._text[end : end + 1]):
                yield place


def _is_amount(value: Any) -> bool:
    cell = read_cell(value)
    return value is None or (isinstance(cell.value, Decimal) and cell.identity in (None, "", str(cell.value)))


def _plain(text: str) -> str:
    """Without Markdown's marks of emphasis and escapes, and such that folding its case moves no letter."""
    text = re.sub(r"[*`\\]", "", unicodedata.normalize("NFKC", text)).replace("_", " ").replace("’", "'")
    if len(text.casefold()) != len(text):
        text = "".join(each if len(each.casefold()) == 1 else each.casefold() for each in text)
    return " ".join(text.split())
