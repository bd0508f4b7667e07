"""Which model call continues which, as told by the tool calls that one makes and the next one answers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from runner.targets.replay.messages import Message, answered_ids, fields_of, last_turn
from runner.targets.replay.traces.conventions import Span


def leaves_open(call: Span) -> list[str]:
    """The keys by which a later span finds this call: that of its tool calls, or its own if it failed."""
    if call.error:
        return [continues(call)]
    if not call.steps:
        return []
    name = call.steps[-1]["id"] or call.steps[-1]["tool"]
    return [f"{name} {call.question}", f"{name} "]  # where the provider keeps the history, no question is sent again


def continues(call: Span) -> str:
    """The key of the call whose tool results this one brings, or else that of a failed try at the same question."""
    turn = last_turn(call.inputs, call.question)
    names = [step["id"] or step["tool"] for step in fields_of(turn)["steps"]] or answered_ids(turn)
    return f"{names[-1] if names else ''} {call.question}"


def threads_of(calls: Iterable[Span], *, is_one_turn: bool) -> list[list[Span]]:
    """Within an agent's run, a message from "the user" after the model's is the agent's own, such as a correction."""
    threads: list[list[Span]] = []
    waiting: dict[str, list[list[Span]]] = defaultdict(list)
    for call in calls:
        if found := waiting[continues(call)]:
            thread = found.pop()
        elif threads and _goes_on(threads[-1], call, is_one_turn):
            thread = threads[-1]
        else:
            threads.append(thread := [])
        thread.append(call)
        for key in leaves_open(call):
            waiting[key].append(thread)
    return threads


def conversation_of(thread: Sequence[Span]) -> list[Message]:
    """All that followed the question. Each call adds what came after the model last spoke, and its own output."""
    messages = list(last_turn(thread[0].inputs, thread[0].question)) + thread[0].outputs
    for call in thread[1:]:
        spoke = [place for place, message in enumerate(call.inputs, 1) if message["role"] == "assistant"]
        messages += call.inputs[max(spoke, default=0) :] + call.outputs
    return messages


def _goes_on(thread: Sequence[Span], call: Span, is_one_turn: bool) -> bool:
    if not (is_one_turn or call.question.startswith("Observation")):
        return False
    turn = last_turn(call.inputs, thread[0].question)
    return len(turn) < len(call.inputs) and any(message["role"] == "assistant" for message in turn)
