"""From what a judge says to what the trace supports. It can lower a score, and never raise one."""

from collections.abc import Sequence
from dataclasses import replace

from runner.core.rubric import Evidence, Judgement, Rubric
from runner.judge.evidence import QuoteIndex
from runner.judge.replies import Grade, RuleFinding


def verify_grade(
    said: Grade | RuleFinding, rubric: Rubric, expectation: Sequence[str], record: QuoteIndex, judge: str
) -> Judgement:
    blank = Judgement(rubric=rubric.name, judge=judge, passed=None, rationale=said.rationale)
    if isinstance(said, RuleFinding):
        return _found(blank, said, record)
    evidence = tuple(
        _evidence(expectation[each.id - 1], each.satisfied, each.step, each.quote, record)
        for each in sorted(said.behaviors, key=lambda each: each.id)
    )
    return _graded(replace(blank, evidence=evidence), said.score, rubric.pass_score)


def ceiling(behaviors: Sequence[bool]) -> int:
    """The highest score that these support: all of them 3, at least half 2, some 1, none 0."""
    met = sum(behaviors)
    return 0 if not met else 3 if met == len(behaviors) else 2 if 2 * met >= len(behaviors) else 1


def _graded(judgement: Judgement, claimed: int, pass_score: int) -> Judgement:
    on_trust = min(claimed, ceiling([each.satisfied for each in judgement.evidence]))
    score = min(claimed, ceiling([each.satisfied and each.verified for each in judgement.evidence]))
    judgement = replace(judgement, score=score, claimed_score=claimed)
    if score < pass_score <= on_trust:  # neither credit nor the agent's fault
        error = f"it gave {claimed}, but the quotes that are in the trace support only {score}"
        return replace(judgement, error=error, error_kind="evidence")
    return replace(judgement, passed=score >= pass_score)


def _found(judgement: Judgement, said: RuleFinding, record: QuoteIndex) -> Judgement:
    """A violation stands without a quote, since it awards nothing and may be something that was left undone."""
    if said.verdict == "yes":
        return replace(judgement, passed=True)
    evidence = _evidence(said.violated_rule or "", False, said.step, said.quote, record)
    return replace(judgement, passed=False, violated_rule=said.violated_rule, evidence=(evidence,))


def _evidence(claim: str, satisfied: bool, step: int | None, quote: str | None, record: QuoteIndex) -> Evidence:
    doubt = record.doubt(step, quote)
    return Evidence(claim, satisfied, step, quote, verified=not doubt, doubt=doubt if satisfied or quote else None)
