"""Mistakes in the conditions of WHERE, ON, HAVING and QUALIFY, and in those of CASE and FILTER."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from runner.core.explanation import FailureCause
from runner.diagnosis.mistakes.logic import Logic, constant, is_link, tests_in
from runner.diagnosis.mistakes.measures import everywhere
from runner.diagnosis.mistakes.mistake import Mistake, Probe
from runner.diagnosis.mistakes.shape import QueryShape, arms, user_of, written_nodes
from runner.diagnosis.mistakes.uniqueness import has_one_row_for
from runner.diagnosis.repair.nodes import OFF_BY_ONE, Node, aggregates, conjuncts, key, own_columns, unwrapped
from runner.diagnosis.repair.wording import column_names
from runner.warehouse.statement import sqlglot_dialect

MOST_LISTED = 5  # the values of an IN list are left out one by one only if it is this short
LARGEST_BOUNDARY = 3_000  # a row may well have exactly this age, year or quantity, but hardly a larger amount

_OPPOSITE: dict[type[Node], type[Node]] = {
    exp.EQ: exp.NEQ, exp.NEQ: exp.EQ, exp.GT: exp.LTE, exp.LTE: exp.GT, exp.LT: exp.GTE, exp.GTE: exp.LT,
}  # fmt: skip
_REVERSED: dict[type[Node], type[Node]] = {exp.GT: exp.LT, exp.LT: exp.GT, exp.GTE: exp.LTE, exp.LTE: exp.GTE}


@dataclass(frozen=True, slots=True)
class _Condition:
    """One of the conditions that AND joins in a clause."""

    shape: QueryShape
    logic: Logic
    select: Node
    node: Node
    cause: FailureCause
    given: Sequence[Node] = ()  # what holds here, besides the conditions of the SELECT itself
    audited: bool = True

    def mistake(self, old: Node, new: Node | None, wrong: str, exposed_by: str | None) -> Mistake:
        """With no `new`, the part is left out."""
        effect = not isinstance(user_of(old), exp.Or) if new is None else new
        if not (exposed_by and self.audited and self.logic.can_differ(self.node, old, effect, self.given)):
            exposed_by = None
        names = column_names([old])
        shared = f"lack a filter on {names}" if new is None and old is self.node else f"filter {names} differently"
        changes = everywhere(old, new, self.select)
        return Mistake(cause=self.cause, changes=changes, wrong=wrong, shared=shared, exposed_by=exposed_by)

    def swap(self, old: Node, new: Node, exposed_by: str | None) -> Mistake:
        return self.mistake(old, new, f"with {self.shape.text(new)} in place of {self.shape.text(old)}", exposed_by)

    def row_with(self, test: Node) -> str:
        is_group = self.cause == "grouping" or (aggregates(test) and not test.find(exp.Window))
        alone = sum(not is_link(each) for each in self.shape.conditions(self.select)) + len(self.given) <= 1
        row = f"a {'group' if is_group else 'row'} where {self.shape.text(test)}"
        return row + ("" if alone else " that meets the other conditions") + _to_show(self.select)

    def probe(self, test: Node) -> Probe | None:
        """Asks whether any row of the table passes a test of its own columns."""
        found = {self.shape.source_of(each, self.select) for each in own_columns(test)}
        source = found.pop() if len(found) == 1 else None
        if not (source and source.table) or test.find(exp.AggFunc, exp.Window, exp.Query):
            return None
        query = exp.select("1").from_(source.node.copy()).where(test.copy()).limit(1)
        reason = f"no row of {source.name} has {self.shape.text(test)}"
        return Probe(query.sql(sqlglot_dialect(self.shape.dialect)), reason)


def in_select(shape: QueryShape, select: Node) -> Iterator[Mistake]:
    conditions = list(_conditions(shape, select))
    for condition in conditions:
        yield from _left_out(condition)
    for condition in conditions:
        for test in tests_in(condition.node):
            yield from _altered(condition, test)
    yield from _all_left_out(shape, select, [each.node for each in conditions if _clause(each.node) is exp.Where])


def in_query(shape: QueryShape) -> Iterator[Mistake]:
    """A filter that several SELECTs repeat, left out of them all."""
    groups: dict[str, list[Node]] = {}
    for node in (each for select in shape.selects for each in conjuncts(select.args.get("where"))):
        if len(_tables(node)) == 1:
            groups.setdefault(key(node, tables=False), []).append(node)
    for group in (each for each in groups.values() if len(each) > 1):
        wrong, shared = f"without {shape.text(group[0])}", f"lack a filter on {column_names(group[:1])}"
        yield Mistake(cause="filter", changes=[(each, None) for each in group], wrong=wrong, shared=shared)


def _conditions(shape: QueryShape, select: Node) -> Iterator[_Condition]:
    logic = Logic(shape, select)
    clauses = [select.args.get(name) for name in ("where", "having", "qualify")]
    clauses += [join.args.get("on") for join in select.args.get("joins") or ()]
    linked = [_tables(each) for clause in clauses for each in conjuncts(clause) if is_link(unwrapped(each))]
    for clause in clauses:
        cause: FailureCause = "grouping" if isinstance(clause, exp.Having) else "filter"
        for node in conjuncts(clause):
            if is_link(unwrapped(node)) or _is_all_that_joins(node, linked):
                continue
            audited = shape.matters(node) and not _is_redundant(shape, select, node)
            yield _Condition(shape, logic, select, node, cause, audited=audited)
    for branch in written_nodes(select):
        if isinstance(branch, exp.Filter):
            nodes, earlier = conjuncts(branch.expression), []
        elif isinstance(branch, exp.If) and not (isinstance(branch.parent, exp.Case) and branch.parent.this):
            before = branch.parent.args["ifs"][: branch.index] if isinstance(branch.parent, exp.Case) else []
            nodes, earlier = conjuncts(branch.this), [exp.not_(each.this) for each in before]
        else:
            continue
        for node in nodes:
            audited = shape.matters(node) and not _is_guard(branch, node)
            given = [*earlier, *(each for each in nodes if each is not node)]
            yield _Condition(shape, logic, select, node, "columns", given, audited)


def _tables(node: Node) -> set[str]:
    return {each.table.lower() for each in own_columns(node)}


def _is_all_that_joins(node: Node, linked: list[set[str]]) -> bool:
    """Without such a condition every row would pair with every other, which is too costly to try."""
    tables = _tables(node)
    joins = len(tables) > 1 and _clause(node) in (exp.Where, exp.Join)
    return joins and not all(any(table in each for each in linked) for table in tables)


def _left_out(condition: _Condition) -> Iterator[Mistake]:
    node, text = condition.node, condition.shape.text
    failing = negation(node)
    wrong = f"without {'HAVING ' * (condition.cause == 'grouping')}{text(node)}"
    mistake = condition.mistake(node, None, wrong, condition.row_with(failing))
    yield replace(mistake, probe=condition.probe(failing))
    inner = unwrapped(node)
    for arm in inner.flatten(unnest=False) if isinstance(inner, exp.Or) else ():
        mistake = condition.mistake(arm, None, f"without OR {text(arm)}", f"a row where {text(arm)} alone holds")
        yield replace(mistake, probe=condition.probe(arm))
    if isinstance(inner, exp.Or):
        yield condition.swap(inner, exp.and_(*inner.flatten()), None)


def _altered(condition: _Condition, test: Node) -> Iterator[Mistake]:
    """The same test with its sense reversed, or with one value more or fewer."""
    negated = test.parent if isinstance(test.parent, exp.Not) else test
    if negated is not test or isinstance(test, exp.NEQ) or test.args.get("negate"):
        yield condition.swap(negated, negation(negated), "different results for the two")
    is_period = any(is_day(constant(each)) for each in test.iter_expressions())
    if (reverse := _REVERSED.get(type(test))) and not is_period:  # whose ends are shifted, and hardly ever reversed
        yield condition.swap(test, reverse(**test.copy().args), "different results for the two sides")
    for new, value in _neighbours(test):
        exact = exp.EQ(this=test.this.copy(), expression=value.copy())
        is_audited = isinstance(test, exp.In) or _is_countable(condition, test.this, value)
        mistake = condition.swap(test, new, condition.row_with(exact) if is_audited else None)
        yield replace(mistake, probe=condition.probe(exact))


def _neighbours(test: Node) -> Iterator[tuple[Node, Node]]:
    """Tests that differ from it in one value, each with that value."""
    if other := OFF_BY_ONE.get(type(test)):
        yield other(**test.copy().args), test.expression
    elif isinstance(test, exp.Between):
        low, high = test.args["low"], test.args["high"]
        yield exp.paren(exp.and_(test.this >= low, test.this < high)), high
    elif isinstance(test, exp.In) and 1 < len(test.expressions) <= MOST_LISTED:
        for value in test.expressions:
            yield test.this.isin(*(each for each in test.expressions if each is not value)), value


def _all_left_out(shape: QueryShape, select: Node, nodes: list[Node]) -> Iterator[Mistake]:
    """Both ends of a range at once, and the whole of WHERE. An audit has already tried each part alone."""
    groups: dict[str, list[Node]] = {}
    for node in nodes:
        groups.setdefault(column_names([node]), []).append(node)
    for group in (each for each in [*groups.values(), *[nodes] * (len(groups) > 1)] if len(each) > 1):
        wrong, shared = f"without {shape.text(exp.and_(*group))}", f"lack a filter on {column_names(group)}"
        yield Mistake(cause="filter", changes=[(each, None) for each in group], wrong=wrong, shared=shared)


def negation(node: Node) -> Node:
    node = unwrapped(node).copy()
    if opposite := _OPPOSITE.get(type(node)):
        return opposite(**node.args)
    if isinstance(node, exp.Or):
        return exp.and_(*map(negation, node.flatten()))
    if node.args.get("negate"):
        node.set("negate", None)
        return node
    if not isinstance(node, exp.Not):
        return exp.not_(node)
    inner = unwrapped(node.this)
    return inner.eq(exp.true()) if isinstance(inner, exp.Column) else inner


def is_day(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"\d{4}-\d\d-\d\d", value))


def _is_countable(condition: _Condition, subject: Node, value: Node) -> bool:
    """Whether a row is likely to lie exactly on this boundary, as one may on a day but not on a moment."""
    kind, bound = condition.shape.type_of(subject, condition.select), constant(value)
    if is_day(bound):
        return "time" not in kind and not subject.name.lower().endswith("_at")
    counts = isinstance(condition.shape.trace(subject, condition.select)[0], exp.Count)
    is_whole = counts or "int" in kind or "year" in subject.name.lower()
    return is_whole and isinstance(bound, float) and bound.is_integer() and abs(bound) <= LARGEST_BOUNDARY


def _is_redundant(shape: QueryShape, select: Node, node: Node) -> bool:
    """For the reasons that lie outside the logic of conditions."""
    node, columns = unwrapped(node), {key(each) for each in own_columns(node)}
    measures = [each for item in select.expressions for each in aggregates(item)]
    measured = [{key(each) for each in own_columns(_with_filter(measure))} for measure in measures]
    in_every_measure = bool(columns and measures) and all(columns <= each for each in measured)
    if isinstance(negation(node), exp.Is) and (in_every_measure or _feeds_in(select)):
        return True  # an aggregate skips NULL anyway, and so does IN
    if in_every_measure and all(_with_filter(each).find(exp.If, exp.Filter) for each in measures):
        return True  # it only spares the work of reading rows that no aggregate takes
    for column in own_columns(node):
        window, owner, _ = shape.trace(column, select)
        if isinstance(window, exp.Window) and has_one_row_for(shape, owner, window.args.get("partition_by") or ()):
            return True
    if isinstance(operation := user_of(select), exp.Except | exp.Intersect):
        others = (each for arm in arms(operation) if arm is not select for each in shape.conditions(arm))
        return key(node, tables=False) in {key(each, tables=False) for each in others}
    return is_guaranteed(shape, select, node)


def is_guaranteed(shape: QueryShape, select: Node, node: Node) -> bool:
    """Whether it only looks for a row that a foreign key promises."""
    inner = node.find(exp.Select) if isinstance(node, exp.In | exp.Exists) else None
    if not inner or len(shape.sources(inner)) != 1 or not shape.sources(inner)[0].table or inner.args.get("limit"):
        return False
    conditions = [unwrapped(each) for each in shape.conditions(inner)]
    if isinstance(node, exp.In):
        return not conditions and shape.refers_to(
            shape.origin(node.this, select), shape.origin(inner.expressions[0], inner)
        )
    if len(conditions) != 1 or not is_link(conditions[0]):
        return False
    outer, own = sorted(
        own_columns(conditions[0]), key=lambda each: each.table.lower() == shape.sources(inner)[0].alias
    )
    return shape.refers_to(shape.origin(outer, inner), shape.origin(own, inner))


def _is_guard(branch: Node, node: Node) -> bool:
    """Whether it only keeps NULL or a zero divisor out of a calculation."""
    whole = branch.parent if isinstance(branch.parent, exp.Case) else branch
    divisors = {key(each.expression) for each in whole.find_all(exp.Div)}
    return any(isinstance(each, exp.Is) or (each.this and key(each.this) in divisors) for each in _predicates(node))


def _predicates(node: Node) -> Iterator[Node]:
    return (each for each in tests_in(node) if isinstance(each, exp.Predicate))


def _with_filter(aggregate: Node) -> Node:
    return aggregate.parent if isinstance(aggregate.parent, exp.Filter) else aggregate


def _feeds_in(select: Node) -> bool:
    user = user_of(select)
    return isinstance(user, exp.In) and not isinstance(user.parent, exp.Not)


def _clause(node: Node) -> type[Node] | None:
    """The clause of its SELECT in which it stands."""
    while node.parent and not isinstance(node.parent, exp.Select):
        node = node.parent
    return type(node)


def _to_show(select: Node) -> str:
    """What else a row must do to show in the result."""
    found = [each for item in select.expressions for each in aggregates(item)]
    if isinstance(operation := user_of(select), exp.Intersect | exp.Except):
        return f", and changes what {operation.key.upper()} keeps"
    if found and all(isinstance(each, exp.Min | exp.Max) for each in found):
        return ", with a new extreme value"
    return ", and ranks within the LIMIT" if select.args.get("limit") else ""
