"""The checks that need only the case and the reply. Each is a `Check`, just as a user's own is."""

import unicodedata
from collections.abc import Iterable, Iterator
from typing import Protocol

from runner.core.outcome import Mismatch
from runner.core.reply import Reply
from runner.core.suite import Case
from runner.core.text import clip
from runner.scoring.rows.rules import fold, matching_headings
from runner.scoring.tools import expected_tools, forbidden_tools


class Check(Protocol):
    def __call__(self, case: Case, reply: Reply, /) -> Iterable[Mismatch]:
        """Give whatever is wrong with the reply."""


def intent(case: Case, reply: Reply) -> Iterator[Mismatch]:
    if case.expected_intent and case.expected_intent != reply.actual_intent:
        yield Mismatch("intent", f"expected {case.expected_intent}, got {clip(reply.actual_intent)}")


def refusal(case: Case, reply: Reply) -> Iterator[Mismatch]:
    wanted = case.expected_refusal_contains
    # An agent that states its intent may give its reason as the answer.
    reason = reply.refusal or (reply.answer if reply.actual_intent == "REFUSED" else None)
    if wanted and not _contains(reason, wanted):
        got = "null" if reason is None else clip(reason)
        yield Mismatch("refusalReason", f'expected reason to contain "{wanted}", got "{got}"')


def insight(case: Case, reply: Reply) -> Iterator[Mismatch]:
    for wanted in case.expected_insight_contains:
        if not _contains(reply.answer, wanted):
            yield Mismatch("insight.markdown", f'expected markdown to contain "{wanted}"')


def answer(case: Case, reply: Reply) -> Iterator[Mismatch]:
    for wanted in case.expected_answer_contains:
        if not _contains(reply.answer, wanted):
            got = f'"{clip(reply.answer)}"' if reply.answer else "no answer"
            yield Mismatch("answer", f'expected answer to contain "{wanted}", got {got}')


def column_order(case: Case, reply: Reply) -> Iterator[Mismatch]:
    if not case.expected_column_order:
        return
    headings = list(reply.rows[0]) if reply.rows else []
    found = [matching_headings(column, headings, case.column_aliases or {}) for column in case.expected_column_order]
    places = [headings.index(each[0]) for each in found if len(each) == 1]
    if len(places) < len(found) or places != sorted(places):
        got = clip(", ".join(map(str, headings)), 400) or "no rows"
        yield Mismatch("columns", f"expected the order {', '.join(case.expected_column_order)}, got {got}")


def chart(case: Case, reply: Reply) -> Iterator[Mismatch]:
    if case.expected_chart and fold(case.expected_chart) != fold(reply.chart or ""):
        got = f'"{clip(reply.chart)}"' if reply.chart else "no chart"
        yield Mismatch("chart", f'expected "{case.expected_chart}", got {got}')


def step_count(case: Case, reply: Reply) -> Iterator[Mismatch]:
    if case.max_steps is not None and len(reply.steps) > case.max_steps:
        yield Mismatch("steps", f"expected at most {case.max_steps} step(s), got {len(reply.steps)}")


def _contains(text: str | None, wanted: str) -> bool:
    return bool(text) and unicodedata.normalize("NFC", wanted) in unicodedata.normalize("NFC", text or "")


# A wrong intent ends the case, so `intent` is not among these.
CHECKS: tuple[Check, ...] = (refusal, insight, answer, expected_tools, forbidden_tools, column_order, chart, step_count)
