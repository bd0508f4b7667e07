"""What a judge is asked, and what it found."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field, field_validator

from runner.core.spec import Spec


class Rule(Spec):
    name: str = Field(min_length=1)
    description: str = Field(min_length=1)


class Rubric(Spec):
    """With `rules`, the judge says which rule was violated, if any. Without, it grades the reply from 0 to 3."""

    name: str
    description: str | None = None
    instructions: str | None = None
    rules: tuple[Rule, ...] = ()
    pass_score: Literal[1, 2, 3] = 3
    judge: tuple[str, ...] = Field(default=("default",), min_length=1)
    votes: int = Field(default=1, ge=1, le=25)  # from each judge

    @field_validator("rules")
    @classmethod
    def _distinct(cls, rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
        for name, times in Counter(rule.name for rule in rules).items():
            if times > 1:
                raise ValueError(f'has two rules named "{name}"')
        return rules


@dataclass(frozen=True, slots=True)
class Evidence:
    """The judge's finding on one expectation or rule. `verified` means that we found the quote in that step."""

    claim: str
    satisfied: bool
    step: int | None
    quote: str | None
    verified: bool
    doubt: str | None = None  # why the quote was not accepted, where one was given or needed


@dataclass(frozen=True, slots=True, kw_only=True)
class Judgement:
    """One vote of one judge on a trace. `passed` is None if it gave no usable verdict, and `error` says why."""

    rubric: str
    judge: str
    passed: bool | None
    score: int | None = None
    claimed_score: int | None = None
    violated_rule: str | None = None
    rationale: str = ""
    evidence: tuple[Evidence, ...] = ()
    error: str | None = None
    error_kind: str | None = None  # a kind of fault, or "evidence"
    raw_replies: tuple[str, ...] = ()  # the judge's replies that were rejected or corrected
    shortened_steps: tuple[int, ...] = ()  # steps whose output the judge saw only in part
    warnings: tuple[str, ...] = ()  # about how the judge's reply ended


def majority(votes: Sequence[Judgement]) -> bool | None:
    """One rubric's verdict. It needs more than half of all votes, including those that gave no verdict."""
    counts = Counter(vote.passed for vote in votes)
    return next((verdict for verdict in (True, False) if 2 * counts[verdict] > len(votes)), None)


def overall(judgements: Iterable[Judgement]) -> bool | None:
    """The verdict of all rubrics together: a trace fails if any fails it, and passes only if all pass it."""
    by_rubric: dict[str, list[Judgement]] = {}
    for judgement in judgements:
        by_rubric.setdefault(judgement.rubric, []).append(judgement)
    verdicts = set(map(majority, by_rubric.values()))
    return False if False in verdicts else True if verdicts == {True} else None
