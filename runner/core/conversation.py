"""A conversation is one case with one result. Each of its turns is an ordinary case with an ordinary result."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from runner.core import jsonio
from runner.core.outcome import JUDGE_OFF, Mismatch, Outcome, Result
from runner.core.reply import Reply
from runner.core.suite import Case, Turn
from runner.core.transcript import as_text, shorten

N = TypeVar("N", int, float)

_LONGEST_ROWS = 10_000  # characters of rows that stand in for an answer in the history
_GRAVEST_FIRST = ("FAIL", "DEGRADED", "SKIPPED")


class AskedCase(NamedTuple):
    case: Case
    result: Result


def deciding_turn(case: Case, result: Result) -> AskedCase:
    """The turn that gave a conversation its verdict, or the last if it passed. Any other case is returned as it is."""
    if not case.turns:
        return AskedCase(case, result)
    index = result.outcome.deciding_turn or 0
    if not result.trace.turns:  # it was pruned, or never asked
        return AskedCase(case.turn(min(index, len(case.turns) - 1)), result)
    return asked_turns(case, result)[index]


def asked_turns(case: Case, result: Result) -> list[AskedCase]:
    """Each turn that was asked, with the history that it was sent. Any other case is its own only turn."""
    if not case.turns:
        return [AskedCase(case, result)]
    turns = [
        replace(each, outcome=replace(each.outcome, case_id=result.outcome.case_id)) for each in result.trace.turns
    ]
    return [AskedCase(next_turn(case, turns[:index]), each) for index, each in enumerate(turns)]


def next_turn(case: Case, earlier: Sequence[Result]) -> Case:
    """The turn that follows these results. Its history holds the agent's own replies."""
    history: list[Turn] = []
    for turn, result in zip(case.turns, earlier, strict=False):
        said = _said(result.trace.reply or Reply())
        history += Turn(role="user", content=turn.question), Turn(role="assistant", content=said)
    return case.turn(len(earlier), history)


def _said(reply: Reply) -> str:
    if text := next((each for each in (reply.answer, reply.refusal) if each and each.strip()), None):
        return text
    if reply.sql:
        return f"```sql\n{reply.sql}\n```"
    return "(no answer)" if reply.rows is None else shorten(as_text(reply.rows), _LONGEST_ROWS)


def combine(case: Case, turns: Sequence[Result]) -> Result:
    """The result of a conversation: the verdict and the reply of its deciding turn, and the sums of all its turns."""
    outcomes = [each.outcome for each in turns]
    index = _deciding_index(case, outcomes)
    deciding, first = turns[index], outcomes[0]
    duration_ms = _sum(each.duration_ms for each in outcomes)
    gaps = [each.inter_token_ms for each in outcomes if each.inter_token_ms is not None]
    outcome = replace(
        deciding.outcome,
        mismatches=tuple(Mismatch(f"turns[{index}].{each.path}", each.message) for each in deciding.outcome.mismatches),
        warnings=tuple(f"turns[{n}]: {text}" for n, each in enumerate(outcomes) for text in each.warnings),
        score=_score(deciding.outcome, outcomes),
        rubrics_not_applied=sum(each.rubrics_not_applied for each in outcomes),
        digest=deciding.outcome.digest and zlib.crc32(jsonio.dumps([each.digest for each in outcomes])),
        finished_at=outcomes[-1].finished_at,
        duration_ms=duration_ms and round(duration_ms, 3),
        waited_ms=round(sum(each.waited_ms for each in outcomes), 3),
        stall_ms=_sum(each.stall_ms for each in outcomes),
        first_token_ms=first.first_token_ms,
        calls=sum(each.calls for each in outcomes),
        input_tokens=_sum(each.input_tokens for each in outcomes),
        output_tokens=_sum(each.output_tokens for each in outcomes),
        cost=_cost([each.cost for each in outcomes if each.cost is not None or _was_answered(each)]),
        judge_tokens=_sum(each.judge_tokens for each in outcomes),
        judge_cost=_cost([each.judge_cost for each in outcomes if each.judge_cost is not None or each.judge_tokens]),
        replayed=any(each.replayed for each in outcomes),
        reused=first.reused,
        lag_ms=first.lag_ms,
        streamed_tokens=_sum(each.streamed_tokens for each in outcomes),
        inter_token_ms=sum(gaps) / len(gaps) if gaps else None,
        deciding_turn=index,
        turn_ms=tuple(each.duration_ms for each in outcomes),
    )
    # Judging ends at the first turn that fails, so the last votes are the judges' verdict on the conversation.
    judgements = next((each.trace.judgements for each in reversed(turns) if each.trace.judgements), ())
    trace = replace(deciding.trace, judgements=judgements, turns=tuple(turns))
    return Result(outcome, trace, any(each.awaits_judge for each in turns))


def _deciding_index(case: Case, outcomes: Sequence[Outcome]) -> int:
    """As with a single question, `--no-judge` withholds the pass only where nothing else is checked."""
    statuses = [None if each.reason == JUDGE_OFF and case.has_checks else each.status for each in outcomes]
    for status in _GRAVEST_FIRST:
        if status in statuses:
            return statuses.index(status)
    return max(index for index, status in enumerate(statuses) if status)


def _score(deciding: Outcome, outcomes: Sequence[Outcome]) -> int | None:
    if deciding.status != "PASS":
        return deciding.score
    return min((each.score for each in outcomes if each.score is not None), default=None)


def _was_answered(outcome: Outcome) -> bool:
    return outcome.duration_ms is not None and outcome.cause != "target"


def _cost(costs: Sequence[float | None]) -> float | None:
    """Unknown if that of any turn is, since a partial sum would be mistaken for the total."""
    return None if None in costs else _sum(costs)


def _sum(values: Iterable[N | None]) -> N | None:
    known = [each for each in values if each is not None]
    return sum(known) if known else None
