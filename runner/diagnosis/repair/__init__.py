"""Finds the smallest change to the agent's own SQL that makes it pass."""

from runner.core.explanation import Explanation
from runner.core.reply import Reply
from runner.diagnosis.row_check import RowCheck


async def repair(reply: Reply, check: RowCheck) -> Explanation | None:
    return None
