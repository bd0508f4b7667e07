"""Edits that undo common mistakes. They borrow nothing, so they serve where no reference is like the agent's query."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial

from sqlglot import exp

from runner.core.explanation import FailureCause
from runner.diagnosis.dates import shifted
from runner.diagnosis.repair.edits import Draft, Edit, clause_of, replace_all
from runner.diagnosis.repair.filters import Condition, by_subject, conditions
from runner.diagnosis.repair.nodes import OFF_BY_ONE, Node, aggregates, copies, day_of, reversed_key
from runner.diagnosis.repair.wording import Finding, column_names

_AGGREGATES = (exp.Sum, exp.Avg, exp.Min, exp.Max)


def common_mistakes(own: exp.Query, expected_rows: int, dialect: str) -> list[Edit]:
    selects = list(own.find_all(exp.Select))
    edits = [edit for select in selects for edit in _of_filters(select)]
    edits += [edit for select in selects for edit in _of_results(select)] + one_word_fixes(own, dialect)
    if limit := own.args.get("limit"):
        edits.append(_replacing(limit, exp.Limit(expression=exp.Literal.number(expected_rows)), "limit"))
    for first in own.args["order"].expressions[:1] if own.args.get("order") else ():
        edits.append(_replacing(first, reversed_key(first, dialect), "order", "sorts by"))
    return edits


def one_word_fixes(own: exp.Query, dialect: str) -> list[Edit]:
    """One word that is missing or reversed. Unlike other guesses, these are tried where there is a reference too."""
    windows = (edit for window in own.find_all(exp.Window) for edit in _of_window(window, dialect))
    calls = (edit for call in own.find_all(exp.Count, exp.Sum, exp.Min, exp.Max) for edit in _of_aggregate(call))
    return [*windows, *map(_other_union, own.find_all(exp.Union)), *calls]


def _of_window(window: exp.Window, dialect: str) -> Iterator[Edit]:
    if not window.args.get("order"):
        return
    first = window.args["order"].expressions[0]
    ours, other = ("descending", "ascending") if first.args.get("desc") else ("ascending", "descending")
    template = f"sorts a window by {{0}} {ours}, and passes when it sorts {other}"
    finding = Finding(template, first.this, shared="sort in the wrong direction")
    yield Edit(first, "order", finding, partial(Draft.replace, node=first, new=reversed_key(first, dialect)))
    if isinstance(window.this, exp.RowNumber):
        ranked = window.copy()
        ranked.set("this", exp.Rank())
        ranked.set("order", exp.Order(expressions=[first.copy()]))
        template = "uses ROW_NUMBER, which breaks ties in {0}, and passes with RANK, which keeps them"
        finding = Finding(template, first.this, shared="break ties")
        yield Edit(window, "columns", finding, partial(Draft.replace, node=window, new=ranked))


def _other_union(union: exp.Union) -> Edit:
    merges = bool(union.args.get("distinct"))
    ours, does, other = ("UNION", "merges", "UNION ALL") if merges else ("UNION ALL", "keeps", "UNION")
    template = f"uses {ours}, which {does} equal rows, and passes with {other}"
    finding = Finding(template, shared=f"use {ours} in place of {other}")
    return Edit(union, "distinct", finding, lambda draft: draft[union].set("distinct", not merges))


def _of_aggregate(call: Node) -> Iterator[Edit]:
    if isinstance(call, exp.Min | exp.Max):
        opposite = exp.Max if isinstance(call, exp.Min) else exp.Min
        yield _replacing(call, opposite(**call.copy().args), clause_of(call))
    elif isinstance(call.this, exp.Distinct):
        yield _replacing(call, type(call)(this=call.this.expressions[0].copy()), "distinct")
    elif isinstance(call, exp.Count) and isinstance(call.this, exp.Column):
        yield _replacing(call, exp.Count(this=exp.Distinct(expressions=[call.this.copy()])), "distinct")


def _of_filters(select: exp.Select) -> Iterator[Edit]:
    for group in by_subject([each for each in conditions(select) if not each.is_link]):
        yield from _other_periods(group)
        for each in group:
            if bound := OFF_BY_ONE.get(type(each.node)):
                yield _replacing(each.node, bound(**each.node.copy().args), each.cause, "filters on")
            shared = f"add a filter on {column_names([each.node])}"
            finding = Finding("adds the filter {0}, and passes without it", each.node, shared=shared)
            yield Edit(each.node, each.cause, finding, partial(Draft.remove, node=each.node))


def _of_results(select: exp.Select) -> Iterator[Edit]:
    if not select.args.get("distinct"):
        finding = Finding("lacks DISTINCT, so rows are repeated", shared="lack DISTINCT")
        yield Edit(select, "distinct", finding, lambda draft: draft.set(select, "distinct", exp.Distinct()))
    for call in (each for item in select.expressions for each in aggregates(item)):
        if isinstance(call, _AGGREGATES):
            others = (kind(this=call.this.copy()) for kind in _AGGREGATES if kind is not type(call))
            yield from (_replacing(call, other, "columns") for other in others)


def _replacing(old: Node, new: Node, cause: FailureCause, verb: str = "uses") -> Edit:
    shared = f"filter {column_names([old])} differently" if cause == "filter" else ()
    finding = Finding(f"{verb} {{0}}, and passes with {{1}}", old, new, shared=shared)
    return Edit(old, cause, finding, partial(replace_all, copies(old), new))


def _other_periods(group: Sequence[Condition]) -> Iterator[Edit]:
    """The period before and the one after, the same period a year away, and the same moved by a day."""
    ends = [each for condition in group for each in condition.node.find_all(exp.Literal) if day_of(each)]
    days = [day for each in ends if (day := day_of(each))]
    if len(days) != 2:
        return
    start, end = sorted(day.toordinal() for day in days)
    length = end - start + any(each.node.find(exp.Between, exp.LTE) for each in group)
    first, after = date.fromordinal(start), date.fromordinal(start + length)
    months = (after.year - first.year) * 12 + after.month - first.month if first.day == after.day == 1 else 0
    sizes = [("month", months) if months else ("day", length), ("month", 12), ("day", 1)]
    for unit, steps in dict.fromkeys((unit, sign * size) for unit, size in sizes for sign in (-1, 1)):
        moved = [shifted(day, unit, steps).isoformat() + end.name[10:] for end, day in zip(ends, days, strict=True)]
        yield _period_edit(group, dict(zip((each.name for each in ends), moved, strict=True)))


def _period_edit(group: Sequence[Condition], moved: dict[str, str]) -> Edit:
    def in_period(node: Node) -> Node:
        return exp.Literal.string(moved[node.name]) if node.is_string and node.name in moved else node

    def apply(draft: Draft) -> None:
        for each in group:
            draft.replace(each.node, each.node.transform(in_period))

    old = exp.and_(*(each.node for each in group))
    shared = f"filter {column_names([old])} differently"
    finding = Finding("filters on {0}, and passes with {1}", old, old.transform(in_period), shared=shared)
    return Edit(group[0].node, group[0].cause, finding, apply)
