"""Differences in what a SELECT gives: its columns, and the keys that it groups by."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from sqlglot import exp

from runner.diagnosis.repair.edits import Draft, Edit, Piece, merged
from runner.diagnosis.repair.expressions import SelectPair, Use, expression_edits
from runner.diagnosis.repair.nodes import Node, children, is_aggregated, key, likeness, own_columns, pair_off
from runner.diagnosis.repair.sentences import of_column
from runner.diagnosis.repair.wording import Finding, column_names, listed


@dataclass(slots=True)
class ColumnDiff:
    edits: list[Edit] = field(default_factory=list)
    # By the place of each column of the reference: the agent's column for it, or else the edit that adds it.
    partners: dict[int, Node | Edit] = field(default_factory=dict)
    changed: dict[str, str] = field(default_factory=dict)  # the key of a column that is edited, and its new key


@dataclass(frozen=True, slots=True)
class _Wanted:
    place: int
    name: str
    piece: Piece


def column_edits(pair: SelectPair, use: Use) -> ColumnDiff:
    """A column that is also a key of GROUP BY or ORDER BY changes in both places, as one edit."""
    diff = ColumnDiff()
    ours = [] if use == "none" else pair.schema.outputs(pair.own)
    pieces = ((n, item, pair.translate(item)) for n, item in enumerate(pair.schema.outputs(pair.other)) if ours)
    theirs = [_Wanted(n, item.output_name, piece) for n, item, piece in pieces if piece]
    all_matter = use == "all" or bool(pair.own.args.get("distinct") or pair.other.args.get("distinct"))
    paired, extra, missing = pair_off(ours, theirs, _same, _same_name, _alike, partial(_may_be_for, all_matter))
    own_keys, other_keys = _group_keys(pair)
    for item, wanted in paired:
        diff.partners[wanted.place] = item
        old, new = key(item), key(wanted.piece.node)
        if old != new:
            is_key = old in own_keys and new in other_keys
            twins = [own_keys.pop(old)] if is_key and other_keys.pop(new) else []
            diff.edits += _change(pair, item, wanted.piece, twins)
            diff.changed[old] = new
    for wanted in missing:
        edit = _add(pair, wanted, ours)
        new = key(wanted.piece.node)
        if new in other_keys and new not in own_keys and new not in map(key, ours):
            edit = merged([_regroup(pair, [], [other_keys.pop(new)]), edit])
        elif not all_matter:
            edit = replace(edit, finding=None)
        diff.partners[wanted.place] = edit
        diff.edits += [edit] if edit.finding else []
    for item in (each for each in extra if each.parent):
        if key(item) in own_keys and key(item) not in other_keys:
            diff.edits.append(merged([_regroup(pair, [own_keys.pop(key(item))], []), _drop(item)]))
        elif all_matter:
            diff.edits.append(_drop(item))
    unwanted = [node for name, node in own_keys.items() if name not in other_keys]
    lacking = [piece for name, piece in other_keys.items() if name not in own_keys]
    if unwanted or lacking:
        diff.edits.append(_regroup(pair, unwanted, lacking))
    return diff


def renamings(pair: SelectPair, diff: ColumnDiff) -> Iterator[Edit]:
    """For the final SELECT, whose names matter where a case matches columns by name or two names are swapped."""
    for place, other in enumerate(pair.schema.outputs(pair.other)):
        item, name = diff.partners.get(place), other.output_name
        if isinstance(item, Node) and item.parent and name and name.lower() != item.output_name.lower():
            finding = Finding("does not name {0} {1}, as the reference does", item, name, shared="misname a column")
            yield Edit(item, "columns", finding, partial(_rename, item, name))


def _rename(item: Node, name: str, draft: Draft) -> None:
    if isinstance(item, exp.Alias):
        draft.set(item, "alias", exp.to_identifier(name))
    else:
        draft.replace(item, exp.alias_(item, name))


def _same(item: Node, wanted: _Wanted) -> float:
    return key(item) == key(wanted.piece.node) and 1 + (item.output_name.lower() == wanted.name.lower())


def _same_name(item: Node, wanted: _Wanted) -> bool:
    return bool(item.parent and wanted.name) and item.output_name.lower() == wanted.name.lower()


def _alike(item: Node, wanted: _Wanted) -> float:
    return bool(item.parent) and likeness(item, wanted.piece.node)


def _may_be_for(all_matter: bool, item: Node, wanted: _Wanted) -> float:
    """With nothing in common, a figure is more likely meant for a figure, and a label for a label."""
    if not item.parent or not (all_matter or item.alias or is_aggregated(item) or item.parent.args.get("group")):
        return 0
    return 1 + (is_aggregated(item) == is_aggregated(wanted.piece.node))


def _group_keys(pair: SelectPair) -> tuple[dict[str, Node], dict[str, Piece]]:
    own, other = pair.own.args.get("group"), pair.other.args.get("group")
    if own and own.args.get("all"):
        return {}, {}
    theirs = [node for _, node in children(other)] if other else []
    if other and other.args.get("all"):
        theirs = [item.unalias() for item in pair.other.expressions if not is_aggregated(item) and own_columns(item)]
    pieces = filter(None, map(pair.translate, theirs))
    return {key(node): node for _, node in (children(own) if own else ())}, {key(each.node): each for each in pieces}


def _change(pair: SelectPair, item: Node, piece: Piece, grouped: Sequence[Node]) -> list[Edit]:
    old, new = item.unalias(), piece.node.unalias()
    wanted_order = {key(each.node) for each in filter(None, map(pair.translate, _sort_keys(pair.other)))}
    sorted_by = [each for each in _sort_keys(pair.own) if key(each) == key(old) and key(old) not in wanted_order]
    twins = (*grouped, *(each for each in sorted_by if key(new) in wanted_order or "written" in each.meta))

    def describe(part: Node, other: Node) -> Finding:
        if grouped:
            return _of_group_keys([old], [new])
        return of_column(part, other, item.alias, whole=part is old)

    edits = expression_edits(pair, old, Piece(new, piece.needs), "grouping" if grouped else "columns", describe, twins)
    if isinstance(item, exp.Column) and pair.own.parent:  # an outer query may read it by its name
        edits = [merged([edit, Edit(item, "columns", None, partial(_keep_name, item))]) for edit in edits]
    return edits


def _keep_name(item: exp.Column, draft: Draft) -> None:
    select = draft[item.parent] if item.parent else None
    if select and item.index is not None and item.index < len(select.expressions):
        now = select.expressions[item.index]
        if (
            not now.alias
            and now.output_name.lower() != item.name.lower()
            and select.find_ancestor(exp.CTE, exp.From, exp.Join)
        ):
            now.replace(alias := exp.Alias(alias=item.this.copy()))
            alias.set("this", now)


def _sort_keys(select: exp.Select) -> list[Node]:
    order = select.args.get("order")
    return [each.this for each in order.expressions] if order else []


def _add(pair: SelectPair, wanted: _Wanted, present: Sequence[Node]) -> Edit:
    node = wanted.piece.node
    if any(key(item) == key(node) for item in present):
        finding = Finding("selects {0} once, where the reference selects it twice", node, shared="lack a column")
    else:
        name = column_names([node]) if isinstance(node, exp.Column) else wanted.name.strip("*").lower()
        finding = Finding("lacks the column {0}", node, shared=f"lack the column {name}" if name else "lack a column")

    def apply(draft: Draft) -> None:
        draft[pair.own].append("expressions", node.copy())

    return Edit(pair.own, "columns", finding, apply, wanted.piece.needs)


def _drop(item: Node) -> Edit:
    finding = Finding("adds the column {0}, which the reference does not have", item, shared="add a column")
    return Edit(item, "columns", finding, lambda draft: draft.remove(item))


def _regroup(pair: SelectPair, unwanted: Sequence[Node], lacking: Sequence[Piece]) -> Edit:
    def apply(draft: Draft) -> None:
        select = draft[pair.own]
        for piece in lacking:
            select.set("group", select.args.get("group") or exp.Group())
            select.args["group"].append("expressions", piece.node.copy())
        for node in unwanted:
            draft.remove(node)

    finer = (
        [*(_regroup(pair, [each], []) for each in unwanted), *(_regroup(pair, [], [each]) for each in lacking)]
        if len(unwanted) + len(lacking) > 1
        else []
    )
    finding = _of_group_keys(unwanted, [each.node for each in lacking])
    return Edit(pair.own, "grouping", finding, apply, tuple(n for each in lacking for n in each.needs), tuple(finer))


def _of_group_keys(ours: Sequence[Node], theirs: Sequence[Node]) -> Finding:
    if not ours:
        return Finding("does not group by {0}", listed(theirs), shared=f"do not group by {column_names(theirs)}")
    if not theirs:
        shared = f"also group by {column_names(ours)}"
        return Finding("groups by {0}, which the reference does not", listed(ours), shared=shared)
    shared = (
        f"group {column_names(theirs)} differently"
        if column_names(ours) == column_names(theirs)
        else f"do not group by {column_names(theirs)}"
    )
    return Finding("groups by {0}, where the reference groups by {1}", listed(ours), listed(theirs), shared=shared)
