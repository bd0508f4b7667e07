"""A conversation as a reply. It reads the messages of OpenAI's two APIs, of Anthropic's and of OpenTelemetry."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from runner.targets.replay.recording import decoded

Message = dict[str, Any]


def question_of(messages: Sequence[Message]) -> str:
    """The last thing that the user said."""
    return next(filter(None, map(_user_text, reversed(_checked(messages)))), "")


def last_turn(messages: Sequence[Message], question: str) -> Sequence[Message]:
    """The messages after the question, or all of them if it is absent. Earlier turns are the case's history."""
    asked = [place for place, message in enumerate(_checked(messages)) if question and _user_text(message) == question]
    return messages[asked[-1] + 1 :] if asked else messages


def exchanges(messages: Sequence[Message]) -> Iterator[tuple[str, Sequence[Message]]]:
    """Each thing that the user said, with the messages up to the next."""
    asked = [place for place, message in enumerate(_checked(messages)) if _user_text(message)]
    for start, end in pairwise([*asked, len(messages)]):
        yield _user_text(messages[start]), messages[start + 1 : end]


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
        for call_id, result in _results(message):
            # Some models use one id for several calls, and some servers give none.
            if call := next((call for call in unanswered if call_id in (None, call["id"])), {}):
                unanswered.remove(call)
                call.update(result)
    return said | {"steps": steps}


def answered_ids(messages: Sequence[Message]) -> list[str]:
    """The tool calls whose results these messages bring."""
    return [call_id for message in messages for call_id, _ in _results(message) if call_id]


def _checked(messages: Any) -> Sequence[Message]:
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise ValueError("messages should be a list of objects")
    if messages and not any("role" in message for message in messages):
        raise ValueError('no message has a "role"; save them in OpenAI\'s format')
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
        *(part for part in _parts(message) if part.get("type") in ("tool_call", "tool_use")),
        *([message["function_call"]] if message.get("function_call") else ()),
        *([message] if message.get("type") == "function_call" else ()),
    ]
    for call in calls:
        call_id = call.get("call_id") or call.get("id")
        yield {"id": call_id, "tool": call.get("name"), "input": decoded(call.get("arguments", call.get("input")))}


def _results(message: Message) -> Iterator[tuple[str | None, dict[str, Any]]]:
    """The id of each call that this message answers, with what it adds to that step."""
    results = [part for part in _parts(message) if part.get("type") in ("tool_call_response", "tool_result")]
    for part in results:
        output = part.get("response", part.get("result", _content(part)))
        result = {"error": output or "failed"} if part.get("is_error") else {"output": decoded(output)}
        yield part.get("tool_use_id") or part.get("id"), result
    if message.get("type") == "function_call_output":
        yield message.get("call_id"), {"output": decoded(message.get("output"))}
    elif message.get("role") in ("tool", "function") and not results:
        yield message.get("tool_call_id") or None, {"output": decoded(_content(message))}


def _content(message: Message) -> Any:
    return _text(message) or message.get("content")
