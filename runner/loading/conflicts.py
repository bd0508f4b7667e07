"""Fields that are each valid, but that together cannot be what their author meant."""

from collections.abc import Iterator

from runner.core.columns import fold
from runner.core.suite import Case, ToolCall
from runner.core.text import count, loosely


def conflicts(case: Case) -> Iterator[tuple[str, str]]:
    """Yield the field to point at, and what is wrong with it."""
    has_other_rows = case.expected_rows is not None or case.reference_query is not None
    if case.reference_sql and has_other_rows:
        yield "referenceSql", "cannot stand beside expectedRows or referenceQuery; keep one source of expected rows"
    if case.expected_refusal_contains and case.expected_intent not in (None, "REFUSED"):
        yield "expectedRefusalContains", f"expects a refusal, but expectedIntent is {case.expected_intent}"
    elif case.expected_intent == "REFUSED" or case.expected_refusal_contains:
        key = "expectedIntent" if case.expected_intent else "expectedRefusalContains"
        if case.has_rows or case.expected_column_order or case.expected_chart:
            yield key, "expects a refusal, but the case also expects rows or a chart"
    elif case.expected_intent == "CLARIFY" and (case.has_rows or case.expects_rows or case.expected_chart):
        yield "expectedIntent", "expects a question in return, but the case also expects rows or a chart"
    for forbidden in case.forbidden_tools:
        if any(_forbids(forbidden, call) for call in case.expected_tools):
            yield "forbiddenTools", f'forbids a call of "{forbidden.tool}" that expectedTools asks for'
    if case.max_steps is not None and case.max_steps < len(case.expected_tools):
        yield "maxSteps", f"is {case.max_steps}, but expectedTools asks for {count(len(case.expected_tools), 'step')}"
    if case.checks_sql or case.forbidden_answer_contains:
        yield from _forbidden_and_expected(case)
    if case.rows_in_answer and not case.has_rows:
        yield "rowsInAnswer", "needs rows to look for; add expectedRows, referenceSql or referenceQuery"
    for column in case.expected_column_order:
        if sum(fold(column) == fold(other) for other in case.expected_column_order) > 1:
            yield "expectedColumnOrder", f'names "{column}" twice'
    for call in case.check_calls if case.check else ():
        if "expected_rows" in call.arguments:
            yield "check", 'cannot take "expected_rows" under "with", since those are the rows of the case'


def _forbidden_and_expected(case: Case) -> Iterator[tuple[str, str]]:
    texts = (*case.expected_answer_contains, *case.expected_insight_contains, case.expected_refusal_contains or "")
    for text in case.forbidden_answer_contains:
        if any(loosely(text) in loosely(each) for each in texts):
            yield "forbiddenAnswerContains", f'forbids "{text}", which is in a text that the case expects'
    for table in case.forbidden_tables:
        if any(f".{each}".lower().endswith(f".{table}".lower()) for each in case.expected_tables):
            yield "forbiddenTables", f'forbids "{table}", which expectedTables asks for'
    columns = {fold(each) for row in (*(case.expected_rows or ()), case.expected_column_order) for each in row}
    for column in case.forbidden_columns:
        if fold(column) in columns:
            yield "forbiddenColumns", f'forbids "{column}", which is an expected column'


def _forbids(forbidden: ToolCall, expected: ToolCall) -> bool:
    """Whether every step that is the expected call is also the forbidden one."""
    same_input = all((expected.input or {}).get(key, ...) == value for key, value in (forbidden.input or {}).items())
    texts = [loosely(text) for text in expected.input_contains]
    same_texts = all(any(loosely(part) in text for text in texts) for part in forbidden.input_contains)
    return forbidden.tool == expected.tool and same_input and same_texts
