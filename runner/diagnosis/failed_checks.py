"""Explains a failure by the check that it failed. This needs no query."""

import re

from runner.core.explanation import Explanation, FailureCause, ordered_causes
from runner.core.outcome import Mismatch, Outcome
from runner.core.reply import Reply
from runner.core.suite import Case
from runner.core.text import clip

_CAUSES: dict[str, FailureCause] = {
    "columns": "columns",
    "intent": "intent",
    **dict.fromkeys(["answer", "insight", "refusalReason"], "text"),
    "steps": "tools",
    **dict.fromkeys(["judge", "rubric", "expectation"], "judge"),
}
_SUBJECTS = {"answer": "The answer", "insight": "The answer", "refusalReason": "The refusal", "steps": "The trace"}


def fails_on_rows(outcome: Outcome) -> bool:
    """The path `columns` also serves the checks on their order and on forbidden ones."""
    too_wide = (re.match(r"expected \d+ column", each.message) for each in outcome.mismatches if each.path == "columns")
    return any(_check_of(each) == "rows" for each in outcome.mismatches) or any(too_wide)


def by_failed_check(case: Case, outcome: Outcome, reply: Reply | None) -> Explanation:
    """`reply` is None where the trace has been pruned."""
    mismatches = [each for each in outcome.mismatches if each.path != "hint"] or [Mismatch("case", "it failed")]
    checks = [_check_of(each) for each in mismatches]
    if reply and reply.failure:
        return _explained("other", f"Gave no answer: {reply.failure}", "gave no answer")
    if "intent" in checks and case.expected_intent:
        wanted, got = case.expected_intent, clip(outcome.intent or "nothing", 40)
        summary = f"Replies with {got}, where the case expects {wanted}"
        return _explained("intent", summary, f"reply with {got} in place of {wanted}")
    if reply and reply.sql and reply.sql_error and reply.actual_intent != "REFUSED":
        return rejected_sql(reply.sql_error)
    if reply and reply.rows is None and (reply.sql_error or fails_on_rows(outcome)):
        return _without_rows(reply)
    causes = ordered_causes(_CAUSES.get(check, "other") for check in checks)
    first = clip(mismatches[0].message, 300)
    if causes == ("judge",):
        shared_rule = f"violate the rule {outcome.violated_rule}" if outcome.violated_rule else "score too low"
        return _explained("judge", f"The judge's verdict: {first}", shared_rule)
    subject = _SUBJECTS.get(checks[0])
    summary = f"{subject} fails its check: {first}" if subject else f"Fails the check on {checks[0]}: {first}"
    shared = tuple(f"fail the check on {check}" for check in dict.fromkeys(checks) if check not in _CAUSES)
    return Explanation(causes=causes, summary=sentence(summary), shared=shared)


def rejected_sql(error: str) -> Explanation:
    message = clip(error.strip().partition("\n")[0])
    return _explained("sql-error", f"The SQL does not run: {message}", f'get the error "{clip(message, 80)}"')


def sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!", "…")) else f"{text}."


def _without_rows(reply: Reply) -> Explanation:
    if reply.actual_intent == "REFUSED":
        summary = f'Refuses, where the case expects rows: "{clip(reply.refusal or reply.answer or "")}"'
        return _explained("no-sql" if reply.sql_error else "intent", summary, "refuse to answer")
    if reply.sql:
        summary = "The reply has SQL but no rows. Set runSql on the target to have its SQL run"
        return _explained("other", summary, "have SQL that was not run")
    return _explained("no-sql", "The reply has neither rows nor SQL", "have neither rows nor SQL")


def _explained(cause: FailureCause, summary: str, shared: str) -> Explanation:
    return Explanation(causes=(cause,), summary=sentence(summary), shared=(shared,))


def _check_of(mismatch: Mismatch) -> str:
    """The first word of its path, after that of a conversation's turn."""
    return re.split(r"[.\[]", re.sub(r"^turns\[\d+\]\.", "", mismatch.path))[0]
