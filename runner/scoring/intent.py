"""A reply's intent, as a case sees it."""

import re

from runner.core.reply import Reply
from runner.core.suite import Case

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_QUESTION_MARKS = ("?", "？", "؟")


def intent_of(case: Case, reply: Reply) -> str:
    """Most agents state no intent. Where CLARIFY is expected, asking back without giving a result counts as that."""
    inferred = reply.actual_intent
    if case.expected_intent == "CLARIFY" and inferred == "INSIGHT" and not (reply.intent or reply.sql):
        return "CLARIFY" if _only_asks(reply.answer or "") else inferred
    return inferred


def _only_asks(answer: str) -> bool:
    """Whether it has a question, with no figure before it. What follows the question may list the choices."""
    for sentence in _SENTENCE_END.split(answer):
        if sentence.rstrip(" *_\"')").endswith(_QUESTION_MARKS):
            return True
        if any(map(str.isdigit, sentence)):
            return False
    return False
