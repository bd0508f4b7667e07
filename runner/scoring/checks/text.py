"""Checks on the text of an answer or a refusal."""

import unicodedata
from collections.abc import Iterator

from anyio import to_thread

from runner.core.errors import Fault
from runner.core.outcome import Mismatch
from runner.core.patterns import compile_pattern
from runner.core.reply import Reply
from runner.core.suite import Case
from runner.core.text import clip, loosely
from runner.scoring.checks import CheckContext, check
from runner.scoring.verdict import PASSED, Verdict, degraded, judged

PATTERN_SECONDS = 2
_TYPOGRAPHY = str.maketrans("‘’“”\u2010", "''\"\"-")
_MARKDOWN = str.maketrans("", "", "*`\\")  # marks that the reader does not see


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


@check("expected_answer_matches")
async def patterns(case: Case, reply: Reply, context: CheckContext) -> Verdict:
    verdict = PASSED
    for pattern in case.expected_answer_matches:
        verdict += await to_thread.run_sync(_search, pattern, reply.answer, abandon_on_cancel=True)
    return verdict


def _search(pattern: str, answer: str | None) -> Verdict:
    try:
        if answer is not None and compile_pattern(pattern).search(
            unicodedata.normalize("NFC", answer), timeout=PATTERN_SECONDS, concurrent=True
        ):
            return PASSED
    except (TimeoutError, MemoryError):
        why = f"/{pattern}/ was stopped after {PATTERN_SECONDS} s; simplify its nested repeats"
        return degraded("expectedAnswerMatches", Fault(why, "timeout"))
    got = f'"{clip(answer)}"' if answer else "no answer"
    return judged([Mismatch("answer", f"expected answer to match /{pattern}/, got {got}")])


@check("forbidden_answer_contains")
def forbidden_text(case: Case, reply: Reply, context: CheckContext) -> Verdict:
    """A refusal is read too, since the user sees it."""
    if not (reply.answer or reply.refusal):
        return Verdict(warnings=("forbiddenAnswerContains had nothing to read: the reply has no answer",))
    written = [_searchable(text) for text in (reply.answer, reply.refusal) if text]
    texts = written + [text.translate(_MARKDOWN) for text in written]
    found = [each for each in case.forbidden_answer_contains if any(_searchable(each) in text for text in texts)]
    return judged([Mismatch("answer", f'expected answer not to contain "{each}"') for each in found])


def _searchable(text: str) -> str:
    return loosely(text).translate(_TYPOGRAPHY)


def _contains(text: str | None, wanted: str) -> bool:
    return bool(text) and _as_seen(wanted) in _as_seen(text or "")


def _as_seen(text: str) -> str:
    """Spreadsheets and models both write no-break spaces, which nobody can tell from spaces."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ")
