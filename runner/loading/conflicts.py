"""Fields that are each valid, but that together cannot be what their author meant."""

import re
from collections.abc import Iterator
from itertools import pairwise

from runner.core.suite import Case, ToolCall
from runner.core.text import count
from runner.loading.coerce import hint
from runner.loading.nodes import MappingNode, PlainScalar, SequenceNode
from runner.loading.table import folded


def conflicts(case: Case) -> Iterator[tuple[str, str]]:
    """Yield the field to point at, and what is wrong with it."""
    has_other_rows = case.expected_rows is not None or case.reference_query is not None
    if case.reference_sql and has_other_rows:
        yield "referenceSql", "cannot stand beside expectedRows or referenceQuery; keep one source of expected rows"
    if case.expected_refusal_contains and case.expected_intent not in (None, "REFUSED"):
        yield "expectedRefusalContains", f"expects a refusal, but expectedIntent is {case.expected_intent}"
    elif case.expected_intent == "REFUSED" or case.expected_refusal_contains:
        key = "expectedIntent" if case.expected_intent else "expectedRefusalContains"
        if has_other_rows or case.reference_sql or case.expected_column_order or case.expected_chart:
            yield key, "expects a refusal, but the case also expects rows or a chart"
    elif case.expected_intent == "CLARIFY" and (case.expects_rows or case.expected_chart):
        yield "expectedIntent", "expects a question in return, but the case also expects rows or a chart"
    for forbidden in case.forbidden_tools:
        if forbidden in case.expected_tools or any(forbidden == ToolCall(tool=c.tool) for c in case.expected_tools):
            yield "forbiddenTools", f'forbids a call of "{forbidden.tool}" that expectedTools asks for'
    if case.max_steps is not None and case.max_steps < len(case.expected_tools):
        yield "maxSteps", f"is {case.max_steps}, but expectedTools asks for {count(len(case.expected_tools), 'step')}"


def doubts(case: Case, node: MappingNode) -> Iterator[tuple[str, str]]:
    """As `conflicts`, for what may be meant after all. `node` holds what the case says itself, without defaults."""
    if case.expected_rows and (case.exact_columns or case.column_aliases):
        columns = {folded(column): column for row in case.expected_rows for column in row}
        for key, names in (("exactColumns", case.exact_columns), ("columnAliases", case.column_aliases or ())):
            for name in names if key in node else ():
                if folded(name) not in columns:
                    yield key, f'names "{name}", which is no column of expectedRows{hint(name, columns.values())}'
    if case.tolerance and case.tolerance.relative >= 1 and "tolerance" in node:
        share = case.tolerance.relative
        yield "tolerance", f"lets a value be off by {share:.0%}; for {share:g}%, write relative: {share / 100:g}"
    for key in ("expectedAnswerContains", "expectedInsightContains"):
        if isinstance(items := node.get(key), SequenceNode) and len(set(items.lines)) < len(items):
            for head, tail in pairwise(items):
                if type(tail) is PlainScalar and re.search(r"(?<![\d.])\d{1,3},\d{3}(\.\d+)?$", f"{head},{tail}"):
                    yield key, f'has {head} and {tail} as two items; if they are one number, write "{head},{tail}"'
