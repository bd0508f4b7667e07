"""Takes a conversation turn by turn. Nothing is stored until it ends, so a resume starts it again."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from runner.core.conversation import combine, next_turn
from runner.core.outcome import JUDGE_MISSING, JUDGE_OFF, Result
from runner.engine.attempt import Attempt


async def converse(attempt: Attempt, execute_turn: Callable[[Attempt], Awaitable[Result]]) -> Result:
    """Stop at the first turn that does not pass its checks. Judges read the turns later, from the store."""
    results: list[Result] = []
    session = attempt.session
    for index in range(len(attempt.case.turns)):
        attempt.call_stats.reset()  # the stop signal watches this very object, and each turn reports its own share
        turn = replace(attempt, case=next_turn(attempt.case, results), turn=index, session=session, job=None)
        results.append(result := await execute_turn(turn))
        if result.outcome.status != "PASS" and result.outcome.reason not in (JUDGE_OFF, JUDGE_MISSING):
            break
        session = (result.trace.reply and result.trace.reply.session) or session
    return combine(attempt.case, results)
