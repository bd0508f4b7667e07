"""Differences in the conditions of WHERE, ON, HAVING and QUALIFY."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from sqlglot import exp

from runner.core.explanation import FailureCause
from runner.diagnosis.repair.edits import Draft, Edit, Piece, merged
from runner.diagnosis.repair.expressions import SelectPair, expression_edits
from runner.diagnosis.repair.nodes import Node, conjuncts, is_aggregated, key, own_columns, pair_off, words
from runner.diagnosis.repair.sentences import of_condition
from runner.diagnosis.repair.sources import sources
from runner.diagnosis.repair.wording import Finding, column_names


class Condition(NamedTuple):
    node: Node
    arg: str  # "where", "on", "having" or "qualify"
    join: exp.Join | None = None  # of the agent's query; for a reference's condition, only an outer join
    needs: tuple[Edit, ...] = ()

    @property
    def aliases(self) -> set[str]:
        return {column.table.lower() for column in own_columns(self.node)}

    @property
    def is_link(self) -> bool:
        """Whether it says how two tables are joined."""
        return len(self.aliases) > 1 and (self.arg == "on" or (self.arg == "where" and _equates_columns(self.node)))

    @property
    def cause(self) -> FailureCause:
        return "joins" if self.is_link else "grouping" if self.arg == "having" else "filter"

    @property
    def subject(self) -> tuple[FailureCause, frozenset[str]]:
        """Conditions on one subject, such as the two ends of a period, are changed together."""
        columns = (each for each in own_columns(self.node) if not each.meta.get("value"))
        return self.cause, frozenset(self.aliases if self.is_link else map(key, columns))


def conditions(select: exp.Select) -> list[Condition]:
    joins = select.args.get("joins") or ()
    found = [Condition(node, "on", join) for join in joins for node in conjuncts(join.args.get("on"))]
    return found + [
        Condition(n, arg) for arg in ("where", "having", "qualify") for n in conjuncts(select.args.get(arg))
    ]


def filter_edits(pair: SelectPair, joins: Mapping[str, exp.Join | None], settled: Collection[int]) -> list[Edit]:
    """`joins` has the agent's join for each alias of the reference. `settled` has the ids of conditions to skip."""
    ours = [each for each in conditions(pair.own) if id(each.node) not in settled]
    theirs = list(_translated(pair, joins, settled))
    same, ours, theirs = pair_off(ours, theirs, lambda a, b: key(a.node) == key(b.node))
    edits = [_move(pair, own, other) for own, other in same if _is_misplaced(own, other)]
    changed, extra, missing = pair_off(by_subject(ours), by_subject(theirs), _same_subject, _related)
    for old, new in changed:
        # One condition may stand for several of the reference's, as when OR lacks its brackets.
        covered = [group for group in missing if group[0].subject[1] < old[0].subject[1] and not old[0].is_link]
        missing = [group for group in missing if group not in covered]
        whole = [*new, *(each for group in covered for each in group)]
        edits += [replace(each, finer=()) if covered else each for each in _change(pair, old, whole)]
    edits += [_together([_add(pair, each) for each in group], group) for group in missing]
    # Without its last condition a join would pair every row with every other, which is slow and explains nothing.
    still_linked = {own.subject for own, _ in same}
    extra = [group for group in extra if not group[0].is_link or group[0].subject in still_linked]
    return edits + [_together([_drop(each) for each in group], group) for group in extra]


def _translated(
    pair: SelectPair, joins: Mapping[str, exp.Join | None], settled: Collection[int]
) -> Iterator[Condition]:
    for each in conditions(pair.other):
        if id(each.node) not in settled and (piece := pair.translate(each.node)):
            join = joins.get(each.join.this.alias_or_name.lower()) if each.join and each.join.side else None
            arg = "having" if each.arg == "where" and is_aggregated(piece.node) else each.arg
            yield Condition(piece.node, arg, join, piece.needs)


def _equates_columns(node: Node) -> bool:
    return isinstance(node, exp.EQ) and all(isinstance(side, exp.Column) for side in node.iter_expressions())


def by_subject(found: Sequence[Condition]) -> list[list[Condition]]:
    groups: dict[object, list[Condition]] = {}
    for each in found:
        groups.setdefault(each.subject, []).append(each)
    return list(groups.values())


def _same_subject(ours: list[Condition], theirs: list[Condition]) -> bool:
    return ours[0].subject == theirs[0].subject


def _related(ours: list[Condition], theirs: list[Condition]) -> float:
    """Conditions that share a column, or a constant as when the wrong date column is used. Any two of HAVING do."""
    if ours[0].cause != theirs[0].cause:
        return 0
    one, other = (set().union(*(words(each.node) for each in side)) - {"and", "or"} for side in (ours, theirs))
    return len(one & other) + (ours[0].cause == "grouping")


def _is_misplaced(own: Condition, other: Condition) -> bool:
    """Only with an outer join does it matter whether a condition is in ON or in WHERE."""
    own_join = own.join if own.join and (own.join.side or own.join is other.join) else None
    return not own.is_link and own_join is not other.join


def _move(pair: SelectPair, own: Condition, other: Condition) -> Edit:
    def apply(draft: Draft) -> None:
        draft.remove(own.node)
        _insert(draft, pair, other)

    if other.join:
        template = "has {0} in WHERE, which drops the rows with no match, where the reference has it in the outer join"
    else:
        template = "has {0} in the outer join, which keeps the rows that fail it, where the reference has it in WHERE"
    return Edit(own.node, "joins", Finding(template, own.node, shared="filter an outer join in the wrong place"), apply)


def _change(pair: SelectPair, ours: list[Condition], theirs: list[Condition]) -> list[Edit]:
    first = ours[0]
    verb = {"joins": "joins on", "grouping": "keeps groups with"}.get(first.cause, "filters on")
    names = column_names(each.node for each in theirs)
    shared = {"joins": "join on the wrong columns", "grouping": "keep the wrong groups (HAVING)"}
    describe = partial(of_condition, verb=verb, shared=shared.get(first.cause, f"filter {names} differently"))
    if len(ours) == len(theirs) == 1:
        return expression_edits(pair, first.node, Piece(theirs[0].node, theirs[0].needs), first.cause, describe)
    old, new = (exp.and_(*(each.node for each in side)) for side in (ours, theirs))

    def apply(draft: Draft) -> None:
        for each in ours[1:]:
            draft.remove(each.node)
        draft.replace(first.node, new)

    alike, extra, missing = pair_off(ours, theirs, lambda a, b: type(a.node) is type(b.node))
    finer = [edit for a, b in alike for edit in _change(pair, [a], [b])]
    finer += [*(_add(pair, each) for each in missing), *map(_drop, extra)]
    needs = tuple(need for each in theirs for need in each.needs)
    return [Edit(first.node, first.cause, describe(old, new), apply, needs, tuple(finer))]


def _add(pair: SelectPair, missing: Condition) -> Edit:
    template, shared = {
        "joins": ("lacks the join condition {0}", "lack a join condition"),
        "grouping": ("lacks HAVING {0}", "lack a HAVING condition"),
    }.get(missing.cause, ("lacks the filter {0}", f"lack a filter on {column_names([missing.node])}"))
    finding = Finding(template, missing.node, shared=shared)
    if missing.is_link and not missing.needs and not missing.aliases <= {each.alias for each in sources(pair.own)}:
        template = "does not match rows with those of the outer query by {0}"
        finding = Finding(template, own_columns(missing.node)[0], shared="lack a subquery's link to the outer query")
    return Edit(pair.own, missing.cause, finding, lambda draft: _insert(draft, pair, missing), missing.needs)


def _drop(extra: Condition) -> Edit:
    noun, shared = {
        "joins": ("the join condition", "add a join condition"),
        "grouping": ("HAVING", "add a HAVING condition"),
    }.get(extra.cause, ("the filter", f"add a filter on {column_names([extra.node])}"))
    finding = Finding(f"adds {noun} {{0}}, which the reference does not have", extra.node, shared=shared)
    return Edit(extra.node, extra.cause, finding, lambda draft: draft.remove(extra.node))


def _together(edits: list[Edit], group: list[Condition]) -> Edit:
    """Add or drop all the conditions on one subject as one edit."""
    first = edits[0]
    if len(edits) == 1 or not first.finding:
        return first
    finding = Finding(first.finding.template, exp.and_(*(each.node for each in group)), shared=first.finding.shared)
    return replace(merged(edits), finding=finding, finer=tuple(edits))


def _insert(draft: Draft, pair: SelectPair, condition: Condition) -> None:
    join = condition.join
    if not join and condition.is_link:
        last = [each.join for each in sources(pair.own) if each.alias in condition.aliases][-1:]
        join = last[0] if last and last[0] and last[0].args.get("on") and not condition.needs else None
    if join:
        draft.add_condition(join, "on", condition.node)
    else:
        draft.add_condition(pair.own, "where" if condition.arg == "on" else condition.arg, condition.node)
