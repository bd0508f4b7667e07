"""Checks on the text of an answer or a refusal."""

import unicodedata
from collections.abc import Iterator

from runner.core.outcome import Mismatch
from runner.core.reply import Reply
from runner.core.suite import Case
from runner.core.text import clip
from runner.scoring.checks import CheckContext, check


@check("expected_refusal_contains")
def refusal(case: Case, reply: Reply, context: CheckContext) -> Iterator[Mismatch]:
    wanted = case.expected_refusal_contains
    # An agent that states its intent may give its reason as the answer.
    reason = reply.refusal or (reply.answer if reply.actual_intent == "REFUSED" else None)
    if wanted and not _contains(reason, wanted):
        got = "null" if reason is None else clip(reason)
        yield Mismatch("refusalReason", f'expected reason to contain "{wanted}", got "{got}"')


@check("expected_insight_contains")
def insight(case: Case, reply: Reply, context: CheckContext) -> Iterator[Mismatch]:
    for wanted in case.expected_insight_contains:
        if not _contains(reply.answer, wanted):
            yield Mismatch("insight.markdown", f'expected markdown to contain "{wanted}"')


@check("expected_answer_contains")
def answer(case: Case, reply: Reply, context: CheckContext) -> Iterator[Mismatch]:
    for wanted in case.expected_answer_contains:
        if not _contains(reply.answer, wanted):
            got = f'"{clip(reply.answer)}"' if reply.answer else "no answer"
            yield Mismatch("answer", f'expected answer to contain "{wanted}", got {got}')


def _contains(text: str | None, wanted: str) -> bool:
    return bool(text) and unicodedata.normalize("NFC", wanted) in unicodedata.normalize("NFC", text or "")
