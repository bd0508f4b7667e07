"""How names of columns are compared, and which of a case's options name a column that its rows lack."""

import difflib
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from runner.core.suite import Case, Row
from runner.core.text import clip

_SEPARATORS = str.maketrans("", "", "_-")


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name without its letter case, spaces, underscores and hyphens."""
    return "".join(unicodedata.normalize("NFC", str(name)).casefold().translate(_SEPARATORS).split())


def headings_of(rows: Iterable[Row]) -> list[str]:
    """Every column that any row has, in the order in which they first appear."""
    return list(dict.fromkeys(chain.from_iterable(rows)))


def near_miss(name: str, known: Iterable[str], likeness: float = 0.75) -> str | None:
    """The known name that this one is likely a misspelling of."""
    by_folded = {fold(each): each for each in known}
    return next((by_folded[each] for each in difflib.get_close_matches(fold(name), by_folded, 1, likeness)), None)


class StrayName(NamedTuple):
    field: str
    name: str
    nearest: str | None
    columns: list[str]

    @property
    def problem(self) -> str:
        advice = f'did you mean "{self.nearest}"?' if self.nearest else f"those are {clip(', '.join(self.columns))}"
        return f'names "{self.name}", which is no expected column; {advice}'

    def __str__(self) -> str:
        return f"{self.field} {self.problem}"


def stray_names(case: Case, rows: Sequence[Row]) -> Iterator[StrayName]:
    options = {"exactColumns": case.exact_columns, "orderBy": case.order_by, "columnAliases": case.column_aliases or ()}
    if not (rows and any(options.values())):
        return
    columns = headings_of(rows)
    for field, names in options.items():
        unnamed = [column for column in columns if fold(column) not in map(fold, names)]
        for name in names:
            if fold(name) not in map(fold, columns):
                yield StrayName(field, name, near_miss(name, unnamed), columns)
