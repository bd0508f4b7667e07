"""What one span means, by the GenAI conventions or by those of OpenInference and OpenLLMetry."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from runner.core import jsonio
from runner.core.errors import Fault
from runner.targets.replay.messages import Message, fields_of, question_of
from runner.targets.replay.recording import decoded
from runner.targets.replay.traces.content import HIDDEN, Side, messages_of, unwrapped
from runner.targets.replay.traces.otlp import RawSpan

Kind = Literal["agent", "workflow", "model", "tool", "guardrail", "other"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("invoke_agent", "agent"), "agent"),
    **dict.fromkeys(("invoke_workflow", "invoke_graph", "invoke_swarm", "workflow", "chain"), "workflow"),
    **dict.fromkeys(("chat", "generate_content", "text_completion", "completion", "llm"), "model"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("guardrail", "evaluator"), "guardrail"),
}
_KIND_ATTRIBUTES = ("openinference.span.kind", "operation.name", "traceloop.span.kind", "llm.request.type")
_COUNTS = {
    "inputTokens": ("usage.input_tokens", "usage.prompt_tokens", "llm.token_count.prompt"),
    "outputTokens": ("usage.output_tokens", "usage.completion_tokens", "llm.token_count.completion"),
    "cachedTokens": (
        *("usage.cache_read.input_tokens", "usage.cache_read_input_tokens"),
        "llm.token_count.prompt_details.cache_read",
    ),
    "cacheWriteTokens": (
        *("usage.cache_write.input_tokens", "usage.cache_creation.input_tokens"),
        "llm.token_count.prompt_details.cache_write",
    ),
}
_EVENTS_WITH_ATTRIBUTES = ("client.inference.operation.details", "content.prompt", "content.completion")
_KEYS = {"input": ("question", "query", "input"), "output": ("answer", "final_output", "output", "response")}
_ANSWER_TOOL = re.compile(r"final_(result|answer|output)\w*|json_tool_call")
_DROPPED = "the SDK dropped part of a span; raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT"


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Span:
    id: str
    parent: str
    name: str
    kind: Kind
    start: int  # nanoseconds
    end: int
    error: str | None
    labels: dict[str, Any]  # `suite`, `case`, `repeat` and `conversation`
    damage: str | None = None  # why some of its content is missing
    inputs: list[Message] = field(default_factory=list)
    outputs: list[Message] = field(default_factory=list)
    question: str = ""
    said: dict[str, Any] = field(default_factory=dict)  # its answer, as fields of a reply
    steps: list[dict[str, Any]] = field(default_factory=list)  # the tools that a model asks for, or the one that ran
    model: str | None = None
    usage: dict[str, int] = field(default_factory=dict)


def read_span(raw: RawSpan) -> Span:
    """Content of the wrong shape is its `damage`, so that one trace does not spoil a file."""
    raw = _with_events_merged(raw)
    attributes, kind = raw["attributes"], _kind(raw["attributes"])
    labels = {name: attributes.get(f"evalrunner.{name}") for name in ("suite", "case", "repeat")}
    labels["conversation"] = _first(attributes, "conversation.id", "session.id")
    try:
        content = _tool(raw) if kind == "tool" else _speech(raw, kind)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        why = error if isinstance(error, ValueError) else f"a field has the wrong shape ({error})"
        content = {"damage": f"span {raw['id']} cannot be read: {why}"}
    if kind == "other" and content.get("said"):
        kind = "workflow"  # the application's own span, which states what it answered
    error_text = raw["error"] or (_broken_off(raw) if kind == "model" and content.get("said") else None)
    fields: dict[str, Any] = {"error": error_text, "damage": _DROPPED if raw["dropped"] else None} | content
    name = str(_first(attributes, "agent.name") or raw["name"])
    return Span(
        id=raw["id"],
        parent=raw["parent"],
        name=name,
        kind=kind,
        start=raw["start"],
        end=raw["end"],
        labels={name: value for name, value in labels.items() if value is not None},
        **fields,
    )


def _broken_off(raw: RawSpan) -> str | None:
    """A provider may break off a reply under HTTP 200, which only the finish reason shows."""
    choices = (event["attributes"].get("finish_reason") for event in raw["events"] if event["name"] == "choice")
    stated = _first(raw["attributes"], "response.finish_reasons", "llm.finish_reason", "completion.0.finish_reason")
    reasons = decoded(stated or next(choices, None))
    reason = reasons[0] if isinstance(reasons, list) and reasons else reasons
    if reason and reason not in ("stop", "end_turn"):
        from runner.llm.outcomes import ending  # the package brings an HTTP client, which a replay does not need

        try:
            ending(reason)
        except Fault as fault:
            return str(fault)
    return None


def _with_events_merged(raw: RawSpan) -> RawSpan:
    attributes = dict(raw["attributes"])
    for event in raw["events"]:
        if event["name"] in _EVENTS_WITH_ATTRIBUTES:
            attributes = event["attributes"] | attributes
    return {**raw, "attributes": attributes}


def _kind(attributes: dict[str, Any]) -> Kind:
    stated = [str(attributes[name]).lower() for name in _KIND_ATTRIBUTES if name in attributes]
    if stated[:1] == ["tool"] and "tool.name" not in attributes and "openinference.span.kind" in attributes:
        return "other"  # a handoff of the OpenAI Agents SDK, whose step is in the messages
    if stated:
        return next((_KINDS[each] for each in stated if each in _KINDS), "other")
    if "final_result" in attributes or "agent_name" in attributes:  # older spans do not state it
        return "agent"
    return "tool" if "tool.name" in attributes else "model" if "request.model" in attributes else "other"


def _speech(raw: RawSpan, kind: Kind) -> dict[str, Any]:
    attributes = raw["attributes"]
    if kind == "other" and any(name in attributes for name in _KIND_ATTRIBUTES):
        return {}  # such as an embedding, or one cycle of an agent's loop
    inputs, outputs = messages_of(raw, "input"), messages_of(raw, "output")
    said = fields_of(outputs)
    steps = said.pop("steps")
    if kind == "model":
        if final := next((step for step in steps if _ANSWER_TOOL.fullmatch(str(step["tool"]))), None):
            said, steps = _structured(final["input"]), []
        elif steps:
            said = {}  # words beside a tool call are not yet the answer
    elif "final_result" in attributes:  # Pydantic AI
        said = _structured(decoded(attributes["final_result"]))
    elif not said and (text := _plain(attributes, "output")):
        said = {"answer": text}
    counts = {name: _first(attributes, *spellings) for name, spellings in _COUNTS.items()}
    return {
        "inputs": inputs,
        "outputs": outputs,
        "question": question_of(inputs) or ("" if kind == "model" else _plain(attributes, "input")),
        "said": said,
        "steps": steps,
        "model": _first(attributes, "response.model", "request.model", "llm.model_name"),
        "usage": {name: int(count) for name, count in counts.items() if count is not None},
    }


def _plain(attributes: dict[str, Any], side: Side) -> str:
    """OpenInference's `input.value` or `output.value`, where it is text and not a framework's state."""
    value = decoded(_first(attributes, f"{side}.value"))
    if isinstance(value, dict):
        value = _first(value, *_KEYS[side])
    is_text = isinstance(value, str) and not re.match(r"""\s*([{\[]+\s*["']|<[\w.]+ object|\w+\(\w+=|None$)""", value)
    return value.strip() if is_text else ""


def _structured(result: Any) -> dict[str, Any]:
    """An object gives the reply's fields that it names. If it holds more, all of it is the answer."""
    if result is None or isinstance(result, str):
        return {"answer": result} if result else {}
    fields = result if isinstance(result, dict) else {}
    named = {name: fields[name] for name in ("answer", "sql", "refusal") if isinstance(fields.get(name), str)}
    if isinstance(rows := fields.get("rows"), list) and all(isinstance(row, dict) for row in rows):
        named["rows"] = rows
    is_all = named and all(name in named or value is None for name, value in fields.items())
    return named if is_all else named | {"answer": jsonio.dumps(result).decode()}


def _tool(raw: RawSpan) -> dict[str, Any]:
    attributes = raw["attributes"]
    events = {event["name"]: event["attributes"] for event in raw["events"]}
    given = _first(attributes, "tool.call.arguments", "tool_arguments", "input.value", "traceloop.entity.input")
    result = _first(attributes, "tool.call.result", "tool_response", "output.value", "traceloop.entity.output")
    step = {
        "id": _first(attributes, "tool.call.id", "tool.id", "tool_call.id"),
        "tool": _first(attributes, "tool.name", "traceloop.entity.name"),
        "input": _arguments(decoded(events.get("tool.message", {}).get("content") if given is None else given)),
        "output": unwrapped(events.get("choice", {}).get("message") if result is None else result),
        "error": raw["error"],
    }
    if message := _langchain_message(step["output"]):
        step |= {"id": message["tool_call_id"], "output": unwrapped(message.get("content"))}
        if message.get("status") == "error":
            step["error"] = step["error"] or message.get("content") or "failed"
    return {"steps": [step]}


def _arguments(given: Any) -> Any:
    """Without what OpenLLMetry puts around them."""
    match given:
        case {"input_str": _, "inputs": arguments} | {"args": [], "kwargs": arguments}:
            return arguments
    return given


def _langchain_message(output: Any) -> dict[str, Any]:
    """LangChain's tools return a message, which the instrumentation writes whole."""
    match output:
        case {"output": {"kwargs": dict(message)}} | {"kwargs": dict(message)} | {"data": dict(message)}:
            return message if "tool_call_id" in message else {}
        case {"type": "tool", "tool_call_id": _}:
            return dict(output)
    return {}


def _first(attributes: dict[str, Any], *names: str) -> Any:
    return next((attributes[name] for name in names if attributes.get(name) not in (None, HIDDEN)), None)
