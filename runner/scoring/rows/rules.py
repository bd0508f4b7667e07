"""How a case wants its rows compared, with the defaults of their source filled in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from runner.core.columns import fold
from runner.core.suite import Case, Row
from runner.scoring.rows.cells import EXACT, NOISE, Margin

_MAY_SORT = re.compile(r"(?<![a-z_])order(?![a-z_])", re.IGNORECASE)
_NUMBERED = re.compile(r"(.+)_\d+")
_STAR = re.compile(r"(?:\b(?:select|distinct|all)|[.,])\s*\*|^\s*(?:from|table)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class RowRules:
    ordered: bool
    order_by: tuple[str, ...]
    tolerance: Margin
    whole_exact: bool
    by_values: bool
    exact_columns: tuple[str, ...]
    aliases: Mapping[str, tuple[str, ...]]
    distinct: bool
    same_named: frozenset[str] = frozenset()  # expected columns to which the reference gave one and the same name

    @classmethod
    def of(cls, case: Case, expected: Sequence[Row]) -> "RowRules":
        """Where `may_sort` holds this parses the reference, so call it off the event loop.

        Each of several references has rules of its own: pass one of `case.per_reference()`.
        """
        from_sql = uses_sql(case)
        ordered, order_by = not from_sql or bool(case.order_by), case.order_by
        if may_sort(case):
            from runner.warehouse.ordering import ordering

            sorting = ordering(case.references[0])
            ordered = ordered or sorting.ordered
            order_by = order_by or sorting.columns(list(expected[0]) if expected else [])
        return cls(
            ordered=ordered if case.order_matters is None else case.order_matters,
            order_by=order_by,
            tolerance=Margin.of(case.tolerance) if case.tolerance else NOISE if from_sql else EXACT,
            whole_exact=from_sql and not case.tolerance,
            by_values=matches_by_values(case),
            exact_columns=tuple(map(fold, case.exact_columns)),
            aliases=case.column_aliases or {},
            distinct=case.ignore_duplicates,
            same_named=_same_named(case.references[0], expected[0]) if from_sql and expected else frozenset(),
        )

    def margin(self, column: str) -> Margin:
        return EXACT if self.exact_columns and fold(column) in self.exact_columns else self.tolerance


def _same_named(sql: str, row: Row) -> frozenset[str]:
    """`SELECT a.name, b.name` is read as `name` and `name_2`. A query could also select a real `name_2`, or `*`."""
    numbered = [found for name in row if (found := _NUMBERED.fullmatch(name)) and found[1] in row]
    ours = [found for found in numbered if found[0].lower() not in sql.lower() and not _STAR.search(sql)]
    return frozenset(name for found in ours for name in found.group(0, 1))


def uses_sql(case: Case) -> bool:
    """Whether the expected rows come from referenceSql. As in Saiku, a referenceQuery comes before all else."""
    return bool(case.reference_sql) and not case.reference_query


def may_sort(case: Case) -> bool:
    """Whether its referenceSql may have an ORDER BY. Only parsing can tell for sure, and that is slow."""
    return uses_sql(case) and bool(_MAY_SORT.search(case.references[0]))


def matches_by_values(case: Case) -> bool:
    return case.match_columns == "values" if case.match_columns else uses_sql(case)


def matching_headings(column: str, headings: Sequence[str], aliases: Mapping[str, tuple[str, ...]]) -> list[str]:
    """The headings that fit a column best: as written, else spelled otherwise, else by one of its aliases."""
    if column in headings:
        return [column]
    others = [alias for name, listed in aliases.items() if fold(name) == fold(column) for alias in listed]
    for name in (column, *others):
        if found := [heading for heading in headings if fold(heading) == fold(name)]:
            return found
    return []
