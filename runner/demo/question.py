"""Parses a question for the demo agent. Unknown words are ignored.

Measures   the names in `vocabulary.MEASURES`; a question with none continues the one before it, or is refused
Grouping   by X, by X and Y, pivoted by X, for the names in `vocabulary.DIMENSIONS`
Filters    the name of a region, country, city, category or channel
Dates      this month, last fiscal quarter, last 7 days, 2024, Q4 FY2024
Units      in seconds, in minutes, in hours, in days
Formulas   two measures joined by minus, plus, per or as a percentage of, and then perhaps: called NAME
Order      highest, lowest, top 3, and newest first for a pivot of dates
Other      map, trend, sample of 5
"""

import re
from dataclasses import dataclass, replace

from runner.demo.periods import Period, find_period
from runner.demo.vocabulary import DIMENSIONS, MEASURES, OPERATORS, SECONDS, VALUES

_MEASURE = "|".join(MEASURES)
_DIMENSION = "|".join(DIMENSIONS)
_GROUPING = rf"\b(pivoted )?by (?:store )?({_DIMENSION})\b(?: and ({_DIMENSION})\b)?"
_FORMULA = rf"\b({_MEASURE})s? ({'|'.join(OPERATORS)}) ({_MEASURE})s?(?:,? called (\w+))?"


@dataclass(frozen=True)
class Formula:
    """A field that the question itself defines, such as "revenue minus cost, called margin"."""

    left: str
    operator: str
    right: str
    name: str


@dataclass(frozen=True)
class Question:
    measures: tuple[str, ...] = ()
    formula: Formula | None = None
    dimensions: tuple[str, ...] = ()
    pivot: str | None = None
    values: tuple[str, ...] = ()  # to filter on
    period: Period | None = None
    unit: str | None = None
    ranking: str | None = None  # ASC or DESC, by the last figure
    limit: int | None = None

    def following(self, earlier: "Question") -> "Question":
        """A follow-up changes only what it mentions. It names no measure, unless the earlier question lacked one."""
        if self.measures and earlier.measures:
            return self
        return replace(earlier, **{name: value for name, value in vars(self).items() if value})


def parse(text: str, *, buggy: bool = False) -> Question:
    text = " ".join(text.lower().replace("sales", "revenue").split())
    groupings = re.findall(_GROUPING, text)
    top = re.search(r"\btop (\d{1,6})\b", text)
    unit = re.search(rf"\bin ({'|'.join(SECONDS)})\b", text)
    measures = re.findall(rf"\b({_MEASURE})s?\b", re.sub(_GROUPING, "", text))
    return Question(
        measures=tuple(dict.fromkeys(measures)),
        formula=_formula(text),
        dimensions=tuple(dict.fromkeys(name for pivoted, *names in groupings if not pivoted for name in names if name)),
        pivot=next((name for pivoted, name, _ in groupings if pivoted), None),
        values=tuple(value for value in VALUES if re.search(rf"\b{value.lower()}\b", text)),
        period=find_period(text, buggy=buggy),
        unit=unit[1] if unit else None,
        ranking="DESC" if top or "highest" in text else "ASC" if "lowest" in text else None,
        limit=int(top[1]) if top else None,
    )


def _formula(text: str) -> Formula | None:
    if not (found := re.search(_FORMULA, text)):
        return None
    left, operator, right, name = found.groups()
    return Formula(left, operator, right, name or found[0].replace(" ", "_"))
