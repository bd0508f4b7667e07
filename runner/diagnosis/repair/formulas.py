"""Edits that follow a result column back through its CTEs, to the one term in which it is not the reference's."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from runner.diagnosis.repair.across_shapes import MOST_DEPTH, ByName, definition_of, spelled_out
from runner.diagnosis.repair.edits import Draft, Edit
from runner.diagnosis.repair.expressions import differ_in_distinct
from runner.diagnosis.repair.nodes import Node, children, column_alias, key, pair_off, settings, unwrapped
from runner.diagnosis.repair.sentences import of_column
from runner.diagnosis.repair.sources import SchemaIndex
from runner.diagnosis.repair.wording import Finding


def formula_edits(own: exp.Query, reference: exp.Query, schema: SchemaIndex) -> Iterator[Edit]:
    def differences(old: Node, new: Node) -> list[tuple[Node, Node]]:
        return _differences(old, new, schema, 2 * MOST_DEPTH)

    def likeness(old: Node, new: Node) -> int:
        found = differences(old, new)
        return 2 if not found else found != [(_core(old), _core(new))]

    ours, theirs = ([item for item in schema.outputs(query) if item.parent] for query in (own, reference))
    for item, wanted in pair_off(ours, theirs, likeness)[0]:
        for old, new in differences(item, wanted):
            if old.parent_select and (piece := ByName(old.parent_select, schema)(new)):
                finding = _describe(old, piece.node)
                apply = partial(Draft.replace, node=old, new=piece.node)
                yield Edit(old, "distinct" if differ_in_distinct(old, piece.node) else "columns", finding, apply)


def _describe(old: Node, new: Node) -> Finding:
    item = old.find_ancestor(exp.Alias, exp.Select)
    name = column_alias(old)
    if not (item and name and type(old) is type(new) is exp.Column and _is_term(old)):
        return of_column(old, new, name, whole=old.parent is item)
    # The new term has the agent's name, which the reference need not have, and the old one may be there twice.
    repaired = Draft(item, [Edit(old, "columns", None, partial(Draft.replace, node=old, new=new))]).tree
    template = "computes {0} as {1}, and passes with {2}"
    return Finding(template, name, item, repaired, shared=f"compute {name.lower()} differently")


def _differences(old: Node, new: Node, schema: SchemaIndex, depth: int) -> list[tuple[Node, Node]]:
    """The deepest terms that differ. One of a CTE counts only if it is the same kind of term as the reference's."""
    old, new = _core(old), _core(new)
    if key(spelled_out(old, schema), tables=False) == key(spelled_out(new, schema), tables=False):
        return []
    ours, theirs = (definition_of(each, schema) if isinstance(each, exp.Column) else None for each in (old, new))
    if depth and (ours or theirs):
        deeper = _differences(ours or old, theirs or new, schema, depth - 1)
        if all(type(a) is type(b) or a.parent_select is old.parent_select or _is_term(a) for a, b in deeper):
            return deeper
    elif type(old) is type(new) and settings(old) == settings(new) and isinstance(old, exp.Binary):
        pairs = zip(children(old), children(new), strict=False)
        return [found for (_, a), (_, b) in pairs for found in _differences(a, b, schema, depth)]
    return [(old, new)]


def _is_term(node: Node) -> bool:
    """Whether it is a part of a formula, and not a whole column that other formulas may read."""
    return bool(node.find_ancestor(exp.Binary))


def _core(node: Node) -> Node:
    """Without what only rounds it, guards a division or makes it a fraction."""
    node = unwrapped(node)
    if isinstance(node, exp.Mul) and "1.0" in (node.this.name, node.expression.name):
        return _core(node.expression if node.this.name == "1.0" else node.this)
    is_cast = isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.REAL_TYPES)
    return _core(node.this) if is_cast or isinstance(node, exp.Round | exp.Nullif) else node
