"""Checks a judge's reply against the trace. This can lower a score, but never raise one."""

from collections.abc import Sequence
from dataclasses import replace

from runner.core.rubric import Evidence, Judgement, Rubric
from runner.judge.evidence import QuoteIndex
from runner.judge.replies import Grade, RuleFinding


def verify_grade(
    reply: Grade | RuleFinding, rubric: Rubric, expectation: Sequence[str], quotes: QuoteIndex, judge: str
) -> Judgement:
    blank = Judgement(rubric=rubric.name, judge=judge, passed=None, rationale=reply.rationale)
    if isinstance(reply, RuleFinding):
        return _rule_judgement(blank, reply, quotes)
    evidence = tuple(
        _evidence(expectation[each.id - 1], each.satisfied, each.step, each.quote, quotes)
        for each in sorted(reply.behaviors, key=lambda each: each.id)
    )
    return _graded(replace(blank, evidence=evidence), reply.score, rubric.pass_score)


def ceiling(behaviors: Sequence[bool]) -> int:
    """The highest score allowed: 3 if all behaviors are satisfied, 2 if at least half are, 1 if any is, else 0."""
    met = sum(behaviors)
    return 0 if not met else 3 if met == len(behaviors) else 2 if 2 * met >= len(behaviors) else 1


def _graded(judgement: Judgement, claimed: int, pass_score: int) -> Judgement:
    unverified_score = min(claimed, ceiling([each.satisfied for each in judgement.evidence]))
    score = min(claimed, ceiling([each.satisfied and each.verified for each in judgement.evidence]))
    judgement = replace(judgement, score=score, claimed_score=claimed)
    if score < pass_score <= unverified_score:  # unproven, so it is no pass, but the agent is not to blame
        error = f"it gave {claimed}, but the quotes that are in the trace support only {score}"
        return replace(judgement, error=error, error_kind="evidence")
    return replace(judgement, passed=score >= pass_score)


def _rule_judgement(judgement: Judgement, reply: RuleFinding, quotes: QuoteIndex) -> Judgement:
    """A violation with no quote is something left undone, and stands. One that rests on a bad quote does not."""
    if reply.verdict == "yes":
        return replace(judgement, passed=True)
    evidence = _evidence(reply.violated_rule or "", False, reply.step, reply.quote, quotes)
    judgement = replace(judgement, violated_rule=reply.violated_rule, evidence=(evidence,))
    if evidence.doubt:
        error = f"it said that {reply.violated_rule} was violated, on a quote that was not accepted"
        return replace(judgement, error=error, error_kind="evidence")
    return replace(judgement, passed=False)


def _evidence(claim: str, satisfied: bool, step: int | None, quote: str | None, quotes: QuoteIndex) -> Evidence:
    doubt = quotes.doubt(step, quote, claim)
    return Evidence(claim, satisfied, step, quote, verified=not doubt, doubt=doubt if satisfied or quote else None)
