"""A step beside its counterpart in another trace, with the words and cells that differ marked."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from runner.reports.html.result_view import StepView
from runner.reports.html.values import CellView, FieldsView, TableView, TextSpan, TextView, ValueView

_WORD = re.compile(r"\s+|\S+")


def mark_changes(step: StepView, other: StepView) -> StepView:
    return step._replace(parts=_parts(step.parts, other.parts))


def _parts(
    parts: Sequence[tuple[str, ValueView]], others: Sequence[tuple[str, ValueView]]
) -> list[tuple[str, ValueView]]:
    by_name = dict(others)
    return [(name, _marked(part, by_name.get(name))) for name, part in parts]


def _marked(shown: ValueView, other: ValueView | None) -> ValueView:
    if shown == other:
        return shown
    if isinstance(shown, TextView) and isinstance(other, TextView):
        return shown._replace(spans=list(_spans(_words(shown), _words(other))))
    if isinstance(shown, TableView) and isinstance(other, TableView) and shown.columns == other.columns:
        return shown._replace(rows=[_cells(row, other.rows[at : at + 1]) for at, row in enumerate(shown.rows)])
    if isinstance(shown, FieldsView) and isinstance(other, FieldsView):
        return FieldsView(_parts(shown.parts, other.parts))
    return shown


def _words(text: TextView) -> list[TextSpan]:
    return [TextSpan(word, span.role) for span in text.spans for word in _WORD.findall(span.text)]


def _spans(words: list[TextSpan], others: list[TextSpan]) -> Iterator[TextSpan]:
    """A word that a judge quoted stays marked as quoted, even if it changed."""
    matcher = SequenceMatcher(None, [word.text for word in words], [word.text for word in others])
    for change, start, end, _, _ in matcher.get_opcodes():
        for word in words[start:end]:
            yield word if change == "equal" or word.role == "quoted" else TextSpan(word.text, "changed")


def _cells(row: list[CellView], counterpart: list[list[CellView]]) -> list[CellView]:
    """`counterpart` holds the other table's row, if it has one."""
    same = [any(other[at].text == cell.text for other in counterpart) for at, cell in enumerate(row)]
    return [cell if kept else cell._replace(mark="changed") for cell, kept in zip(row, same, strict=True)]
