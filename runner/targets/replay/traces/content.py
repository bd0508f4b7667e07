"""The messages of a span, from wherever its producer put them, in a form that `replay.messages` reads."""

import re
from typing import Any, Literal

from runner.core import jsonio
from runner.targets.replay.messages import Message
from runner.targets.replay.recording import decoded
from runner.targets.replay.traces.otlp import RawSpan, SpanEvent

Side = Literal["input", "output"]
HIDDEN = "__REDACTED__"  # what OpenInference writes in place of content

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant"}
_MESSAGE_EVENTS = ("user.message", "assistant.message", "tool.message")
_STARTS_AS_MESSAGES = re.compile(r'\s*\[\s*\{\s*"(role|parts|content|text|toolUse|toolResult)"')


def messages_of(span: RawSpan, side: Side) -> list[Message]:
    """Raise ValueError if they were cut off. `prompt` and `completion` are the older names, and may hold bare text."""
    older, role = ("prompt", "user") if side == "input" else ("completion", "assistant")
    attributes = span["attributes"]
    found = (
        _whole(attributes.get(f"{side}.messages") or attributes.get(older))
        or _numbered(attributes, f"llm.{side}_messages")
        or _numbered(attributes, older)
        or _from_events(span["events"], side)
    )
    listed = found if isinstance(found, list) else [found]
    if not all(isinstance(each, dict) for each in listed):
        listed = [{"content": found}]
    return [_message(each, role) for each in listed]


def _whole(value: Any) -> Any:
    value = decoded(value)
    if isinstance(value, str) and _STARTS_AS_MESSAGES.match(value):
        raise ValueError("its messages are cut off; raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT")
    return value


def _numbered(attributes: dict[str, Any], prefix: str) -> list[Message]:
    """From one attribute for each field, such as `llm.input_messages.0.message.role` or `prompt.0.role`."""
    messages = _list_under(attributes, prefix, "message.")
    for message in messages:
        calls = _list_under(message, "tool_calls", "tool_call.")
        message["tool_calls"] = [{key.removeprefix("function."): each[key] for key in each} for each in calls]
        message["parts"] = _list_under(message, "contents", "message_content.")
        if name := message.get("function_call_name"):
            message["function_call"] = {"name": name, "arguments": message.get("function_call_arguments_json")}
    return messages


def _list_under(flat: dict[str, Any], prefix: str, wrapper: str) -> list[dict[str, Any]]:
    items: dict[int, dict[str, Any]] = {}
    for key, value in flat.items():
        if key.startswith(f"{prefix}.") and value != HIDDEN:
            number, _, name = key[len(prefix) + 1 :].partition(".")
            if number.isdecimal():
                items.setdefault(int(number), {})[name.removeprefix(wrapper)] = value
    return [items[number] for number in sorted(items)]


def _from_events(events: list[SpanEvent], side: Side) -> list[Message]:
    if side == "output":
        choices = (event["attributes"] for event in events if event["name"] == "choice")
        return [_chosen(choice.get("message")) for choice in choices if not choice.get("index")][-1:]
    return [
        {**fields, "role": event["name"].partition(".")[0], "tool_call_id": fields.get("id")}
        | {"content": _blocks(fields.get("content")), "tool_calls": decoded(fields.get("tool_calls"))}
        for event in events
        if event["name"] in _MESSAGE_EVENTS and (fields := event["attributes"])
    ]


def _chosen(message: Any) -> Message:
    fields = decoded(message)
    is_message = isinstance(fields, dict) and (isinstance(message, dict) or "role" in fields)
    return fields if is_message else {"content": _blocks(message)}


def _blocks(content: Any) -> Any:
    """Strands writes a list of Bedrock's content blocks as JSON. Any other text is what was said."""
    return _whole(content) if isinstance(content, str) and _STARTS_AS_MESSAGES.match(content) else content


def _message(message: Message, role: str) -> Message:
    if not message.keys() & {"role", "parts", "content", "tool_calls", "type"}:
        message = {"content": jsonio.dumps(message).decode() if message else None}  # an answer that is an object
    role = str(message.get("role") or role).lower()
    content = message.get("parts") or message.get("content")
    parts = [_part(each) for each in content] if isinstance(content, list) else None
    return message | {"role": _ROLES.get(role, role), "parts": parts}


def _part(part: Any) -> Any:
    match part:
        case {"toolUse": call}:
            return call | {"type": "tool_use", "id": call.get("toolUseId")}
        case {"toolResult": result}:
            failed = result.get("status") == "error"
            output = unwrapped(result.get("content"))
            return {"type": "tool_result", "id": result.get("toolUseId"), "result": output, "is_error": failed}
        case {"type": "tool_call_response", "response": response}:
            return part | {"response": unwrapped(response)}
        case {"text": _}:
            return {"type": "text"} | part
    return part


def unwrapped(result: Any) -> Any:
    """A tool's result without the content blocks that Bedrock and MCP put around it."""
    match result := decoded(result):
        case [{"text": str(text), **rest}] if rest in ({}, {"type": "text"}):
            return decoded(text)
        case [{"json": data, **rest}] if not rest:
            return data
    return result
