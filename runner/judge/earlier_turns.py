"""The earlier turns of a conversation as step 0, so that a judge can read and quote them."""

from collections.abc import Sequence
from typing import Any

from runner.core.conversation import AskedCase
from runner.core.reply import Reply
from runner.core.transcript import TraceStep, trace_steps

QUESTION = "the user's question"  # ends the label of a part that is no evidence, since the agent did not write it


def as_step(turns: Sequence[AskedCase]) -> TraceStep | None:
    parts: dict[str, Any] = {}
    for number, (case, result) in enumerate(turns, 1):
        parts[f"turn {number}, {QUESTION}"] = case.question
        for step in trace_steps(result.trace.reply or Reply()):
            place = "the agent's reply" if step.tool is None else f"call {step.number}"
            named = step.parts if step.tool is None else {"tool": step.tool, **step.parts}
            parts |= {f"turn {number}, {place}, {label}": part for label, part in named.items()}
    return TraceStep(0, None, parts) if parts else None
