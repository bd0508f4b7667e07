"""Narrows the difference between two expressions to the aggregate, constant or comparison that differs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from runner.core.explanation import FailureCause
from runner.diagnosis.repair.edits import Draft, Edit, Piece
from runner.diagnosis.repair.nodes import Node, aggregates, children, conjuncts, key, own_nodes, settings, unwrapped
from runner.diagnosis.repair.sources import SchemaIndex, tables_under
from runner.diagnosis.repair.wording import Finding

# What a query's columns are for: all of them matter, only those that an outer query reads, or none, as in EXISTS.
Use = Literal["all", "some", "none"]
_ARITHMETIC = (exp.Div, exp.Mul, exp.Add, exp.Sub)


@dataclass(frozen=True, slots=True)
class SelectPair:
    """A SELECT of the agent's, and the one of the reference that it is compared with."""

    own: exp.Select
    other: exp.Select
    schema: SchemaIndex
    translate: Callable[[Node], Piece | None]  # None if the agent's SELECT has no way to say it
    compare: Callable[[Node, Node, Use], list[Edit]]  # for two subqueries


def differences(old: Node, new: Node) -> list[tuple[Node, Node]]:
    """The smallest parts in which they differ. It does not look inside subqueries."""
    if key(old) == key(new):
        return []
    one, other = unwrapped(old), unwrapped(new)
    ours, theirs = children(one), children(other)
    same_shape = type(one) is type(other) and settings(one) == settings(other)
    if not same_shape or [arg for arg, _ in ours] != [arg for arg, _ in theirs]:
        return [(old, new)]
    if isinstance(one, exp.Column | exp.Literal | exp.Query):
        return [(old, new)]
    return [pair for (_, a), (_, b) in zip(ours, theirs, strict=True) for pair in differences(a, b)]


def expression_edits(
    pair: SelectPair,
    old: Node,
    piece: Piece,
    clause: FailureCause,
    describe: Callable[[Node, Node], Finding],
    twins: tuple[Node, ...] = (),
) -> list[Edit]:
    """Edits that make `old` into the reference's expression. `twins` are copies of `old`, which change with it."""

    def edit(part: Node, new: Node, finer: tuple[Edit, ...] = (), said: Finding | None = None) -> Edit:
        place = next(number for number, each in enumerate(old.dfs()) if each is part)
        same = (list(twin.dfs())[place] for twin in twins if twin == old)
        parts = [part, *same]

        def apply(draft: Draft) -> None:
            for each in parts:
                draft.replace(each, new)

        if clause == "columns" and _is_taken_apart(pair.own, part, new):
            template = "takes {0} over the joined rows, where the reference takes it in a subquery of its own"
            return Edit(old, "joins", Finding(template, part, shared="aggregate over a join"), apply, piece.needs)
        only_distinct = clause == "columns" and differ_in_distinct(part, new)
        return Edit(
            old, "distinct" if only_distinct else clause, said or describe(part, new), apply, piece.needs, finer
        )

    def guesses(part: Node, new: Node) -> tuple[Edit, ...]:
        return tuple(edit(a, b, said=describe(a, shown)) for a, b, shown in _guesses(part, new))

    found = differences(old, piece.node)
    nested = [(a, b) for a, b in found if _are_related_queries(a, b)]
    rest = [(a, b) for a, b in found if not _are_related_queries(a, b)]
    if len(rest) > 1 and not nested:
        return [edit(old, piece.node, (*(edit(a, b) for a, b in rest), *guesses(old, piece.node)))]
    edits = [edit(a, b, guesses(a, b)) for a, b in rest]
    for a, b in nested:
        edits += pair.compare(a, b, "none" if isinstance(a.parent, exp.Exists) else "all")
    return edits


def _are_related_queries(one: Node, other: Node) -> bool:
    both = isinstance(unwrapped(one), exp.Query) and isinstance(unwrapped(other), exp.Query)
    return both and bool(tables_under(one) & tables_under(other))


def _is_taken_apart(select: exp.Select, old: Node, new: Node) -> bool:
    """Whether the reference has the same aggregate, with no filter, in a subquery, where no join repeats its rows."""
    inner = unwrapped(new)
    if not (isinstance(inner, exp.Select) and select.args.get("joins")) or select.args.get("where"):
        return False
    is_filtered = any(each.find(exp.Literal) for each in conjuncts(inner.args.get("where")))
    return not is_filtered and key(inner.expressions[0], tables=False) == key(old, tables=False)


def differ_in_distinct(old: Node, new: Node) -> bool:
    old, new = (each.this if isinstance(each, exp.Count) and each.this else each for each in (old, new))
    plain, distinct = (new, old) if isinstance(old, exp.Distinct) else (old, new)
    if not isinstance(distinct, exp.Distinct) or isinstance(plain, exp.Distinct):
        return False
    return plain.is_star or key(plain) == key(distinct.expressions[0])


def _guesses(old: Node, new: Node) -> Iterator[tuple[Node, Node, Node]]:
    """For expressions of different shapes: a part, what to put there, and the reference's node that suggests it."""
    if not isinstance(unwrapped(old), (*_ARITHMETIC, exp.Func)):
        return
    ours, theirs = _factors(own_nodes(old)), _factors(new.dfs())
    for number in ours:
        for other in theirs:
            if type(number.parent) is type(other.parent) and number.name != other.name and number.name != "1":
                yield number, other, other
    for one in aggregates(old):
        for other in aggregates(new):
            if key(one) != key(other) and one is not unwrapped(old):
                yield one, other, other
                if type(one) is not type(other) and one.this and other.this and key(one.this) != key(other.this):
                    swapped = type(other)(this=one.this.copy())
                    yield one, swapped, swapped
    for node in own_nodes(old):
        scaled = isinstance(node, _ARITHMETIC) and node.expression.is_number and node.expression.name != "1"
        if (scaled and not theirs) or (isinstance(node, exp.Round) and not new.find(exp.Round)):
            yield node, node.this, node.this


def _factors(nodes: Iterator[Node]) -> list[Node]:
    return [each for each in nodes if isinstance(each, exp.Literal) and isinstance(each.parent, _ARITHMETIC)]
