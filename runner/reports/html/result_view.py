"""One result, laid out for a page: its checks, its rows, its steps and what the judges quote of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from runner.core.conversation import deciding_turn
from runner.core.outcome import Outcome, Result, Trace
from runner.core.suite import Case, Row
from runner.core.transcript import TraceStep, shorten, trace_steps
from runner.render.trace import no_reply_reason
from runner.reports.html.rows import RowDiffView, row_diff_view
from runner.reports.html.values import ValueView, show, show_sql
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


REPORT_LIMITS = ViewLimits(2000, 20, 20)
PAGE_LIMITS = ViewLimits(4000, 50, 60)
FULL_LIMITS = ViewLimits(1_000_000, 10_000, 2000)


class StepView(NamedTuple):
    number: int
    tool: str | None  # None for the final answer
    parts: list[tuple[str, ValueView]]
    quoted: bool
    failed: bool
    skipped_before: int  # steps left out just before this one


@dataclass(frozen=True)
class ResultView:
    case: Case
    result: Result
    limits: ViewLimits = PAGE_LIMITS
    anchor: str = "step"  # starts the id of each step, so that several results can share a page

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

    @property
    def deciding(self) -> "ResultView":
        """The view of a conversation's deciding turn, or else of the same result."""
        return ResultView(*deciding_turn(self.case, self.result), self.limits, self.anchor) if self.case.turns else self

    @property
    def no_reply_reason(self) -> str:
        return no_reply_reason(self.result)

    def text(self, text: str) -> str:
        return shorten(text, self.limits.characters)

    def value(self, value: Any) -> ValueView:
        return show(value, self.limits.characters)

    @property
    def sql(self) -> ValueView | None:
        sql = agent_sql(self.result)
        return show_sql(sql, self.limits.characters) if sql else None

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
        return row_diff_view(
            self.case.per_reference()[self.trace.reference_index], expected, reply.rows, self.limits.rows
        )

    @cached_property
    def steps(self) -> list[StepView]:
        """Of a long trace, the first steps, the last ones and those that a judge cites."""
        every = list(trace_steps(self.trace.reply)) if self.trace.reply else []
        half = self.limits.steps // 2
        cited = {each.step for judgement in self.trace.judgements for each in judgement.evidence}
        kept = [each for each in every if not half < each.number <= len(every) - half or each.number in cited]
        earlier = [0, *(each.number for each in kept)]
        return [self._step(each, each.number - last - 1) for each, last in zip(kept, earlier, strict=False)]

    def link(self, step: int | None) -> str | None:
        return f"#{self.anchor}-{step}" if any(each.number == step for each in self.steps) else None

    def linked(self, rationale: str) -> Iterator[tuple[str, str | None]]:
        """The rationale in pieces, each mention of a step with its link."""
        for number, piece in enumerate(_STEP.split(self.text(rationale))):
            yield piece, self.link(int(piece.split()[1])) if number % 2 else None

    def _step(self, step: TraceStep, skipped_before: int) -> StepView:
        evidence = (each for judgement in self.trace.judgements for each in judgement.evidence)
        quotes = [each.quote for each in evidence if each.step == step.number and each.quote and each.verified]
        parts = [(name, show(part, self.limits.characters, quotes)) for name, part in step.parts.items()]
        return StepView(step.number, step.tool, parts, bool(quotes), "error" in step.parts, skipped_before)
