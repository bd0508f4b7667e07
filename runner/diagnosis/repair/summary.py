"""Turns a repair into an explanation."""

from contextlib import suppress
from dataclasses import replace

from anyio import to_thread
from sqlglot import exp

from runner.core.explanation import Explanation, FailureCause, ordered_causes
from runner.core.reply import Reply
from runner.core.text import count
from runner.diagnosis.failed_checks import rejected_sql, sentence
from runner.diagnosis.queries import OutOfQueries
from runner.diagnosis.repair.candidates import Candidates
from runner.diagnosis.repair.edits import Draft, Edit, EditPhase, with_needs
from runner.diagnosis.repair.joins import joined_to, linked_to
from runner.diagnosis.repair.nodes import Node
from runner.diagnosis.repair.parsing import write
from runner.diagnosis.repair.search import Repair, causes_of
from runner.diagnosis.repair.set_operations import branches
from runner.diagnosis.repair.wording import Finding
from runner.diagnosis.row_check import RowCheck

MOST_SENTENCES = 4


async def summarize(repair: Repair, candidates: Candidates, reply: Reply, check: RowCheck) -> Explanation:
    mistakes = [each for each in with_needs(repair.edits) if each.is_mistake]
    mistakes = await _without_followers(mistakes, candidates, check)
    edits = await _with_effects(mistakes, repair, candidates, check)
    sentences = await to_thread.run_sync(_sentences, edits, candidates.dialect)
    shared = [text for edit in edits if edit.finding for text in edit.finding.shared]
    causes = ordered_causes(each.cause for each in mistakes)
    if reply.sql_error:
        error = rejected_sql(reply.sql_error)
        sentences = [error.summary, *(sentences or ["It passes once that is corrected."])]
        shared, causes = list(error.shared), await _beyond_the_error(repair, candidates, check)
    if not check.expected:
        sentences.append("No rows are expected, so any change that leaves none would pass.")
    return Explanation(
        causes=causes,
        summary=" ".join(sentences),
        shared=tuple(dict.fromkeys(shared)),
        repaired_sql=repair.candidate.sql,
        agent_sql=(await candidates.make(())).sql if repair.edits else reply.sql,
    )


def _sentences(edits: list[Edit], dialect: str) -> list[str]:
    places: dict[str, set[str]] = {}
    for finding, place in _gathered(edits):
        places.setdefault(finding.say(dialect), set()).add(place)
    said = [f"in {min(where)}, {text}" if len(where) == 1 and min(where) else text for text, where in places.items()]
    found = [sentence(text[0].upper() + text[1:]) for text in said]
    more = len(found) - MOST_SENTENCES
    return found if more < 2 else [*found[:MOST_SENTENCES], f"The repair makes {more} more changes."]


def _gathered(edits: list[Edit]) -> list[tuple[Finding, str]]:
    """Several missing columns or filters in one place become one finding."""
    groups: dict[tuple[object, str], list[Finding]] = {}
    for edit in edits:
        if found := edit.finding:
            groups.setdefault((found.template if found.plural else edit, _place(edit)), []).append(found)
    return [(Finding.of_all(findings), place) for (_, place), findings in groups.items()]


def _place(edit: Edit) -> str:
    """Where it is in the agent's query, unless that is the final SELECT."""
    select = edit.at if isinstance(edit.at, exp.Query) else edit.at.find_ancestor(exp.Query)
    outer = select and select.find_ancestor(exp.CTE, exp.Select)
    place = f"the CTE {outer.alias}" if isinstance(outer, exp.CTE) else "a subquery" if outer else ""
    whole = select.parent if select else None
    if not isinstance(whole, exp.SetOperation) or edit.phase is EditPhase.SET_OPERATIONS:
        return place
    number = next(n for n, branch in enumerate(branches(whole), 1) if branch is select)
    return f"part {number} of {place or f'the {whole.key.upper()}'}"


async def _beyond_the_error(repair: Repair, candidates: Candidates, check: RowCheck) -> tuple[FailureCause, ...]:
    """An edit is a cause of its own only if the query runs without it."""
    causes: list[FailureCause] = ["sql-error"]
    for edit in repair.edits:
        rest = await candidates.make(tuple(each for each in repair.edits if each is not edit))
        if check.known_result(rest.sql) is not None:
            causes += causes_of([edit])
    return ordered_causes(causes)


async def _without_followers(edits: list[Edit], candidates: Candidates, check: RowCheck) -> list[Edit]:
    """A column that only has to allow for the NULLs of a repaired join, as COUNT(*) does, was no mistake."""
    if not any(isinstance(edit.at, exp.Join) for edit in edits):
        return edits

    async def values(*applied: Edit) -> list[str]:
        sql = (await candidates.make(applied)).sql
        table = await check.warehouse.try_query(sql, check.case.as_of, max(len(check.expected), 1))
        return sorted(repr(list(row.values())) for row in table.rows) if table and not table.truncated else []

    with suppress(OutOfQueries):
        if before := await values():
            return [each for each in edits if not _may_follow(each) or await values(each) != before]
    return edits


def _may_follow(edit: Edit) -> bool:
    return edit.clause in ("columns", "grouping") and not isinstance(edit.at, exp.Query | exp.Predicate)


async def _with_effects(edits: list[Edit], repair: Repair, candidates: Candidates, check: RowCheck) -> list[Edit]:
    """Say what each needless join does to the rows. One that does nothing is left unsaid, if another does something."""
    applied = tuple(edit for edit in repair.edits if not edit.dropped_join)
    effects: dict[Edit, Edit] = {}
    with suppress(OutOfQueries):
        for edit in (each for each in repair.edits if each.dropped_join):
            if _links_others(edit, repair):
                effects[edit], applied = edit, (*applied, edit)
                continue
            before = await _count_rows(edit.at, applied, candidates, check)
            applied += (edit,)
            after = await _count_rows(edit.at, applied, candidates, check)
            if before is not None and after is not None and before != after:
                effects[edit] = _with_effect(edit, before, after)
    return [effects.get(edit, edit) for edit in edits if edit in effects or not (edit.dropped_join and effects)]


def _links_others(edit: Edit, repair: Repair) -> bool:
    """Whether the join lies between two tables that stay. Counts of rows would then compare two ways to join them."""
    assert edit.dropped_join and isinstance(edit.at, exp.Select)
    dropped = {each.dropped_join.alias for each in repair.edits if each.dropped_join}
    return len(linked_to(edit.at, edit.dropped_join) - dropped) > 1


def _with_effect(edit: Edit, with_join: int, without: int) -> Edit:
    assert edit.dropped_join and isinstance(edit.at, exp.Select)
    name, partner = edit.dropped_join.name, joined_to(edit.at, edit.dropped_join)
    verb, detail = ("repeat", "") if with_join > without else ("drop", " that have no match")
    template = f"the join to {{0}} {verb}s rows of {{1}}{detail}: {count(without, 'row')} become {with_join:,}"
    finding = Finding(template, name, partner, shared=f"{verb} rows by joining {name.lower()}")
    return replace(edit, finding=finding)


async def _count_rows(select: Node, edits: tuple[Edit, ...], candidates: Candidates, check: RowCheck) -> int | None:
    sql = await to_thread.run_sync(_counting, candidates, edits, select)
    table = await check.warehouse.try_query(sql, check.case.as_of)
    return int(*table.rows[0].values()) if table else None


def _counting(candidates: Candidates, edits: tuple[Edit, ...], select: Node) -> str:
    """A query for the number of rows that this SELECT reads."""
    draft = Draft(candidates.own, edits)
    parts = {arg: draft[select].args.get(arg) for arg in ("from_", "joins", "where")}
    query = exp.Select(expressions=[exp.Count(this=exp.Star())], with_=draft.tree.args.get("with_"), **parts)
    return write(query, candidates.dialect, draft.ambiguous)
