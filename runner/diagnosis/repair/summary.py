"""Turns a repair into an explanation."""

from contextlib import suppress
from dataclasses import replace

from anyio import to_thread
from sqlglot import exp

from runner.core.explanation import Explanation, FailureCause, ordered_causes
from runner.core.reply import Reply
from runner.diagnosis.failed_checks import rejected_sql, sentence
from runner.diagnosis.queries import OutOfQueries
from runner.diagnosis.repair.candidates import Candidates
from runner.diagnosis.repair.edits import Draft, Edit, with_needs
from runner.diagnosis.repair.filters import conditions
from runner.diagnosis.repair.nodes import Node
from runner.diagnosis.repair.parsing import write
from runner.diagnosis.repair.search import Repair, causes_of
from runner.diagnosis.repair.sources import Source, sources
from runner.diagnosis.repair.wording import Finding
from runner.diagnosis.row_check import RowCheck

MOST_SENTENCES = 4


async def summarize(repair: Repair, candidates: Candidates, reply: Reply, check: RowCheck) -> Explanation:
    edits = [await _with_effect(edit, repair, candidates, check) for edit in with_needs(repair.edits) if edit.finding]
    sentences = await to_thread.run_sync(_sentences, edits, candidates.dialect)
    shared = [text for edit in edits if edit.finding for text in edit.finding.shared]
    causes = causes_of(repair.edits)
    if reply.sql_error:
        error = rejected_sql(reply.sql_error)
        sentences = [error.summary, *(sentences or ["It passes once its syntax is corrected."])]
        shared, causes = [*error.shared, *shared], await _beyond_the_error(repair, candidates, check)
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
            groups.setdefault((found.template if found.plural else edit, _place(edit.at)), []).append(found)
    return [(Finding.of_all(findings), place) for (_, place), findings in groups.items()]


def _place(node: Node) -> str:
    """Where it is in the agent's query, unless that is the final SELECT."""
    select = node if isinstance(node, exp.Query) else node.find_ancestor(exp.Query)
    outer = select and select.find_ancestor(exp.CTE, exp.Select)
    if isinstance(outer, exp.CTE):
        return f"the CTE {outer.alias}"
    return "a subquery" if outer else ""


async def _beyond_the_error(repair: Repair, candidates: Candidates, check: RowCheck) -> tuple[FailureCause, ...]:
    """An edit is a cause of its own only if the query runs without it."""
    causes: list[FailureCause] = ["sql-error"]
    for edit in repair.edits:
        rest = await candidates.make(tuple(each for each in repair.edits if each is not edit))
        if check.known_result(rest.sql) is not None:
            causes += causes_of([edit])
    return ordered_causes(causes)


async def _with_effect(edit: Edit, repair: Repair, candidates: Candidates, check: RowCheck) -> Edit:
    """Say what a needless join does to the rows, by counting them with it and without it."""
    if not (edit.dropped_join and edit.finding and isinstance(edit.at, exp.Select)):
        return edit
    counts = []
    with suppress(OutOfQueries):
        for edits in (tuple(each for each in repair.edits if each is not edit), repair.edits):
            sql = await to_thread.run_sync(_counting, candidates, edits, edit.at)
            if table := await check.warehouse.try_query(sql, check.case.as_of):
                counts += [value for row in table.rows for value in row.values()]
    if len(counts) != 2 or counts[0] == counts[1]:
        return edit
    joined = Source(edit.dropped_join, None)
    links = set().union(*(each.aliases for each in conditions(edit.at) if joined.alias in each.aliases))
    other = next((each.name for each in sources(edit.at) if each.alias in links - {joined.alias}), "the other tables")
    verb, detail = ("repeats", "") if counts[0] > counts[1] else ("drops", " that have no match")
    template = f"the join to {{0}} {verb} rows of {{1}}{detail}: {counts[1]:,} become {counts[0]:,}"
    shared = f"{verb.removesuffix('s')} rows by joining {joined.name.lower()}"
    return replace(edit, finding=Finding(template, joined.name, other, shared=shared))


def _counting(candidates: Candidates, edits: tuple[Edit, ...], select: exp.Select) -> str:
    """A query for the number of rows that this SELECT reads."""
    draft = Draft(candidates.own, edits)
    parts = {arg: draft[select].args.get(arg) for arg in ("from_", "joins", "where")}
    query = exp.Select(expressions=[exp.Count(this=exp.Star())], with_=draft.tree.args.get("with_"), **parts)
    return write(query, candidates.dialect, draft.ambiguous)
