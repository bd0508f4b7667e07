"""Differences in UNION, INTERSECT and EXCEPT."""

from collections.abc import Callable

from sqlglot import exp

from runner.diagnosis.repair.edits import Draft, Edit, EditPhase, Piece
from runner.diagnosis.repair.nodes import Node, likeness, pair_off, unwrapped
from runner.diagnosis.repair.wording import Finding

_WHOLE_QUERY = ("with_", "order", "limit", "offset")
_EFFECTS = {"union": "add the rows of", "except": "take away the rows of", "intersect": "keep only the rows also in"}


def align(own: Node, other: Node, translate: Callable[[Node], Piece]) -> tuple[list[tuple[Node, Node]], list[Edit]]:
    """The branches to compare with each other, and the edits of the rest. One side may be a plain SELECT."""
    ours, theirs = branches(own), branches(other)
    if isinstance(own, exp.Except) or isinstance(other, exp.Except):  # whose first branch cannot change places
        paired, extra, missing = pair_off(ours[1:], theirs[1:], lambda a, b: 1 + likeness(a, b))
        paired.insert(0, (ours[0], theirs[0]))
    else:
        paired, extra, missing = pair_off(ours, theirs, lambda a, b: 1 + likeness(a, b))
    edits = [_drop(branch) for branch in extra]
    if isinstance(other, exp.SetOperation):
        if isinstance(own, exp.SetOperation) and _operator(own) != _operator(other):
            edits.append(_change_operator(own, other))
        edits += [_add(own, other, translate(branch)) for branch in missing]
    return paired, edits


def branches(query: Node) -> list[Node]:
    if not isinstance(query, exp.SetOperation):
        return [query]
    chained = isinstance(query.this, exp.SetOperation) and _operator(query.this) == _operator(query)
    return [*(branches(query.this) if chained else [query.this]), query.expression]


def _operator(query: Node) -> str:
    return query.key.upper() + ("" if query.args.get("distinct") else " ALL")


def _change_operator(own: exp.SetOperation, other: exp.SetOperation) -> Edit:
    chain = {id(branch.parent): branch.parent for branch in branches(own) if branch.parent}

    def apply(draft: Draft) -> None:
        for node in (draft[each] for each in chain.values()):
            node.replace(type(other)(**(node.args | {"distinct": other.args.get("distinct")})))

    ours, theirs = _operator(own), _operator(other)
    effect = (
        f", which {'merges' if own.args.get('distinct') else 'keeps'} equal rows" if type(own) is type(other) else ""
    )
    finding = Finding(
        f"uses {ours}{effect}, where the reference uses {theirs}", shared=f"use {ours} in place of {theirs}"
    )
    return Edit(own, "distinct" if effect else "filter", finding, apply, phase=EditPhase.SET_OPERATIONS)


def _add(own: Node, other: exp.SetOperation, branch: Piece) -> Edit:
    def apply(draft: Draft) -> None:
        query = draft[own]
        while isinstance(query.parent, exp.SetOperation) and query.parent.meta.get("added"):
            query = query.parent
        combined = type(other)(expression=branch.node.copy(), distinct=other.args.get("distinct"))
        combined.meta["added"] = True
        query.replace(combined)
        combined.set("this", query)
        _move_clauses(query, combined)

    template = f"does not {_EFFECTS[other.key]} {{0}}, as the reference does with {_operator(other)}"
    finding = Finding(template, exp.Subquery(this=branch.node.copy()), shared=f"lack a branch of {other.key.upper()}")
    return Edit(own, "filter", finding, apply, branch.needs, phase=EditPhase.SET_OPERATIONS)


def _drop(branch: Node) -> Edit:
    def apply(draft: Draft) -> None:
        if isinstance(parent := draft[branch].parent, exp.SetOperation):
            kept = unwrapped(parent.expression if parent.this is draft[branch] else parent.this)
            _move_clauses(parent, kept)
            parent.replace(kept)

    operator = _operator(branch.parent or branch)
    template = f"adds {operator} {{0}}, which the reference does not have"
    finding = Finding(template, branch, shared=f"add a branch of {operator}")
    return Edit(branch, "filter", finding, apply, phase=EditPhase.SET_OPERATIONS)


def _move_clauses(source: Node, target: Node) -> None:
    for arg in _WHOLE_QUERY:
        if clause := source.args.get(arg):
            target.set(arg, clause.pop())
