"""What a judge is asked, and what it found."""

from dataclasses import dataclass
from typing import Literal

from runner.core.spec import Spec


class Rule(Spec):
    name: str
    description: str


class Rubric(Spec):
    """With `rules`, a yes or no that names the violated rule. Without, a grade of 0 to 3 on a case's expectation."""

    name: str
    description: str | None = None
    instructions: str | None = None
    rules: tuple[Rule, ...] = ()
    pass_score: Literal[1, 2, 3] = 3
    judge: tuple[str, ...] = ("default",)
    votes: int = 1


@dataclass(frozen=True, slots=True)
class Evidence:
    """The judge's finding on one expected behaviour or rule. `verified` is ours: the quote is really in that step."""

    claim: str
    satisfied: bool
    step: int | None
    quote: str | None
    verified: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Judgement:
    """One judge's one reading of a trace. `passed` is None where it gave no usable verdict; `error` says why."""

    rubric: str
    judge: str
    passed: bool | None
    score: int | None = None
    claimed_score: int | None = None
    violated_rule: str | None = None
    rationale: str = ""
    evidence: tuple[Evidence, ...] = ()
    error: str | None = None
    raw_replies: tuple[str, ...] = ()
