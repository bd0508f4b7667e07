"""Fields that are each valid, but that no reply could satisfy together."""

from collections.abc import Iterator

from runner.core.suite import Case, ToolCall
from runner.core.text import count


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
    for forbidden in case.forbidden_tools:
        if forbidden in case.expected_tools or any(forbidden == ToolCall(tool=c.tool) for c in case.expected_tools):
            yield "forbiddenTools", f'forbids a call of "{forbidden.tool}" that expectedTools asks for'
    if case.max_steps is not None and case.max_steps < len(case.expected_tools):
        yield "maxSteps", f"is {case.max_steps}, but expectedTools asks for {count(len(case.expected_tools), 'step')}"
