"""Small questions about a syntax tree."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from typing import TypeVar

from sqlglot import exp

from runner.warehouse.statement import sqlglot_dialect

Node = exp.Expr
A = TypeVar("A")
B = TypeVar("B")

MOST_PARTS = 40  # of one kind in each query, since each is compared with each

_SYMMETRIC = (exp.EQ, exp.NEQ, exp.And, exp.Or, exp.Add, exp.Mul)
_MIRRORED: dict[type[Node], str] = {exp.GT: "lt", exp.GTE: "lte"}
OFF_BY_ONE: dict[type[Node], type[Node]] = {exp.GT: exp.GTE, exp.GTE: exp.GT, exp.LT: exp.LTE, exp.LTE: exp.LT}


def key(node: Node, *, tables: bool = True) -> str:
    """Equal for expressions that differ only in spelling: brackets, letter case, or `a > b` for `b < a`."""
    node = unwrapped(node)
    if isinstance(node, exp.Column):
        return f"{node.table if tables else ''}.{node.name}".lower()
    if isinstance(node, exp.Literal):
        return repr(node.name) if node.is_string else node.name
    if isinstance(node, exp.Identifier | exp.Var):
        return node.name.lower()
    name = node.key
    parts = [key(child, tables=tables) for _, child in children(node)]
    if isinstance(node, exp.In) and len(node.expressions) == 1:
        name, parts = "eq", sorted(parts)
    elif isinstance(node, _SYMMETRIC):
        parts.sort()
    elif type(node) in _MIRRORED:
        name, parts = _MIRRORED[type(node)], parts[::-1]
    else:
        parts = [f"{arg}={part}" for (arg, _), part in zip(children(node), parts, strict=True)]
    return f"{name}({','.join(parts + settings(node))})"


def children(node: Node) -> list[tuple[str, Node]]:
    """Each child with the name of its argument, in an order that does not depend on how the tree was built."""
    found = ((arg, value if isinstance(value, list) else [value]) for arg, value in sorted(node.args.items()))
    return [(arg, child) for arg, values in found for child in values if isinstance(child, Node)]


def settings(node: Node) -> list[str]:
    """The arguments that are not nodes, such as the direction of a sort key."""
    plain = ((arg, value) for arg, value in sorted(node.args.items()) if not isinstance(value, Node | list))
    return [f"{arg}={value}".lower() for arg, value in plain if value]


def unwrapped(node: Node) -> Node:
    """Without its alias and brackets."""
    while isinstance(node, exp.Paren | exp.Alias) or (isinstance(node, exp.Subquery) and node.is_wrapper):
        node = node.this
    return node


def conjuncts(node: Node | None) -> list[Node]:
    """The conditions that AND joins, in a condition or in a clause such as WHERE."""
    found, waiting = [], [node.this if isinstance(node, exp.Where | exp.Having | exp.Qualify) else node]
    while waiting:
        if (each := waiting.pop()) is None or each == exp.true():
            continue
        if isinstance(inner := unwrapped(each), exp.And):
            waiting += [inner.expression, inner.this]
        else:
            found.append(each)
    return found


def own_nodes(node: Node) -> Iterator[Node]:
    """It and all beneath it, except what is inside its subqueries."""
    return node.dfs(prune=lambda each: each is not node and isinstance(each, exp.Query))


def copies(node: Node) -> list[Node]:
    """It and its repetitions in its SELECT, as in ORDER BY."""
    return [each for each in (node.parent_select or node).find_all(type(node)) if key(each) == key(node)]


def parts_of(query: Node, *kinds: type[Node]) -> list[Node]:
    return list(query.find_all(*kinds))[:MOST_PARTS]


def column_alias(node: Node) -> str:
    """The alias of the selected column that it is a part of, if any."""
    alias = node.find_ancestor(exp.Alias, exp.Select)
    return alias.alias if isinstance(alias, exp.Alias) else ""


def own_columns(node: Node) -> list[exp.Column]:
    return [each for each in own_nodes(node) if isinstance(each, exp.Column)]


def aggregates(node: Node) -> list[Node]:
    return [each for each in own_nodes(node) if isinstance(each, exp.AggFunc)]


def is_aggregated(node: Node) -> bool:
    return any(not isinstance(each.parent, exp.Window) for each in aggregates(node))


def aggregates_later(own: Node, other: Node) -> bool:
    """Whether a SELECT only passes rows on to be aggregated, while the one it is compared with aggregates them."""
    return bool(own.parent and is_aggregated(other) and not is_aggregated(own) and own.root().find(exp.AggFunc))


def reversed_key(ordered: Node, dialect: str) -> Node:
    """A sort key in the other direction. Where NULLs sort as the least or the greatest value, they change ends too."""
    nulls_move = sqlglot_dialect(dialect).NULL_ORDERING != "nulls_are_last"
    nulls_first = bool(ordered.args.get("nulls_first")) != nulls_move
    return exp.Ordered(this=ordered.this.copy(), desc=not ordered.args.get("desc") or None, nulls_first=nulls_first)


def day_of(literal: Node) -> date | None:
    try:
        day = date.fromisoformat(literal.name[:10]) if literal.is_string and literal.name[4:5] == "-" else None
    except ValueError:
        return None
    return day if day and 1900 <= day.year <= 2200 else None  # not a stand-in for "never", such as 9999-12-31


def words(node: Node) -> set[str]:
    """The names of its tables, columns and functions, and its constants."""
    named = (exp.Table, exp.Column, exp.Literal)
    found = node.find_all(*named, exp.Func)
    return {each.name.lower() if isinstance(each, named) else each.key for each in found}


def likeness(one: Node, other: Node) -> float:
    """From 0, with no word in common, to 1."""
    ours, theirs = words(one), words(other)
    return len(ours & theirs) / max(len(ours | theirs), 1)


def pair_off(
    ours: Sequence[A], theirs: Sequence[B], *scores: Callable[[A, B], float]
) -> tuple[list[tuple[A, B]], list[A], list[B]]:
    """Pairs, and what is left of each side. Each score in turn pairs what it can, best first; 0 is no match."""
    partners: dict[int, int] = {}
    left, right = dict(enumerate(ours)), dict(enumerate(theirs))
    for score in scores:
        ranked = sorted((-score(one, other), i, j) for i, one in left.items() for j, other in right.items())
        for value, i, j in ranked:
            if value < 0 and i in left and j in right:
                partners[i] = j
                del left[i], right[j]
    return [(ours[i], theirs[j]) for i, j in sorted(partners.items())], list(left.values()), list(right.values())
