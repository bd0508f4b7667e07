"""Combines the judges' votes with the result of the deterministic checks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from runner.core.outcome import Mismatch, Outcome
from runner.core.rubric import Judgement, Rubric, majority
from runner.core.text import clip, count

_QUOTED = 300  # characters of a judge's words in a mismatch; the trace keeps the whole


def apply_votes(checked: Outcome, rubrics: Sequence[Rubric], judgements: Sequence[Judgement]) -> Outcome:
    """A rubric can fail any trace. One with no verdict turns a PASS into DEGRADED, and changes no other status."""
    polls = [_RubricVotes(rubric, [vote for vote in judgements if vote.rubric == rubric.name]) for rubric in rubrics]
    failed = [poll for poll in polls if poll.verdict is False]
    undecided = [poll for poll in polls if poll.verdict is None]
    errors = tuple(Mismatch("judge", message) for poll in undecided for message in poll.errors())
    if undecided and not failed and checked.status == "PASS":
        reason = next((vote.error_kind for vote in undecided[0].votes if vote.error_kind), "disagreement")
        return replace(checked, status="DEGRADED", cause="judge", reason=reason, mismatches=errors)

    warnings = [f"judge: {each.message}" for each in errors] + [text for poll in polls for text in poll.warnings()]
    outcome = replace(checked, warnings=(*checked.warnings, *warnings))
    if failed:
        mismatches = (*checked.mismatches, *(each for poll in failed for each in poll.mismatches()))
        violated = next(filter(None, (poll.deciding.violated_rule for poll in failed)), None)
        outcome = replace(
            outcome, status="FAIL", cause=None, reason=None, mismatches=mismatches, violated_rule=violated
        )
    return replace(outcome, score=_score(polls, checked)) if outcome.status in ("PASS", "FAIL") else outcome


def _score(polls: Sequence["_RubricVotes"], checked: Outcome) -> int | None:
    """The lowest score of any rubric. If a check failed, it is capped below the passing score."""
    graded = [poll for poll in polls if poll.verdict is not None and not poll.rubric.rules]
    scores = [poll.deciding.score or 0 for poll in graded]
    allowed = [poll.rubric.pass_score - 1 for poll in graded if checked.status == "FAIL"]
    return min([*scores, *allowed], default=None)


@dataclass(frozen=True)
class _RubricVotes:
    """The votes on one rubric."""

    rubric: Rubric
    votes: list[Judgement]

    @property
    def verdict(self) -> bool | None:
        return majority(self.votes)

    @property
    def deciding(self) -> Judgement:
        """The vote that represents the majority: the one with its median score, or with the rule named most often."""
        side = sorted((vote for vote in self.votes if vote.passed == self.verdict), key=lambda vote: vote.score or 0)
        [(named, _)] = Counter(vote.violated_rule for vote in side).most_common(1)
        side = [vote for vote in side if vote.violated_rule == named]
        return side[(len(side) - 1) // 2]

    def mismatches(self) -> Iterator[Mismatch]:
        vote, path = self.deciding, f"rubric.{self.rubric.name}"
        why = clip(vote.rationale, _QUOTED)
        if vote.violated_rule:
            [cited] = vote.evidence
            place = f' at step {cited.step} ("{clip(cited.quote or "")}")' if cited.verified else ""
            yield Mismatch(path, f"violated {vote.violated_rule}{place}: {why}")
            return
        capped = "" if vote.score == vote.claimed_score else f" (lowered from {vote.claimed_score} to fit the evidence)"
        yield Mismatch(path, f"scored {vote.score} of 3{capped}, and {self.rubric.pass_score} passes: {why}")
        for number, each in enumerate(vote.evidence):
            if not each.satisfied:
                yield Mismatch(f"expectation[{number}]", f"not satisfied: {clip(each.claim, _QUOTED)}")

    def errors(self) -> Iterator[str]:
        """Why there is no verdict."""
        if len(self.votes) > 1:
            yield f'no majority on "{self.rubric.name}": {self._describe_votes()}'
        for vote in {(vote.judge, vote.error): vote for vote in self.votes if vote.error}.values():
            unusable = vote.error_kind != "evidence" and vote.raw_replies
            shown = f'; its last reply was "{clip(vote.raw_replies[-1])}"' if unusable else ""
            yield f'"{vote.judge}" gave no verdict on "{self.rubric.name}": {clip(vote.error or "", 600)}{shown}'
            yield from _unverified_evidence(vote)

    def warnings(self) -> Iterator[str]:
        """What a reader should know about a verdict."""
        if self.verdict is None:
            return
        if len({(vote.passed, vote.score) for vote in self.votes}) > 1:
            yield f'the votes on "{self.rubric.name}" disagree: {self._describe_votes()}'
        yield from _unverified_evidence(self.deciding)
        yield from (f"judge: {each}" for each in self.deciding.warnings)
        if steps := self.deciding.shortened_steps:
            yield f"the judge saw shortened results in {count(len(steps), 'step')}"

    def _describe_votes(self) -> str:
        def describe(vote: Judgement) -> str:
            verdict = {True: "pass", False: "fail", None: "no verdict"}[vote.passed]
            detail = vote.violated_rule or vote.score
            return f"{vote.judge} {verdict}" + ("" if detail is None or vote.passed is None else f" ({detail})")

        return ", ".join(map(describe, self.votes))


def _unverified_evidence(vote: Judgement) -> Iterator[str]:
    for each in vote.evidence:
        quoted = f' ("{clip(each.quote)}")' if each.quote else ""
        if each.doubt and each.satisfied:
            yield f'credit withheld for "{clip(each.claim)}": {each.doubt}{quoted}'
        elif each.doubt and vote.violated_rule:
            yield f"the evidence that {vote.violated_rule} was violated is unverified: {each.doubt}{quoted}"
