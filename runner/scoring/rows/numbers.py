"""The numbers that prose states. The text is in lower case."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from runner.scoring.rows.cells import read_cell

_SCALES = {"k": 3, "thousand": 3, "m": 6, "mm": 6, "mn": 6, "million": 6, "b": 9, "bn": 9, "billion": 9}
_SCALES |= {"t": 12, "tn": 12, "trillion": 12}
_CURRENCY = "[$¢-¥\u20a0-\u20bf]"
_CODE = "(?:usd|eur|gbp|chf|jpy|inr|cad|aud)"
_MINUS = "[-−–\u2010]"
_NUMBER = re.compile(
    rf"""(?: (?<![\w%)]) (?P<minus>{_MINUS} | (?:minus|negative)[ ]) )?
         (?: (?: (?P<before>{_CURRENCY}) | \b{_CODE} ) [ ]? (?P<inner>{_MINUS})? | (?<![\w.]) (?<!\d[,']) )
         (?P<figures> (?> \d+ (?:[.,']\d+)* | \.\d+ ) )
         (?: [ ]? (?P<scale>{"|".join(_SCALES)}) \b
           | (?: st|nd|rd|th|x | {_CODE} | k?g|lbs?|[kc]m|m?s|min|h|hrs?|[kmgt]b|pp|bps ) \b | (?!\w) )
         (?: [ ]? (?P<after> % | per[ ]?cent\b | pct\b | {_CURRENCY}(?![ ]?\d) ) )?""",
    re.VERBOSE,
)
_SPACED = re.compile(r"(?<![\d.,])\d{1,3}(?: \d{3})+(?!\d)")  # 1 204 is one number, or two
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_WORDS = {word: n for n, word in enumerate(_SMALL)} | {word: 10 * n for n, word in enumerate(_TENS, 2)}
_IN_WORDS = re.compile(
    rf"""\b(?: (?:no|any|which|this|that|each|another)[ ]one | (?<!only[ ])(?<!just[ ])one[ ]of  # these count nothing
             | (?:hundred|thousand)[ ](?:and[ ])?[a-z-]+  # and these are too large to read
             | (?P<words> (?> (?:{"|".join(_TENS)}) (?:[- ](?:{"|".join(_SMALL[1:10])})\b)? ) | {"|".join(_SMALL)} )
               (?![- ](?:hundred|thousand|[mb]illion)) )\b""",
    re.VERBOSE,
)
_DIRECTION = re.compile(
    r"""\b(?: (?P<fall> minus | negative | down(?:turn|ward)? | f[ae]ll\w* | los(?:[st]|ses|ing) | drop(?:s|ped|ping)?
                      | decreas\w+ | declin\w+ | lower | less | fewer | below | deficit | shr[aiu]nk\w* | reduc\w+
                      | contract(?:ed|ion) | dip(?:ped)? | slipped )
            | up | r[io]se[ns]? | rising | gr[eo]w[ns]? | increas\w+ | gain\w* | higher | above | climbed )\b""",
    re.VERBOSE,
)
_CLAUSE_END = re.compile(r"[.!?;] |\b(?:but|while|whereas)\b")
_PHRASE_END = re.compile(rf"{_CLAUSE_END.pattern}|\band\b|\d")


class Number(NamedTuple):
    value: Decimal  # its exponent is that of the last digit that is shown
    unit: str | None
    place: int

    @property
    def rounding(self) -> Decimal:
        """How far the true value may be. Every share is near 0 or 1, so those are taken as they stand."""
        exponent = int(self.value.as_tuple().exponent)
        is_count = not self.unit and exponent == 0 and self.value.copy_abs() == 1
        return Decimal(5).scaleb(exponent - 1) if self.value and not is_count else Decimal(0)


def numbers_in(text: str) -> Iterator[Number]:
    """Every reading of each number."""
    for reading in {text, _SPACED.sub(lambda found: found[0].replace(" ", "'"), text)}:
        for found in _NUMBER.finditer(reading):
            yield from _readings(found)
    for found in _IN_WORDS.finditer(text):
        if found["words"]:
            yield Number(Decimal(sum(_WORDS[word] for word in re.split("[- ]", found["words"]))), None, found.start())


def _readings(found: re.Match[str]) -> Iterator[Number]:
    unit = found["before"] or found["after"]
    unit = "%" if unit and unit.startswith("p") else unit
    is_negative = found["minus"] or found["inner"]
    may_be_negative = is_negative or _may_be_a_fall(found.string, *found.span())
    for figures in _figures(found["figures"]):
        number = figures.scaleb(_SCALES[found["scale"]]) if found["scale"] else figures
        if may_be_negative:
            yield Number(number.copy_negate(), unit, found.start())
        if not is_negative:
            yield Number(number, unit, found.start())


def _may_be_a_fall(text: str, start: int, end: int) -> bool:
    """The nearest word of direction in its clause decides. With none, accountants' brackets may."""
    before = _CLAUSE_END.split(text[max(start - 30, 0) : start])[-1]
    after = _PHRASE_END.split(text[end : end + 30])[0]
    words = [(len(before) - word.end(), word) for word in _DIRECTION.finditer(before)]
    words += [(word.start(), word) for word in _DIRECTION.finditer(after)]
    if words:
        return bool(min(words, key=lambda each: each[0])[1]["fall"])
    return text[start - 1 : start] + text[end : end + 1] == "()"


def _figures(text: str) -> list[Decimal]:
    """One number or, as in 1,2,3, several."""
    for parts in ([text.replace("'", " ")], text.split(",")):
        values = [read_cell(part).value for part in parts]
        if numbers := [value for value in values if isinstance(value, Decimal)]:
            return numbers
    return []
