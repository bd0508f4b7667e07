"""A finding is one sentence about the agent's query, which is its unspoken subject, with the SQL that it quotes."""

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
    """SQL as a sentence quotes it: without aliases, and with tables only to tell two columns apart."""
    holder = exp.Paren(this=(node if isinstance(node, exp.Subquery) else unwrapped(node)).copy())
    for select in list(holder.find_all(exp.Select)):
        return_aliases(select)
    for parameter in [each for each in holder.find_all(exp.Column) if each.meta.get("value")]:
        parameter.replace(parameter.meta["value"])
    declared = {table.alias.lower() for table in holder.find_all(exp.Table) if table.alias}
    for column in holder.find_all(exp.Column):
        sides = list(column.parent.iter_expressions()) if isinstance(column.parent, exp.Binary) else []
        of_columns = sides and all(isinstance(side, exp.Column) for side in sides)
        unclear = of_columns and (isinstance(column.parent, exp.EQ) or sides[0].name == sides[1].name)
        qualifier = column.meta.get("alias") or column.meta.get("table", NAMELESS)
        qualifier = column.table if column.table.lower() in declared else qualifier
        table = column.meta.get("shown") or (qualifier if tables or unclear else NAMELESS)
        column.set("table", None if table == NAMELESS else exp.to_identifier(table, quoted=False))
        column.set("this", exp.to_identifier(column.name) if not column.is_star else column.this)
    for cast in list(holder.find_all(exp.Cast)):  # people write DATE '2025-01-01', which sqlglot reads as a cast
        if cast.this.is_string and cast.is_type("date"):
            cast.replace(exp.var(f"DATE {cast.this.sql()}"))
    sql = generate(holder.this, dialect)
    return clip(sql[1:-1] if isinstance(node, exp.Tuple) else sql, LONGEST_QUOTE)


def column_names(nodes: Iterable[Node]) -> str:
    """Such as "orders.status", for what several failures share."""
    columns = (column for node in nodes for column in own_columns(node) if not column.meta.get("value"))
    names = {each.meta.get("origin") or each.name.lower() for each in columns}
    return " and ".join(sorted(names)[:3]) or NAMELESS


def listed(nodes: Iterable[Node]) -> Node:
    """Several nodes as one part of a sentence, with commas between them."""
    copies = [node.copy() for node in nodes]
    return copies[0] if len(copies) == 1 else exp.Tuple(expressions=copies)
