"""One change to the agent's query, and the query that a set of changes gives."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

from sqlglot import exp

from runner.core.explanation import FailureCause
from runner.diagnosis.repair.nodes import Node, unwrapped
from runner.diagnosis.repair.sources import Source, cte_of
from runner.diagnosis.repair.wording import Finding

_CLAUSES: dict[type[Node], FailureCause] = {
    exp.Where: "filter",
    exp.Qualify: "filter",
    exp.Join: "filter",
    exp.Having: "grouping",
    exp.Group: "grouping",
    exp.Select: "columns",
}


class EditPhase(IntEnum):
    """The order in which edits are applied."""

    PARTS = 0
    DROP_JOINS = 1  # once nothing uses their columns
    SET_OPERATIONS = 2  # since these move whole SELECTs


@dataclass(frozen=True, slots=True, eq=False)
class Edit:
    at: Node  # the part of the agent's query that it changes
    clause: FailureCause
    finding: Finding | None  # None for an edit that only serves another, such as passing a column through a CTE
    apply: Callable[["Draft"], object]
    needs: tuple["Edit", ...] = ()  # such as the join for a filter's column
    finer: tuple["Edit", ...] = ()  # smaller changes, of which one may be enough
    phase: EditPhase = EditPhase.PARTS
    dropped_join: Source | None = None
    explains_columns: bool = False  # a column that needs this edit is wrong only for the lack of it

    @property
    def is_mistake(self) -> bool:
        """Whether it is a cause, and gets a sentence."""
        follows = self.clause in ("columns", "distinct") and any(need.explains_columns for need in self.needs)
        return self.finding is not None and not follows

    @property
    def cause(self) -> FailureCause:
        """Whatever is wrong inside a subquery of WHERE makes the filter wrong."""
        outer = self.at.find_ancestor(exp.Select) if not isinstance(self.at, exp.Query) else self.at
        return "filter" if outer and outer.find_ancestor(exp.Where) else self.clause


class Piece(NamedTuple):
    """A part of the reference, written with the names of the agent's query."""

    node: Node
    needs: tuple[Edit, ...] = ()


def clause_of(node: Node) -> FailureCause:
    """The cause of a mistake in this node. A window is a column, even where QUALIFY holds it."""
    clause = node.find_ancestor(*_CLAUSES)
    if not clause or isinstance(clause.parent, exp.Filter) or isinstance(node, exp.Window):
        return "columns"
    return _CLAUSES[type(clause)]


def with_needs(edits: Iterable[Edit]) -> list[Edit]:
    """Each edit once, after those that it needs."""
    return list(dict.fromkeys(each for edit in edits for each in (*with_needs(edit.needs), edit)))


def merged(edits: Sequence[Edit]) -> Edit:
    """Several edits as one, which is described as the first is."""
    needs = tuple(need for edit in edits for need in edit.needs)
    return replace(edits[0], apply=lambda draft: [edit.apply(draft) for edit in edits], needs=needs, finer=())


class Draft:
    """A copy of the agent's query with edits applied. Methods take nodes of the original, and copy what they insert."""

    def __init__(self, original: Node, edits: Iterable[Edit]) -> None:
        self._holder = exp.Paren(this=original.copy())  # so that the whole query can be replaced like any node
        self._copies = {id(node): copy for node, copy in zip(original.dfs(), self.tree.dfs(), strict=True)}
        self.ambiguous: set[str] = set()  # the names of the columns of tables that were added
        for edit in sorted(with_needs(edits), key=lambda edit: edit.phase):
            edit.apply(self)
        self._drop_unused_ctes()

    @property
    def tree(self) -> Node:
        found: Node = self._holder.this
        return found

    def keeps(self, node: Node) -> bool:
        """Whether this node of the original is still in the query."""
        return self[node].root() is self._holder

    def __getitem__(self, node: Node) -> Node:
        return self._copies[id(node)]

    def replace(self, node: Node, new: Node) -> None:
        old, new = self[node], new.copy()
        if _needs_brackets(new, old.parent):
            new = exp.Paren(this=new)
        if "written" in old.meta:
            new.meta["written"] = old.meta["written"]
        old.replace(new)

    def set(self, node: Node, arg: str, value: Node | None) -> None:
        self[node].set(arg, value.copy() if value else None)

    def remove(self, node: Node) -> None:
        remove(self[node])

    def add_condition(self, owner: Node, arg: str, condition: Node) -> None:
        """To the `on` of a join, or to the `where`, `having` or `qualify` of a SELECT."""
        clause = self[owner].args.get(arg)
        present = clause if arg == "on" or not clause else clause.this
        both = exp.and_(None if present == exp.true() else present, condition.copy(), copy=False, wrap=False)
        for side in [each for each in both.iter_expressions() if _needs_brackets(each, both)]:
            side.replace(brackets := exp.Paren())
            brackets.set("this", side)
        kinds = {"where": exp.Where, "having": exp.Having, "qualify": exp.Qualify}
        self[owner].set(arg, kinds[arg](this=both) if arg in kinds else both)

    def _drop_unused_ctes(self) -> None:
        for cte in reversed(list(self.tree.find_all(exp.CTE))):
            if not any(cte_of(table) is cte for table in self.tree.find_all(exp.Table)):
                remove(cte)


def replace_all(nodes: Sequence[Node], new: Node, draft: Draft) -> None:
    for node in nodes:
        draft.replace(node, new)


def remove(node: Node) -> None:
    """Take out a condition or an item of a list, and with it any clause that is then empty."""
    while isinstance(node.parent, exp.Paren):
        node = node.parent
    parent = node.parent
    if isinstance(parent, exp.And):
        parent.replace(parent.expression if parent.this is node else parent.this)
        return
    node.pop()
    if isinstance(parent, exp.Where | exp.Having | exp.Qualify | exp.Group | exp.With) and not any(
        parent.iter_expressions()
    ):
        parent.pop()


def _needs_brackets(node: Node, parent: Node | None) -> bool:
    if node is not unwrapped(node) or isinstance(parent, exp.Paren):
        return False
    if isinstance(parent, exp.Connector):
        return isinstance(node, exp.Or) and not isinstance(parent, exp.Or)
    if isinstance(parent, exp.Predicate):
        return isinstance(node, exp.Connector | exp.Predicate)
    return isinstance(parent, exp.Binary | exp.Unary) and isinstance(node, exp.Binary)
