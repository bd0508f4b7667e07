"""The dates that a line of prose states. The text is in lower case."""

import calendar
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time
from typing import NamedTuple

_MONTHS = {name.lower(): n for names in (calendar.month_name, calendar.month_abbr) for n, name in enumerate(names) if n}
_MONTHS["sept"] = 9
_MONTH = rf"\b(?:{'|'.join(_MONTHS)})\b\.?"
_TH = "(?:st|nd|rd|th)"
_NO_FIGURE = r"(?<![\w.,$])(?<!\d{4} )(?<!\d{4}: )"  # the 10 of "Jan 2025: 10 Feb 2025: 20" is no day
_CLOCK = r"(?:(?:t| |, |,? at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?(?: ?(?P<half>[ap])\.?m\b)?)?"
_FORMS = [  # a text that one of these takes is hidden from the later ones
    re.compile(rf"{form}(?!\d){_CLOCK}")
    for form in (
        r"(?<!\d)(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)",
        r"(?<![\d/])(?P<day>1[3-9]|[23]\d)[/.](?P<month>\d\d?)[/.](?P<year>\d{4})",  # 03/01/2025 has two readings
        r"(?<![\d/])(?P<month>\d\d?)/(?P<day>1[3-9]|[23]\d)/(?P<year>\d{4})",
        rf"(?P<month>{_MONTH}) (?P<day>\d\d?){_TH}?,? (?P<year>\d{{4}})",
        rf"{_NO_FIGURE}(?P<day>\d\d?){_TH}?(?: of | |-)(?P<month>{_MONTH})(?:,? |-)(?P<year>\d{{4}})",
        rf"(?P<month>{_MONTH})(?:,? | of |-)(?P<year>\d{{4}})",
        r"(?<![\d-])(?P<year>\d{4})-(?P<month>\d\d)(?!-)",
    )
]
# The figures of dates and times that are no amounts. A year that stands apart still says which year it is.
DATE_FIGURES = re.compile(
    rf"""\d{{4}}[-/]\d\d[-/]\d\d | \b\d\d?/\d\d?/(?=\d{{4}}\b) | \b\d\d?:\d\d(?::\d\d)?
       | {_MONTH}[ ]\d\d?(?={_TH}\b|,[ ]\d{{4}}\b) | \b(?:on|since|until|as[ ]of)[ ]{_MONTH}[ ]\d\d?\b(?![.,]\d)
       | {_NO_FIGURE.replace(" ", "[ ]")} \d\d?{_TH}?(?=(?:[ ]of[ ]|[ -]){_MONTH},?[ -]\d{{4}}\b)""",
    re.VERBOSE,
)


class WrittenDate(NamedTuple):
    place: int
    end: int
    day: date  # the first, where only a month is given, as after date_trunc
    clock: str  # as much of 14:30:00 as is shown

    def states(self, moment: datetime) -> bool:
        if moment.date() != self.day:
            return False
        return moment.time() == time() or (bool(self.clock) and f"{moment:%H:%M:%S}".startswith(self.clock))


def written_dates(line: str, offset: int) -> Iterator[WrittenDate]:
    for form in _FORMS if re.search(r"\d{4}", line) else ():
        for found in form.finditer(line):
            month = _MONTHS.get(found["month"].rstrip(".")) or int(found["month"])
            with suppress(ValueError):
                day = date(int(found["year"]), month, int(found.groupdict().get("day", 1)))
                yield WrittenDate(offset + found.start(), offset + found.end(), day, _clock(found))
        line = form.sub(lambda found: "#" * len(found[0]), line)


def moment_of(cell: str) -> datetime | None:
    """The time that a cell holds. `2025-03` is the first of that month."""
    if re.match(r"\d{4}-\d\d(-|$)", cell):
        with suppress(ValueError):
            return datetime.fromisoformat(cell.upper() if len(cell) > 7 else f"{cell}-01")
    return None


def _clock(found: re.Match[str]) -> str:
    if not found["hour"]:
        return ""
    hour = int(found["hour"]) % 12 + 12 * (found["half"] == "p") if found["half"] else int(found["hour"])
    return ":".join(filter(None, (f"{hour:02}", found["minute"], found["second"])))
