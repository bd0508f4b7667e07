"""The turns of a conversation, as every report lists them."""

from dataclasses import replace
from typing import NamedTuple

from runner.core.conversation import asked_turns
from runner.core.outcome import Outcome, Result, Trace
from runner.core.suite import Case

NOT_ASKED = "not asked"


class ListedTurn(NamedTuple):
    title: str
    standing: str  # its status, or why it has none
    case: Case  # without the history and the notes of the conversation, which a report shows once
    result: Result

    @property
    def asked(self) -> bool:
        return self.standing != NOT_ASKED


def listed_turns(case: Case, result: Result) -> list[ListedTurn]:
    """Every turn, asked or not. There are none for a single question, or where the trace was pruned."""
    if not result.trace.turns:
        return []
    asked, whole = asked_turns(case, result), result.outcome
    never = Outcome(case_id=whole.case_id, suite=whole.suite, case=whole.case, target=whole.target, status="SKIPPED")
    listed = []
    for index, turn in enumerate(case.turns):
        title = f"Turn {index + 1} of {len(case.turns)}"
        if index >= len(asked):
            listed.append(ListedTurn(title, NOT_ASKED, turn, Result(replace(never, repeat=whole.repeat), Trace())))
            continue
        own = asked[index].result
        unchecked = own.outcome.status == "PASS" and not (turn.has_checks or turn.rubrics)
        listed.append(ListedTurn(title, "no checks" if unchecked else own.outcome.status, turn, own))
    return listed
