"""How a difference from the reference is said. The unspoken subject of each sentence is the agent's query."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlglot import exp

from runner.core.text import clip
from runner.diagnosis.repair.nodes import Node, key, own_columns, unwrapped
from runner.diagnosis.repair.parsing import generate, return_aliases
from runner.diagnosis.repair.sources import NAMELESS

LONGEST_QUOTE = 160  # characters of SQL; the repaired query has the rest
MOST_LISTED = 4

_COUNTABLE = re.compile(r"\bthe (column|filter|join) (to )?\{0\}")
_CLAUSES = (exp.Where, exp.Having, exp.Qualify, exp.Join, exp.Connector)
_VERBS: dict[type[Node], str] = {
    exp.Sum: "sums",
    exp.Avg: "averages",
    exp.Count: "counts",
    exp.Min: "takes the minimum of",
    exp.Max: "takes the maximum of",
    exp.Median: "takes the median of",
}
_OPERATIONS: dict[type[Node], str] = {
    exp.Div: "divides by",
    exp.Mul: "multiplies by",
    exp.Add: "adds",
    exp.Sub: "subtracts",
}


@dataclass(frozen=True, slots=True, init=False)
class Finding:
    """A sentence with places for its parts, which are written out only if its edit is chosen."""

    template: str
    parts: tuple[Node | str, ...]
    shared: tuple[str, ...]

    def __init__(self, template: str, *parts: Node | str, shared: str | tuple[str, ...]) -> None:
        object.__setattr__(self, "template", template)
        object.__setattr__(self, "parts", parts)
        object.__setattr__(self, "shared", (shared,) if isinstance(shared, str) else shared)

    @classmethod
    def of_all(cls, findings: Sequence["Finding"]) -> "Finding":
        """One finding for several that have the same template, which must have a `plural`."""
        first, *others = findings
        if not others:
            return first
        parts = [each.parts[0] for each in findings]
        if len(parts) > MOST_LISTED:
            parts[MOST_LISTED - 1 :] = [f"{len(parts) - MOST_LISTED + 1} more"]
        places = ", ".join(f"{{{n}}}" for n in range(len(parts) - 1)) + f" and {{{len(parts) - 1}}}"
        return cls(_COUNTABLE.sub(rf"the \1s \2{places}", first.template), *parts, shared=())

    @property
    def plural(self) -> bool:
        return len(self.parts) == 1 and bool(_COUNTABLE.search(self.template))

    @property
    def nodes(self) -> list[Node]:
        return [each for each in self.parts if not isinstance(each, str)]

    @property
    def gist(self) -> tuple[str, ...]:
        """Equal for the same mistake in two parts of a query."""
        return self.template, *(each if isinstance(each, str) else key(each, tables=False) for each in self.parts)

    def say(self, dialect: str) -> str:
        """Columns are named with their tables only where two parts would otherwise read the same."""
        tables = len({key(each, tables=False) for each in self.nodes}) < len({key(each) for each in self.nodes})
        parts = (each if isinstance(each, str) else text(each, dialect, tables=tables) for each in self.parts)
        return self.template.format(*parts)


def text(node: Node, dialect: str, *, tables: bool = False) -> str:
    """SQL as a sentence quotes it: without aliases, and with tables only where it compares two columns."""
    holder = exp.Paren(this=(node if isinstance(node, exp.Subquery) else unwrapped(node)).copy())
    for select in list(holder.find_all(exp.Select)):
        return_aliases(select)
    for column in holder.find_all(exp.Column):
        sides = list(column.parent.iter_expressions()) if isinstance(column.parent, exp.EQ) else []
        compared = sides and all(isinstance(side, exp.Column) for side in sides)
        table = column.meta.get("table", NAMELESS) if tables or compared else NAMELESS
        column.set("table", None if table == NAMELESS else exp.to_identifier(table, quoted=False))
        column.set("this", exp.to_identifier(column.name) if not column.is_star else column.this)
    sql = generate(holder.this, dialect)
    return clip(sql[1:-1] if isinstance(node, exp.Tuple) else sql, LONGEST_QUOTE)


def column_names(nodes: Iterable[Node]) -> str:
    """Such as "orders.status", for what several failures share."""
    columns = (column for node in nodes for column in own_columns(node))
    names = {each.meta.get("origin") or each.name.lower() for each in columns}
    return " and ".join(sorted(names)[:3]) or NAMELESS


def listed(nodes: Iterable[Node]) -> Node:
    """Several nodes as one part of a sentence, with commas between them."""
    copies = [node.copy() for node in nodes]
    return copies[0] if len(copies) == 1 else exp.Tuple(expressions=copies)


def of_column(old: Node, new: Node, name: str, *, whole: bool) -> Finding:
    """For a result column, or a part of one. `name` is that column's alias, if it has one."""
    old, new = unwrapped(old), unwrapped(new)
    if special := _of_aggregate(old, new) or _of_arithmetic(old, new, name) or _of_window(old, new, name):
        return special
    if whole and isinstance(old, exp.Column) and isinstance(new, exp.Column):
        shared = f"select {column_names([old])} in place of {column_names([new])}"
        return Finding("selects {0}, where the reference selects {1}", old, new, shared=shared)
    shared = f"compute {name.lower() or _subject(new)} differently"
    if whole:
        template = (
            "computes {2} as {0}, where the reference has {1}"
            if name
            else "selects {0}, where the reference selects {1}"
        )
    else:
        template = f"uses {{0}}{_within(name)}, where the reference uses {{1}}"
        old, new = _in_context(old, new)
    return Finding(template, old, new, name, shared="round differently" if isinstance(old, exp.Round) else shared)


def of_condition(old: Node, new: Node, verb: str, shared: str) -> Finding:
    """For a condition, or a part of one, which is then quoted with the comparison that it is in."""
    part = old
    while old.parent and not isinstance(old.parent, _CLAUSES) and not _is_condition(old):
        old = old.parent
    if old is not part:
        copy = old.copy()
        next(b for a, b in zip(old.dfs(), copy.dfs(), strict=True) if a is part).replace(new.copy())
        new = copy
    template = f"{verb} {{0}}, where the reference has {{1}}"
    if key(old).lower() == key(new).lower():
        template = f"{template}; only the letter case differs"
        return Finding(template, old, new, shared=("have a value in the wrong letter case", shared))
    return Finding(template, old, new, shared=shared)


def _is_condition(node: Node) -> bool:
    return isinstance(unwrapped(node), exp.Predicate | exp.Connector | exp.Not) and not isinstance(node.parent, exp.Not)


def _of_aggregate(old: Node, new: Node) -> Finding | None:
    for _ in range(2):  # from a column up to DISTINCT, and from there to the aggregate
        if isinstance(old, exp.Column | exp.Star | exp.Distinct) and old.parent and new.parent:
            old, new = old.parent, new.parent
    if type(old) not in _VERBS or type(new) not in _VERBS:
        return None

    def taken(node: Node) -> tuple[str, Node | str]:
        if isinstance(node.this, exp.Distinct):
            return f"{_VERBS[type(node)]} distinct", listed(node.this.expressions)
        return _VERBS[type(node)], "rows" if node.this is None or node.this.is_star else node.this

    (verb, ours), (other_verb, theirs) = taken(old), taken(new)
    if type(old) is not type(new):
        shared = f"use {old.key.upper()} in place of {new.key.upper()}"
    elif verb != other_verb:
        shared = f"{'lack' if 'distinct' in other_verb else 'add'} DISTINCT in {new.key.upper()}"
    else:
        shared = f"aggregate {_subject(old)} in place of {_subject(new)}"
    should = f"{other_verb} {{1}}"
    if isinstance(ours, Node) and isinstance(theirs, Node) and key(ours) == key(theirs) and "distinct" not in should:
        should = f"{other_verb} it".replace("the m", "its m").replace(" of it", "")
    if (verb, other_verb) == ("counts", "counts distinct"):
        verb = "counts all" if isinstance(ours, str) else "counts every"
    elif (verb, other_verb) == ("counts distinct", "counts"):
        should = "counts all rows" if isinstance(theirs, str) else "counts every {1}"
    return Finding(f"{verb} {{0}}, where the reference {should}", ours, theirs, shared=shared)


def _of_arithmetic(old: Node, new: Node, name: str) -> Finding | None:
    within, scale = _within(name), f"scale {_subject(old)} wrongly"
    if old.is_number and new.is_number and (verb := _operation(old)):
        if old.is_int and old.to_py() == new.to_py():
            template = f"{verb} the whole number {{0}}{within}, so a fraction is lost, where the reference has {{1}}"
            return Finding(template, old, new, name, shared="lose a fraction in a division")
        template = f"{verb} {{0}}{within}, where the reference {_operation(new) or 'has'} {{1}}"
        return Finding(template, old, new, name, shared=scale)
    for longer, shorter in ((old, new), (new, old)):
        if (verb := _OPERATIONS.get(type(longer))) and key(longer.this) == key(shorter):
            template = f"{verb} {{0}}{within}, which the reference does not"
            if longer is new:
                bare_verb = verb.replace("ies", "y").replace("s by", " by").removesuffix("s")
                template = f"does not {bare_verb} {{0}}{within}, as the reference does"
            shared = (
                scale
                if isinstance(longer, exp.Div | exp.Mul)
                else f"compute {name.lower() or _subject(old)} differently"
            )
            return Finding(template, longer.expression, "", name, shared=shared)
        if isinstance(longer, exp.Round) and key(longer.this) == key(shorter):
            template = (
                "rounds {0}, which the reference does not"
                if longer is old
                else "does not round {0}, as the reference does"
            )
            return Finding(template, name or shorter, shared="round differently")
    return None


def _of_window(old: Node, new: Node, name: str) -> Finding | None:
    one, other = (each if isinstance(each, exp.Window) else each.find_ancestor(exp.Window) for each in (old, new))
    if not (one and other) or key(one.this) != key(other.this):
        return None
    subject = name or one.this
    ours, theirs = (each.args.get("partition_by") or [] for each in (one, other))
    if sorted(map(key, ours)) != sorted(map(key, theirs)):
        does, should = (f"for each {{{n}}}" if keys else "over all rows" for n, keys in ((1, ours), (2, theirs)))
        template = f"computes {{0}} {does}, where the reference computes it {should} (PARTITION BY)"
        return Finding(template, subject, listed(ours), listed(theirs), shared="partition a window differently")
    ours, theirs = (each.args["order"].expressions if each.args.get("order") else [] for each in (one, other))
    if ours and theirs and list(map(key, ours)) != list(map(key, theirs)):
        template = "sorts the window of {0} by {1}, where the reference sorts it by {2}"
        return Finding(template, subject, listed(ours), listed(theirs), shared="sort a window differently")
    return Finding("uses {0}, where the reference uses {1}", one, other, shared="use another window")


def _within(name: str) -> str:
    return " in the column {2}" if name else ""


def _in_context(old: Node, new: Node) -> tuple[Node, Node]:
    """A constant says little alone, so it is quoted with the comparison or the call that it is in."""
    small = (exp.Literal, exp.Null, exp.Boolean, exp.Var, exp.DataType, exp.Interval, exp.Cast)
    while isinstance(old, small) and old.parent and new.parent and type(old.parent) is type(new.parent):
        if isinstance(old.parent, exp.Alias | exp.Select):
            break
        old, new = old.parent, new.parent
    if isinstance(old, exp.If | exp.Where):
        return old.find_ancestor(exp.Case, exp.Filter) or old, new.find_ancestor(exp.Case, exp.Filter) or new
    return old, new


def _operation(operand: Node) -> str | None:
    parent = operand.parent
    is_operand = operand.arg_key == "expression" or isinstance(parent, exp.Mul)
    return _OPERATIONS.get(type(parent)) if parent and is_operand else None


def _subject(node: Node) -> str:
    """The columns of the nearest expression around it that has any."""
    while not own_columns(node) and node.parent and not isinstance(node.parent, exp.Query):
        node = node.parent
    return column_names([node]) if own_columns(node) else "a count"
