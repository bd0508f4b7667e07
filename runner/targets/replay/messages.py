"""A conversation as a reply. It reads OpenAI's chat messages and Responses items, and OpenTelemetry's messages."""

from collections.abc import Iterator, Sequence
from typing import Any

from runner.targets.replay.recording import decoded

Message = dict[str, Any]


def question_of(messages: Sequence[Message]) -> str:
    """The last thing that the user said."""
    return next(filter(None, map(_user_text, reversed(_checked(messages)))), "")


def last_turn(messages: Sequence[Message], question: str) -> Sequence[Message]:
    """What came after the question, since earlier turns are the case's history. All of it, if it was never put."""
    asked = [place for place, message in enumerate(_checked(messages)) if question and _user_text(message) == question]
    return messages[asked[-1] + 1 :] if asked else messages


def fields_of(messages: Sequence[Message]) -> dict[str, Any]:
    """Each tool call is a step, and the last thing that the assistant said is the answer."""
    said: dict[str, Any] = {}
    steps: list[dict[str, Any]] = []
    unanswered: list[dict[str, Any]] = []
    for message in messages:
        if message.get("role") == "assistant":
            said = _said(message) or said
        for call in _calls(message):
            steps.append(call)
            unanswered.append(call)
        for call_id, output in _results(message):
            # Some models use one id for several calls, and some servers give none.
            if call := next((call for call in unanswered if call_id in (None, call["id"])), {}):
                unanswered.remove(call)
                call["output"] = decoded(output)
    return said | {"steps": steps}


def _checked(messages: Any) -> Sequence[Message]:
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise ValueError("messages should be a list of objects")
    return messages


def _parts(message: Message) -> list[dict[str, Any]]:
    content = message.get("parts") or message.get("content") or []
    return [part if isinstance(part, dict) else {"type": "text", "text": part} for part in _listed(content)]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _text(message: Message) -> str:
    parts = (part for part in _parts(message) if part.get("type") in ("text", "input_text", "output_text"))
    return "".join(str(part.get("text") or part.get("content") or "") for part in parts)


def _user_text(message: Message) -> str:
    return _text(message).strip() if message.get("role") == "user" else ""


def _said(message: Message) -> dict[str, str]:
    refusal = message.get("refusal") or "".join(part.get("refusal", "") for part in _parts(message))
    return {name: text for name, text in {"answer": _text(message), "refusal": refusal}.items() if text}


def _calls(message: Message) -> Iterator[dict[str, Any]]:
    calls = [
        *({"id": call.get("id"), **call.get("function", call)} for call in message.get("tool_calls") or ()),
        *(part for part in _parts(message) if part.get("type") == "tool_call"),
        *([message["function_call"]] if message.get("function_call") else ()),
        *([message] if message.get("type") == "function_call" else ()),
    ]
    for call in calls:
        call_id = call.get("call_id") or call.get("id")
        yield {"id": call_id, "tool": call.get("name"), "input": decoded(call.get("arguments"))}


def _results(message: Message) -> Iterator[tuple[str | None, Any]]:
    responses = [part for part in _parts(message) if part.get("type") == "tool_call_response"]
    for part in responses:
        yield part.get("id"), part.get("response", part.get("result"))
    if message.get("type") == "function_call_output":
        yield message.get("call_id"), message.get("output")
    elif message.get("role") in ("tool", "function") and not responses:
        yield message.get("tool_call_id") or None, _text(message) or message.get("content")
