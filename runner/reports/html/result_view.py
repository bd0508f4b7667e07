"""One result, laid out for a page: its checks, its rows, its steps and what the judges quote of them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

from runner.core.conversation import deciding_turn
from runner.core.explanation import Explanation
from runner.core.outcome import Outcome, Result, Trace
from runner.core.suite import Case, Row
from runner.core.transcript import TraceStep, shorten, trace_steps
from runner.render.trace import no_reply_reason
from runner.reports.html.rows import RowDiffView, row_diff_view
from runner.reports.html.values import UNCOMPARED, WIDEST_CELL, ValueView, member, show, show_text
from runner.reports.result_detail import agent_sql, titled_references
from runner.reports.turns import ListedTurn, listed_turns

_STEP = re.compile(r"\b(step \d{1,6})\b", re.IGNORECASE)
_SHOWN_ELSEWHERE = {"name", "question", "history", "failure_class", "tags", "notes", "expectation", "rubric"}
_SHOWN_ELSEWHERE |= {"expected_rows", "reference_sql", "warehouse", "turns"}


class ViewLimits(NamedTuple):
    """How much of a result a page shows."""

    characters: int  # of one value
    rows: int
    steps: int
    columns: int


REPORT_LIMITS = ViewLimits(2000, 20, 20, 40)
PAGE_LIMITS = ViewLimits(4000, 50, 60, 40)
FULL_LIMITS = ViewLimits(1_000_000, 10_000, 2000, 2000)


class StepView(NamedTuple):
    number: int
    tool: str | None  # None for the final answer
    parts: list[tuple[str, ValueView]]
    quoted: bool
    failed: bool
    skipped_before: int = 0  # steps left out just before this one


def kept_places(length: int, wanted: Iterable[int], most: int) -> dict[int, int]:
    """At most `most` wanted places and as many from the two ends, each with the number left out just before it."""
    ends = chain(range(min(length, most // 2)), range(max(0, length - most // 2), length))
    kept = sorted({*islice(dict.fromkeys(wanted), most), *ends})
    return {place: place - last - 1 for place, last in zip(kept, [-1, *kept], strict=False)}


@dataclass(frozen=True)
class ResultView:
    case: Case
    result: Result
    limits: ViewLimits = PAGE_LIMITS
    anchor: str = "step"  # starts the id of each step, so that several results can share a page
    explanation: Explanation | None = None

    @property
    def outcome(self) -> Outcome:
        return self.result.outcome

    @property
    def trace(self) -> Trace:
        return self.result.trace

    @cached_property
    def turns(self) -> list[tuple[ListedTurn, "ResultView"]]:
        return [
            (turn, ResultView(turn.case, turn.result, self.limits, f"{self.anchor}-turn-{number}"))
            for number, turn in enumerate(listed_turns(self.case, self.result), 1)
        ]

    @cached_property
    def deciding(self) -> "ResultView":
        """The view of a conversation's deciding turn, or else of the same result."""
        if not self.case.turns:
            return self
        case, result = deciding_turn(self.case, self.result)
        return replace(self, case=case, result=result)

    @property
    def no_reply_reason(self) -> str:
        return no_reply_reason(self.result)

    def text(self, text: str) -> str:
        return shorten(text, self.limits.characters)

    def value(self, value: Any) -> ValueView:
        return show(value, self.limits.characters)

    @cached_property
    def sql(self) -> str | None:
        return agent_sql(self.result)

    def sql_view(self, other: "ResultView | None" = None) -> ValueView:
        counterpart = other.sql if other and other.sql else UNCOMPARED
        return show_text(self.sql, self.limits.characters, other=counterpart, is_sql=True)

    @property
    def checks(self) -> dict[str, Any]:
        """The case's remaining fields, under their names in the suite file."""
        return self.case.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude=_SHOWN_ELSEWHERE)

    @property
    def references(self) -> list[tuple[str, str]]:
        return titled_references(self.case, self.trace)

    @property
    def expected_rows(self) -> list[Row] | None:
        if self.trace.reference_rows is not None or self.case.reference_sql or self.case.reference_query:
            return self.trace.reference_rows
        return None if self.case.expected_rows is None else list(self.case.expected_rows)

    @cached_property
    def row_diff(self) -> RowDiffView | None:
        """None if either side is missing, or if the reply was truncated: its other rows would look missing."""
        reply, expected = self.trace.reply, self.expected_rows
        if reply is None or reply.rows is None or reply.rows_truncated or expected is None:
            return None
        case, limits = self.case.per_reference()[self.trace.reference_index], self.limits
        widest = max(WIDEST_CELL, limits.characters // 20)
        return row_diff_view(case, expected, reply.rows, limits.rows, limits.columns, widest)

    @cached_property
    def every_step(self) -> list[TraceStep]:
        return list(trace_steps(self.trace.reply)) if self.trace.reply else []

    @cached_property
    def cited(self) -> list[int]:
        """The numbers of the steps that a failed check or a judge names."""
        numbers = [number for each in self.outcome.mismatches for number in _mentioned(each.message)]
        for judgement in self.trace.judgements:
            numbers += [*(each.step or 0 for each in judgement.evidence), *_mentioned(judgement.rationale)]
        return [number for number in dict.fromkeys(numbers) if 0 < number <= len(self.every_step)][: self.limits.steps]

    @cached_property
    def steps(self) -> list[StepView]:
        """Of a long trace, the steps that are cited, the first and the last."""
        kept = kept_places(len(self.every_step), (number - 1 for number in self.cited), self.limits.steps)
        return [self.step(self.every_step[at])._replace(skipped_before=skipped) for at, skipped in kept.items()]

    def link(self, step: int | None) -> str | None:
        if self.turns:
            return self.turns[self.outcome.deciding_turn or 0][1].link(step)
        return f"#{self.anchor}-{step}" if step in self.cited else None

    def linked(self, text: str) -> Iterator[tuple[str, str | None]]:
        """The text in pieces, each mention of a step with its link."""
        for number, piece in enumerate(_STEP.split(self.text(text))):
            yield piece, self.link(int(piece.split()[1])) if number % 2 else None

    def step(self, step: TraceStep, other: TraceStep | None = None) -> StepView:
        """`other` is its counterpart in another trace."""
        evidence = (each for judgement in self.trace.judgements for each in judgement.evidence)
        quotes = [each.quote for each in evidence if each.step == step.number and each.quote and each.verified]
        others = other.parts if other else UNCOMPARED
        parts = [
            (name, show(part, self.limits.characters, quotes, member(others, name)))
            for name, part in step.parts.items()
        ]
        return StepView(step.number, step.tool, parts, bool(quotes), "error" in step.parts)


def _mentioned(text: str) -> list[int]:
    return [int(mention.split()[1]) for mention in _STEP.findall(text)]
