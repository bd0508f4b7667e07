"""What a query's keys, groups and equalities make unique, on any data."""

from collections.abc import Iterable

from sqlglot import exp

from runner.diagnosis.mistakes.shape import QueryShape, user_of
from runner.diagnosis.repair.nodes import Node, aggregates, conjuncts, is_aggregated, key, unwrapped
from runner.diagnosis.repair.sources import Source


class Determined:
    """All that has only one value among those rows of a SELECT, before grouping, that agree in some expressions."""

    def __init__(self, shape: QueryShape, select: Node, given: Iterable[Node], without: Node | None = None) -> None:
        """`without` is a condition to leave out of account."""
        self._shape, self._select = shape, select
        self._known = {key(each) for each in given}
        self._open = {source.alias: source for source in shape.sources(select)}
        clauses = [select.args.get("where"), *(join.args.get("on") for join in select.args.get("joins") or ())]
        conditions = [unwrapped(each) for clause in clauses for each in conjuncts(clause) if each is not without]
        sides = [(each.this, each.expression) for each in conditions if isinstance(each, exp.EQ)]
        sides += [(right, left) for left, right in sides]
        size = None
        while size != (size := (len(self._known), len(self._open))):
            self._known.update([key(right) for left, right in sides if self.has(left)])
            self._open = {alias: source for alias, source in self._open.items() if not self._picks_one_row(source)}

    @property
    def one_row(self) -> bool:
        return not self._open

    def has_row_of(self, source: Source) -> bool:
        return source.alias not in self._open

    def has(self, node: Node) -> bool:
        node = unwrapped(node)
        if key(node) in self._known:
            return True
        if isinstance(node, exp.Column):
            return bool(node.table) and node.table.lower() not in self._open
        if isinstance(node, exp.Query):  # it is constant, unless it refers to our own rows
            outer = (each for each in node.find_all(exp.Column) if self._is_ours(each))
            return all(map(self.has, outer))
        return not isinstance(node, exp.AggFunc | exp.Window | exp.Star) and all(map(self.has, node.iter_expressions()))

    def _is_ours(self, column: exp.Column) -> bool:
        source = self._shape.source_of(column, column.parent_select)
        return bool(source) and source in self._shape.sources(self._select)

    def _picks_one_row(self, source: Source) -> bool:
        columns = self._shape.index.columns(source)
        known = {name for name in columns if f"{source.alias}.{name}" in self._known}
        if source.table:
            return any(each <= known for each in self._shape.constraints(source.table).keys)
        if isinstance(source.query, exp.SetOperation):
            return bool(source.query.args.get("distinct")) and known == columns.keys()
        return bool(source.query and is_unique(self._shape, source.query, [columns[name] for name in known]))


def is_unique(shape: QueryShape, select: Node, given: Iterable[Node]) -> bool:
    """Whether no two rows of its result can agree in these expressions. With none, whether it has one row at most."""
    given = list(given)
    if not isinstance(select, exp.Select):
        return False
    if limit_of(select) == 1 or has_one_row_for(shape, select, given):
        return True
    determined = Determined(shape, select, given)
    return bool(select.args.get("distinct")) and all(map(determined.has, distinct_keys(shape, select)))


def has_one_row_for(shape: QueryShape, select: Node, given: Iterable[Node]) -> bool:
    """As `is_unique`, but before DISTINCT and LIMIT, which is where a window function sees the rows."""
    determined = Determined(shape, select, given)
    return all(map(determined.has, group_keys(select))) if is_grouped(select) else determined.one_row


def distinct_keys(shape: QueryShape, select: Node) -> list[Node]:
    on = select.args["distinct"].args.get("on")
    return shape.index.outputs(select) if on is None else on.expressions or [on]


def is_grouped(select: Node) -> bool:
    return bool(select.args.get("group") or select.args.get("having")) or any(map(is_aggregated, select.expressions))


def group_keys(select: Node) -> list[Node]:
    group = select.args.get("group")
    if group and group.args.get("all"):
        return [item for item in select.expressions if not is_aggregated(item)]
    return list(group.iter_expressions()) if group else []


def limit_of(query: Node) -> int | None:
    limit = query.args.get("limit")
    number = limit and (limit.args.get("expression") or limit.args.get("count"))
    return int(number.name) if number and number.is_int else None


def repeats_matter(shape: QueryShape, query: Node) -> bool:
    """Whether it can make a difference that a query gives one of its rows twice."""
    if (limit := limit_of(query)) is not None:
        return limit > 1 or bool(query.args.get("offset"))
    user = user_of(query)
    if shape.is_result(query):
        return not shape.case.ignore_duplicates
    if isinstance(user, exp.SetOperation):
        return not user.args.get("distinct") and repeats_matter(shape, user)
    readers = shape.readers(query.this if isinstance(query, exp.SetOperation) else query)
    return any(counts_rows(shape, reader) for reader, _ in readers)


def counts_rows(shape: QueryShape, select: Node) -> bool:
    """Whether it can make a difference that a SELECT reads one row twice."""
    clauses = [*select.expressions, *filter(None, map(select.args.get, ("having", "qualify", "order")))]
    found = [each for clause in clauses for each in aggregates(clause) if shape.matters(each)]
    if any(not isinstance(each, exp.Min | exp.Max) and not isinstance(each.this, exp.Distinct) for each in found):
        return True
    return not (is_grouped(select) or select.args.get("distinct")) and repeats_matter(shape, select)
