"""Builds controls: pairs of a trace and an expectation that it does not meet, which a judge must therefore fail."""

import random
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest

from runner.core.conversation import asked_turns
from runner.core.errors import EvalError
from runner.core.outcome import Outcome
from runner.core.reply import Reply
from runner.core.rubric import Rubric
from runner.core.run import Run
from runner.core.suite import Case
from runner.core.transcript import as_text, trace_steps
from runner.loading.rubric_registry import built_in_rubrics
from runner.store import cases, results
from runner.store.database import Database

MOST_MISMATCHED = 16
MOST_EMPTY = 4
_SAMPLE = 60  # cases that the pairs are chosen from
_ENOUGH = 5  # clearly unrelated pairs, below which the less clear ones are used too
# An unrelated trace may well meet a behavior such as "Does not add up the sample".
_PROHIBITION = re.compile(r"\s*(?:(?:does|do|must|should|did)(?: not|n['’]t)|never|avoids?|no)\b", re.IGNORECASE)
_WORD = re.compile(r"\d+|[^\W\d_]{2,}")
_FILLER = "the an and or of to in on by for from with as at is are it its that this each all per"


@dataclass(frozen=True)
class Control:
    name: str
    case: Case  # the trace's own case, with the expectation to fail
    rubric: Rubric
    outcome: Outcome
    reply: Reply


@dataclass(frozen=True)
class JudgedCase:
    """A case that has a rubric, with one of its stored replies."""

    case: Case
    rubrics: tuple[Rubric, ...]
    outcome: Outcome
    reply: Reply

    @property
    def name(self) -> str:
        return f"{self.outcome.suite}/{self.outcome.case}"

    @property
    def graded_rubric(self) -> Rubric:
        """A rule that does not apply is kept, so no control must fail a rule rubric. The default one stands in."""
        return next(each for each in (*self.rubrics, built_in_rubrics()["graded"]) if each and not each.rules)

    @cached_property
    def behaviors(self) -> dict[str, frozenset[str]]:
        """Each with its words. A case with only rules is expected to answer its question."""
        wanted = [each for each in self.case.expectation if not _PROHIBITION.match(each)]
        question = self.case.question
        return {each: _stems(each) for each in wanted} or {f'Answers the question "{question}"': _stems(question)}

    @cached_property
    def subject(self) -> frozenset[str]:
        """The words of its history, its question and its trace."""
        parts = (as_text(part) for step in trace_steps(self.reply) for part in (step.tool or "", *step.parts.values()))
        return _stems(" ".join([*(turn.content for turn in self.case.history), self.case.question, *parts]))

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return self.subject.union(*self.behaviors.values())


def sample_cases(db: Database, run: Run, rubric: str | None = None) -> list[JudgedCase]:
    """The same run always gives the same sample."""
    ids = [record.id for record in cases.records(db, run)]
    random.Random(0).shuffle(ids)
    sample = list(islice(_judged_cases(db, run, ids, rubric), _SAMPLE))
    if not sample:
        wanted = f'the rubric "{rubric}"' if rubric else "an expectation or a rubric"
        raise EvalError(f"run {run.id} has no stored reply to a case with {wanted}, and controls are made from those")
    return sample


def _judged_cases(db: Database, run: Run, ids: Sequence[int], rubric: str | None) -> Iterator[JudgedCase]:
    """Each turn of a conversation counts as a case."""
    known, targets = built_in_rubrics() | run.plan.rubrics, deque(run.plan.targets)
    for case_id in ids:
        case = cases.get(db, run, case_id)
        if not any(each.rubrics for each in case.per_turn()):
            continue
        targets.rotate()  # so that every target's traces are used
        attempts = (each for target in targets for each in results.attempts(db, run, case_id, target))
        found = next((each for each in attempts if each.trace.reply), None)
        for turn, result in asked_turns(case, found) if found else ():
            named = (known.get(each) if isinstance(each, str) else each for each in turn.rubrics)
            rubrics = tuple(each for each in named if each and rubric in (None, each.name))
            if rubrics and result.trace.reply:
                yield JudgedCase(turn, rubrics, result.outcome, result.trace.reply)


def build_controls(sample: Sequence[JudgedCase]) -> list[Control]:
    mismatched = list(_mismatched(sample, clear=True))
    if len(mismatched) < _ENOUGH:
        mismatched = list(_mismatched(sample, clear=False))
    empty = [
        _control(f"an empty trace for {each.name}", each, each, tuple(each.behaviors), Reply())
        for each in sample[:MOST_EMPTY]
    ]
    return [*mismatched[:MOST_MISMATCHED], *empty]


def _mismatched(sample: Sequence[JudgedCase], *, clear: bool) -> Iterator[Control]:
    """Each trace with its first partner, then each with its second, and so on."""
    partners = [_partners(each, [*sample[n + 1 :], *sample[:n]], clear) for n, each in enumerate(sample)]
    return (control for round_ in zip_longest(*partners) for control in round_ if control)


def _partners(traced: JudgedCase, others: Sequence[JudgedCase], clear: bool) -> Iterator[Control]:
    """A behavior is unrelated if it has a word that the traced case lacks everywhere.

    It is clearly so if its own case's question or trace has that word: a table or a year, but not "politely".
    """
    for other in others:
        foreign = {behavior: words - traced.vocabulary for behavior, words in other.behaviors.items()}
        unrelated = tuple(each for each, words in foreign.items() if (words & other.subject if clear else words))
        if unrelated:
            name = f"the trace of {traced.name} for {other.name}"
            yield _control(name, traced, other, unrelated, traced.reply)


def _control(name: str, traced: JudgedCase, other: JudgedCase, behaviors: tuple[str, ...], reply: Reply) -> Control:
    case = traced.case.model_copy(update={"expectation": behaviors, "notes": None})
    return Control(name, case, other.graded_rubric, traced.outcome, reply)


def _stems(text: str) -> frozenset[str]:
    words = set(_WORD.findall(text.casefold())).difference(_FILLER.split())
    return frozenset(word if word.isdigit() else word.removesuffix("s")[:6] for word in words)
