"""How a case wants its rows compared, with the defaults of their source filled in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from runner.core.columns import fold
from runner.core.suite import Case, Row
from runner.scoring.rows.cells import EXACT, NOISE, Margin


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

    @classmethod
    def of(cls, case: Case, expected: Sequence[Row]) -> "RowRules":
        """For a case with referenceSql this parses the SQL, so call it off the event loop.

        Each of several references has rules of its own: pass one of `case.per_reference()`.
        """
        from_sql = uses_sql(case)
        ordered, order_by = True, case.order_by
        if from_sql:
            from runner.warehouse.ordering import ordering

            sorting = ordering(case.references[0])
            ordered = sorting.ordered or bool(order_by)
            order_by = order_by or sorting.columns(list(expected[0]) if expected else [])
        return cls(
            ordered=ordered if case.order_matters is None else case.order_matters,
            order_by=order_by,
            tolerance=Margin.of(case.tolerance) if case.tolerance else NOISE if from_sql else EXACT,
            whole_exact=from_sql and not case.tolerance,
            by_values=case.match_columns == "values" if case.match_columns else from_sql,
            exact_columns=tuple(map(fold, case.exact_columns)),
            aliases=case.column_aliases or {},
            distinct=case.ignore_duplicates,
        )

    def margin(self, column: str) -> Margin:
        return EXACT if self.exact_columns and fold(column) in self.exact_columns else self.tolerance


def uses_sql(case: Case) -> bool:
    """Whether the expected rows come from referenceSql. As in Saiku, a referenceQuery comes before all else."""
    return bool(case.reference_sql) and not case.reference_query


def matching_headings(column: str, headings: Sequence[str], aliases: Mapping[str, tuple[str, ...]]) -> list[str]:
    """The headings that fit a column best: as written, else spelled otherwise, else by one of its aliases."""
    if column in headings:
        return [column]
    others = [alias for name, listed in aliases.items() if fold(name) == fold(column) for alias in listed]
    for name in (column, *others):
        if found := [heading for heading in headings if fold(heading) == fold(name)]:
            return found
    return []
