"""Whether an answer's prose states the cells of a row, for `rowsInAnswer`."""

import calendar
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from itertools import accumulate, islice
from math import inf
from typing import Any

from runner.core.columns import fold
from runner.core.errors import Fault
from runner.core.outcome import Mismatch
from runner.core.sqltext import without_sql
from runner.core.suite import Case, Row
from runner.core.text import clip, loosely
from runner.scoring.rows.attribution import Attribution, Mention
from runner.scoring.rows.cells import EXACT, Margin, as_text, read_cell
from runner.scoring.rows.durations import WRITTEN_DURATION
from runner.scoring.rows.messages import MOST_MISMATCHES
from runner.scoring.verdict import Verdict, degraded, judged

_SCALES = {"k": 3, "thousand": 3, "m": 6, "mm": 6, "mn": 6, "million": 6, "b": 9, "bn": 9, "billion": 9}
_SCALES |= {"t": 12, "tn": 12, "trillion": 12}
_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_CURRENCY = "[$¢-¥\u20a0-\u20bf]"
_NUMBER = re.compile(
    rf"""(?: (?<![\w%)]) (?P<minus>[-−–]) )?
         (?: (?P<before>{_CURRENCY}) [ ]? (?P<inner>[-−–])? | (?<![\w.]) (?<!\d[,'’]) )
         (?P<figures> (?> \d+ (?:[.,'’]\d+)* | \.\d+ ) )
         (?: [ ]? (?P<scale>{"|".join(_SCALES)}) \b | st\b | nd\b | rd\b | th\b | x\b | (?!\w) )
         (?: [ ]? (?P<after> % | per[ ]?cent\b | {_CURRENCY}(?![ ]?\d) ) )?""",
    re.VERBOSE,
)
_SPACED = re.compile(r"(?<![\d.,])\d{1,3}(?: \d{3})+(?!\d)")  # 1 204 is one number, or two
_FALL = re.compile(r"\b(?:minus|negative|down|f[ae]ll|los[st]|drop|decreas|declin|lower|less|fewer|deficit|shr[ai]nk)")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NO_AMOUNT = re.compile(rf"\d{{4}}-\d\d-\d\d|\b\d\d?:\d\d(?::\d\d)?|\b{_MONTH} \d\d?(?=(?:st|nd|rd|th)?, \d{{4}}\b)")
_LETTER = re.compile("[a-z0-9à-ɏ]")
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
            "answer", f'expected the answer to give "{clip(label)}" the {column} "{clip(value)}", not another row\'s'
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
        lines = [text for line in (unnumbered if items > 1 else answer).splitlines() if (text := _plain(line).strip())]
        self._text = " ".join(lines)
        line_starts = accumulate((len(line) + 1 for line in lines), initial=0)
        self._sentence_starts = sorted({*line_starts, *(found.end() for found in re.finditer("[.!?;] ", self._text))})
        self._durations = {read_cell(found[0]).value for found in WRITTEN_DURATION.finditer(self._text)}
        self._numbers: defaultdict[tuple[Decimal, str | None], list[tuple[Decimal, int]]] = defaultdict(list)
        amounts = _NO_AMOUNT.sub(lambda found: " " * len(found[0]), self._text)  # each number keeps its place
        for text in {amounts, _SPACED.sub(lambda found: found[0].replace(" ", "'"), amounts)}:
            for number, unit, place in _numbers(text):
                half_a_digit = Decimal(5).scaleb(int(number.as_tuple().exponent) - 1) if number else Decimal(0)
                self._numbers[half_a_digit, unit].append((number, place))
        for numbers in self._numbers.values():
            numbers.sort()

    def unstated(self, row: Row) -> list[str]:
        return [column for column, value in row.items() if not self._states(value, fold(column) in self._exact)]

    def exchanged(self, rows: Sequence[Row]) -> Iterator[tuple[str, str, str]]:
        """Each label that is given another row's number, with the column and the number that are its own."""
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
                places: dict[Hashable, set[int]] = {t: set(self._number_places(v, exact)) for t, v in values.items()}
                attribution = Attribution(mentions, places, self._sentence_starts)
                for label, number in dict.fromkeys(zip(cells[label_column], cells[column], strict=True)):
                    if attribution.is_exchanged(label, number):
                        yield label, column, number

    def _mentions(self, labels: set[str]) -> list[Mention]:
        """In order. "New York" is no mention of "York"."""
        spans = sorted(
            (place, -len(phrase), label)
            for label in labels
            for phrase in set(_spellings(_plain(label).strip())) - {""}
            for place in self._phrase_places(phrase)
        )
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
        places = (place for phrase in _spellings(text) for place in self._phrase_places(phrase))
        return not text or cell.value in self._durations or any(True for _ in places)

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
    """Without Markdown's marks of emphasis and escapes."""
    return loosely(re.sub(r"[*`\\]", "", text).replace("_", " ").replace("’", "'"))


def _numbers(text: str) -> Iterator[tuple[Decimal, str | None, int]]:
    """Each number with its unit and place. The exponent of the Decimal is that of the last digit that is shown."""
    for found in _NUMBER.finditer(text):
        unit = found["before"] or found["after"]
        unit = "%" if unit and unit.startswith("per") else unit
        start, end = found.span()
        around = text[max(start - 30, 0) : start].rpartition(". ")[2] + " " + text[end : end + 12]
        may_be_negative = _FALL.search(around) or text[start - 1 : start] + text[end : end + 1] == "()"
        for figures in _figures(found["figures"]):
            number = figures.scaleb(_SCALES[found["scale"]]) if found["scale"] else figures
            if found["minus"] or found["inner"] or may_be_negative:
                yield number.copy_negate(), unit, start
            if not (found["minus"] or found["inner"]):
                yield number, unit, start
    for word in re.finditer(rf"(?<!ty[- ])\b(?:{'|'.join(_WORDS)})\b(?![- ](?:hundred|thousand|[mb]illion))", text):
        yield Decimal(_WORDS.index(word[0])), None, word.start()


def _figures(text: str) -> list[Decimal]:
    """One number or, as in 1,2,3, several."""
    for parts in ([text], text.split(",")):
        values = [read_cell(part).value for part in parts]
        if numbers := [value for value in values if isinstance(value, Decimal)]:
            return numbers
    return []


def _spellings(text: str) -> Iterator[str]:
    yield text
    if text in ("true", "false"):
        yield "yes" if text == "true" else "no"
    if re.match(r"\d{4}-\d\d(-|$)", text):
        with suppress(ValueError):
            yield from _date_spellings(datetime.fromisoformat(text.upper() if len(text) > 7 else f"{text}-01"))


def _date_spellings(moment: datetime) -> Iterator[str]:
    day, year, name = moment.day, moment.year, calendar.month_name[moment.month].lower()
    ordinal = f"{day}{'th' if 10 < day < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"
    dates = [moment.date().isoformat()]
    for month in (name, name[:3], f"{name[:3]}."):
        for each in (day, ordinal):
            dates += [f"{month} {each}, {year}", f"{month} {each} {year}", f"{each} {month} {year}"]
        if day == 1:  # as a month is given after date_trunc
            dates.append(f"{month} {year}")
    if moment.time() == time():
        yield from dates
    else:
        yield from (f"{date}{link}{moment:%H:%M}" for date in dates for link in (" ", "t", ", ", " at "))
