"""Whether an answer's prose states the cells of a row, for `rowsInAnswer`."""

import calendar
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from itertools import islice
from typing import Any

from runner.core.columns import fold
from runner.core.errors import Fault
from runner.core.outcome import Mismatch
from runner.core.sqltext import without_sql
from runner.core.suite import Case, Row
from runner.core.text import clip, loosely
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
    found = list(islice(missing, MOST_MISMATCHES))
    return judged([*found, Mismatch("hint", f'the answer is "{clip(answer)}"')] if found else [])


class Prose:
    def __init__(self, case: Case, answer: str) -> None:
        self._margin = Margin.of(case.tolerance) if case.tolerance else EXACT
        self._exact = set(map(fold, case.exact_columns))
        unnumbered, items = _LIST_NUMBER.subn("", answer := without_sql(answer))
        self._text = _plain(unnumbered if items > 1 else answer)
        self._durations = {read_cell(found[0]).value for found in WRITTEN_DURATION.finditer(self._text)}
        self._numbers: defaultdict[tuple[Decimal, str | None], list[Decimal]] = defaultdict(list)
        amounts = _NO_AMOUNT.sub(" ", self._text)
        for text in {amounts, _SPACED.sub(lambda found: found[0].replace(" ", ""), amounts)}:
            for number, unit in _numbers(text):
                half_a_digit = Decimal(5).scaleb(int(number.as_tuple().exponent) - 1) if number else Decimal(0)
                self._numbers[half_a_digit, unit].append(number)
        for numbers in self._numbers.values():
            numbers.sort()

    def unstated(self, row: Row) -> list[str]:
        return [column for column, value in row.items() if not self._states(value, fold(column) in self._exact)]

    def _states(self, value: Any, exact: bool) -> bool:
        if isinstance(value, list | tuple):
            return all(self._states(item, exact) for item in value)
        cell = read_cell(value)
        if isinstance(cell.value, Decimal):
            if not cell.identity:
                return self._has_number(cell.value, cell.unit, exact)
            if cell.identity == str(cell.value):  # digits as text are a label, which is never rounded
                return self._has_number(cell.value, None, exact=True)
        text = _plain(as_text(value))
        return not text or cell.value in self._durations or any(map(self._has_phrase, _spellings(text)))

    def _has_number(self, wanted: Decimal, unit: str | None, exact: bool) -> bool:
        for (rounding, shown), numbers in self._numbers.items():
            if unit and shown and unit != shown:
                continue
            low, high = (wanted, wanted) if exact else self._margin.around(wanted)
            reach = 0 if exact else rounding
            for factor in (1, 100) if shown == "%" and not unit else (1,):  # the share 0.125 is written as 12.5%
                place = bisect_left(numbers, low * factor - reach)
                if place < len(numbers) and numbers[place] <= high * factor + reach:
                    return True
        return False

    def _has_phrase(self, phrase: str) -> bool:
        """As whole words, so that "female" does not state "male". Scripts that have no spaces have no such bounds."""
        if phrase not in self._text:
            return False
        return re.search(rf"(?<![a-z0-9à-ɏ]){re.escape(phrase)}(?![a-z0-9à-ɏ])", self._text) is not None


def _plain(text: str) -> str:
    """Without Markdown's marks of emphasis and escapes."""
    return loosely(re.sub(r"[*`\\]", "", text).replace("_", " ").replace("’", "'"))


def _numbers(text: str) -> Iterator[tuple[Decimal, str | None]]:
    """Each number with its unit. The exponent of the Decimal is that of the last digit that is shown."""
    for found in _NUMBER.finditer(text):
        unit = found["before"] or found["after"]
        unit = "%" if unit and unit.startswith("per") else unit
        start, end = found.span()
        around = text[max(start - 30, 0) : start].rpartition(". ")[2] + " " + text[end : end + 12]
        may_be_negative = _FALL.search(around) or text[start - 1 : start] + text[end : end + 1] == "()"
        for figures in _figures(found["figures"]):
            number = figures.scaleb(_SCALES[found["scale"]]) if found["scale"] else figures
            if found["minus"] or found["inner"] or may_be_negative:
                yield number.copy_negate(), unit
            if not (found["minus"] or found["inner"]):
                yield number, unit
    for word in re.findall(rf"(?<!ty[- ])\b(?:{'|'.join(_WORDS)})\b(?![- ](?:hundred|thousand|[mb]illion))", text):
        yield Decimal(_WORDS.index(word)), None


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
