"""What is valid in a case, but checks less than it seems to. Each doubt is the field to point at, and a message."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, pairwise

from runner.core.columns import fold, near_miss, stray_names
from runner.core.patterns import compile_pattern
from runner.core.secrets import Secrets
from runner.core.suite import Case, Trait, fields_with
from runner.loading.masking import Masker
from runner.loading.nodes import MappingNode, PlainScalar, SequenceNode
from runner.loading.variables import has_variable

Doubts = Iterator[tuple[str, str]]

_ROW_OPTIONS = {"orderMatters", "orderBy", "tolerance", "exactColumns", "matchColumns", "columnAliases"}
_ROW_OPTIONS |= {"ignoreDuplicates", "extraColumns"}
_NEED_A_VALUE = fields_with(Trait.CHECK) | {*_ROW_OPTIONS, "toolOrderMatters", "expectation", "rubric", "targets"}
_MAY_BE_EMPTY = ("expectedRows", "referenceQuery")  # the first expects no rows, and the second is an error
_OTHER_DATE = re.compile(r"\d\d?([/.-])\d\d?\1\d{4}|\d{4}/\d\d?/\d\d?|\d\d? [A-Z][a-z]{2} \d{4}")
_CHARTS = ("area", "bar", "column", "donut", "heatmap", "line", "map", "pie", "scatter", "table", "treemap")


def empty_fields(node: MappingNode, inherited: Collection[str], file: str) -> Doubts:
    """An empty value has a use where it takes a default away. So has null in JSON, which stands for an absent key."""
    for key in _NEED_A_VALUE.intersection(node).difference(inherited):
        value = node[key]
        if value is None:
            is_empty = file.lower().endswith((".yaml", ".yml"))
        else:
            is_empty = not value.strip() if isinstance(value, str) else value in ([], {}) and key not in _MAY_BE_EMPTY
        if is_empty:
            advice = "; for an agent that must call no tool, write maxSteps: 0" if key == "expectedTools" else ""
            effect = "allows no difference" if (key, value) == ("tolerance", {}) else "has no effect"
            yield key, f"is empty, so it {effect}{advice}"


def unused_options(case: Case, node: MappingNode) -> Doubts:
    """`node` holds what the case says itself. A default need not apply to every case."""
    own = {key for key, value in node.items() if value not in (None, "", [])}
    if not case.has_rows:
        for key in own.intersection(_ROW_OPTIONS) - ({"columnAliases"} if case.expected_column_order else set()):
            yield key, "has no effect, because the case has no expectedRows, referenceSql or referenceQuery"
    elif "orderBy" in own and case.order_matters is False:
        yield "orderBy", "has no effect, because orderMatters is false"
    if case.expected_rows == ():
        for key in own & {"extraColumns", "rowsInAnswer", "exactColumns", "orderBy", "columnAliases", "tolerance"}:
            yield key, "has no effect, because expectedRows is empty"
    if "toolOrderMatters" in own and not case.expected_tools:
        yield "toolOrderMatters", "has no effect, because the case has no expectedTools"


def doubts(case: Case, node: MappingNode) -> Doubts:
    if case.expected_rows:
        yield from _in_rows(case, node)
    if case.tolerance and case.tolerance.relative >= 1:
        share = case.tolerance.relative
        yield "tolerance", f"lets a value be off by {share:.0%}; for {share:g}%, write relative: {share / 100:g}"
    for key in ("expectedAnswerContains", "expectedInsightContains", "forbiddenAnswerContains"):
        if isinstance(items := node.get(key), SequenceNode) and len(set(items.lines)) < len(items):
            for head, tail in pairwise(items):
                if type(tail) is PlainScalar and re.search(r"(?<![\d.])\d{1,3},\d{3}(\.\d+)?$", f"{head},{tail}"):
                    yield key, f'has {head} and {tail} as two items; if they are one number, write "{head},{tail}"'
    for pattern in filter(_matches_anything, case.expected_answer_matches):
        yield "expectedAnswerMatches", f"has /{pattern}/, which can match no text at all, and so is found in any answer"
    chart = case.expected_chart
    if chart and (near := near_miss(chart, _CHARTS, 0.8)) and fold(chart) != near:
        yield "expectedChart", f'is "{chart}"; did you mean "{near}"?'
    if case.expected_tools or case.forbidden_tools or case.checks_sql:
        yield from _in_names(case)
    if case.vars:
        yield from _in_vars(case)


def _in_vars(case: Case) -> Doubts:
    for name, value in case.vars.items():
        (masker := Masker()).mask({name: value})
        if has_variable(str(value)):
            yield "vars", f'has a variable in "{name}", which is sent as written; only the config fills in variables'
        elif Secrets(masker.found):
            advice = "keep a secret in the config, which is masked"
            yield "vars", f'has "{name}", which looks like a secret, but is stored and shown as written; {advice}'


def _in_rows(case: Case, node: MappingNode) -> Doubts:
    rows = case.expected_rows or ()
    if not all(rows):
        yield "expectedRows", "has a row with no columns, which any row matches; for an empty result, write []"
    for value in rows[0].values():
        if isinstance(value, str) and _OTHER_DATE.fullmatch(value):
            yield "expectedRows", f'has "{value}", which matches only that very text; write a date as 2025-03-31'
    for stray in stray_names(case, rows):
        if stray.nearest or stray.field in node:
            yield stray.field, stray.problem
    columns = {fold(column): column for column in dict.fromkeys(chain.from_iterable(rows))}
    for name in case.expected_column_order:
        unlisted = [column for key, column in columns.items() if key not in map(fold, case.expected_column_order)]
        if fold(name) not in columns and (near := near_miss(name, unlisted)):
            yield "expectedColumnOrder", f'names "{name}", which is no expected column; did you mean "{near}"?'
    for row in rows:
        if len(row) < len(columns) and (lacking := [each for each in rows[0] if each not in row]):
            for name in row.keys() - rows[0].keys():
                if fold(name) not in map(fold, lacking) and (near := near_miss(name, lacking)):
                    yield "expectedRows", f'has "{near}" in its first row, and "{name}" in another'
                    return


def _in_names(case: Case) -> Doubts:
    calls = {"expectedTools": case.expected_tools, "forbiddenTools": case.forbidden_tools}
    names = {key: [call.tool for call in listed] for key, listed in calls.items()}
    names |= {"expectedTables": [*case.expected_tables], "forbiddenTables": [*case.forbidden_tables]}
    for key, listed in (names | {"forbiddenColumns": [*case.forbidden_columns]}).items():
        for name in listed:
            if re.search(r"[,;*?%]|^\s|[\s.]$", name):
                yield key, f'has "{name}", which is taken as one name, letter for letter; list each name in full'
    for key, listed_calls in calls.items():
        for call in listed_calls:
            if call.input == {} or ("input_contains" in call.model_fields_set and not call.input_contains):
                yield key, f'has an empty condition on "{call.tool}", which any call of that tool meets'


def _matches_anything(pattern: str) -> bool:
    """A pattern that looks around or is anchored at its end can match empty text and still fail."""
    if re.search(r"\(\?<?!|\$|\\[ZzB]", pattern):
        return False
    with suppress(TimeoutError):
        return compile_pattern(pattern).search("", timeout=1) is not None
    return False
