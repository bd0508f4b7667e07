"""The mistake of reading another column of the same table. No audit reports it, since any two columns may agree."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from sqlglot import exp

from runner.core.explanation import FailureCause
from runner.diagnosis.mistakes.measures import everywhere
from runner.diagnosis.mistakes.mistake import Mistake
from runner.diagnosis.mistakes.shape import QueryShape, is_repetition
from runner.diagnosis.repair.nodes import Node, own_columns, unwrapped

MOST_COLUMNS = 20  # each costs a query, so only those with the most similar names are tried

_KINDS = {"time": "date|time", "number": "int|real|floa|doub|dec|num", "text": "char|text|string"}


def in_query(shape: QueryShape) -> Iterator[Mistake]:
    ranked = [each for select in shape.selects for each in _swaps(shape, select)]
    return (mistake for _, mistake in sorted(ranked, key=lambda each: -each[0])[:MOST_COLUMNS])


def _swaps(shape: QueryShape, select: Node) -> Iterator[tuple[float, Mistake]]:
    """Each with how alike the two names are."""
    places: dict[str, tuple[FailureCause, list[exp.Column]]] = {}
    for cause, column in _confusable(shape, select):
        places.setdefault(f"{cause} {column.table}.{column.name}".lower(), (cause, []))[1].append(column)
    for cause, columns in places.values():
        old, source = columns[0], shape.source_of(columns[0], select)
        for name, new in shape.index.columns(source).items() if source and source.table else ():
            new.set("table", old.args["table"].copy())
            if name != old.name.lower() and _kind(shape, select, new) == _kind(shape, select, old):
                changes = [change for each in columns for change in everywhere(each, new, select)]
                wrong, shared = f"with {new.name} in place of {old.name}", f"read another column for {old.name.lower()}"
                likeness = SequenceMatcher(None, name, old.name.lower()).ratio()
                yield likeness, Mistake(cause=cause, changes=changes, wrong=wrong, shared=shared)


def _confusable(shape: QueryShape, select: Node) -> Iterator[tuple[FailureCause, exp.Column]]:
    """What is shown or added up, and the date that a filter reads."""
    for item in select.expressions:
        for column in own_columns(item):
            is_shown = unwrapped(item) is column and shape.is_result(select) and not column.is_star
            if not is_repetition(column) and (is_shown or isinstance(column.parent, exp.Sum | exp.Avg)):
                yield "columns", column
    for column in own_columns(select.args["where"]) if select.args.get("where") else ():
        if _kind(shape, select, column) == "time":
            yield "filter", column


def _kind(shape: QueryShape, select: Node, column: Node) -> str | None:
    declared = "date" if re.search(r"(_at|_on|date|day)$", column.name.lower()) else shape.type_of(column, select)
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, declared)), None)
