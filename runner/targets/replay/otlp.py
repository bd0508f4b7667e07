"""OpenTelemetry GenAI spans in OTLP JSON. One trace is one recording."""

from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

from runner.targets.replay.messages import Message, fields_of, last_turn, question_of
from runner.targets.replay.recording import Recording, decoded
from runner.targets.replay.records import read_repeat

_INFERENCE = ("chat", "generate_content", "text_completion")
_AGENT = ("invoke_agent", "invoke_workflow")
_COUNTS = {
    "inputTokens": ("input_tokens", "prompt_tokens"),
    "outputTokens": ("output_tokens", "completion_tokens"),
    "cachedTokens": ("cache_read.input_tokens",),
    "cacheWriteTokens": ("cache_write.input_tokens", "cache_creation.input_tokens"),
}
_NO_CONTENT = "the trace was recorded without message content, so it cannot be scored; turn on content capture"


class Span(TypedDict):
    trace: str
    id: str
    start: int  # nanoseconds
    end: int
    error: str | None
    attributes: dict[str, Any]  # without the prefix `gen_ai.`


def spans_in(document: dict[str, Any]) -> Iterator[Span]:
    for resource in document["resourceSpans"]:
        for scope in resource.get("scopeSpans", ()):
            for span in scope.get("spans", ()):
                attributes = {name.removeprefix("gen_ai."): value for name, value in _pairs(span.get("attributes"))}
                status = span.get("status") or {}
                failed = status.get("code") in (2, "STATUS_CODE_ERROR") or "error.type" in attributes
                yield Span(
                    trace=span["traceId"].lower(),
                    id=span["spanId"].lower(),
                    start=int(span["startTimeUnixNano"]),
                    end=int(span["endTimeUnixNano"]),
                    error=str(status.get("message") or attributes.get("error.type", "failed")) if failed else None,
                    attributes=attributes,
                )


def read_trace(spans: Sequence[Span]) -> Recording | None:
    """From one trace's spans, in the order that they started. None if it is not an agent's."""
    agents, calls = _of(spans, _AGENT), _of(spans, _INFERENCE)
    tools = _of(spans, ("execute_tool",))
    if not (agents or calls or tools):
        return None
    question = next(filter(None, (question_of(_messages(span, "input")) for span in agents + calls)), "")
    # The outermost agent's own word on what it answered, or else the last model call's.
    final = next((span for span in agents[:1] if _messages(span, "output")), calls[-1] if calls else None)
    steps = _steps(tools, calls or agents, question)
    said = fields_of(_messages(final, "output")) if final else {}
    duration = max(span["end"] for span in spans) - spans[0]["start"]
    model = _first(calls[::-1] + agents, "response.model", "request.model")
    fields = said | {"steps": steps, "model": model, "usage": _usage(calls) or _usage(agents[:1])}
    return Recording(
        suite=str(_first(spans, "evalrunner.suite") or ""),
        case=str(_first(spans, "evalrunner.case") or ""),
        question=question,
        repeat=read_repeat(_first(spans, "evalrunner.repeat")),
        fields=fields | {"durationMs": duration / 1e6},
        fault=_fault(agents[:1] + calls[-1:], fields),
    )


def _fault(outer: Sequence[Span], fields: dict[str, Any]) -> str | None:
    if not fields.get("answer") and (error := next(filter(None, (span["error"] for span in outer)), None)):
        return f"the recorded attempt had no reply: {error}"
    blank = any(step["input"] is None and step.get("output") is None for step in fields["steps"] if not step["error"])
    return _NO_CONTENT if blank or not any(_messages(span, "output") for span in outer) else None


def _steps(tools: Sequence[Span], speakers: Sequence[Span], question: str) -> list[dict[str, Any]]:
    """From the tool spans, which know of errors; the conversation fills in for what they leave out."""
    conversation = _messages(speakers[-1], "input") + _messages(speakers[-1], "output") if speakers else []
    spoken = [{"error": None} | step for step in fields_of(last_turn(conversation, question))["steps"]]
    by_id = {step["id"]: step for step in spoken if step["id"]}
    steps = []
    for span in tools:
        known = by_id.get(span["attributes"].get("tool.call.id"), {})
        given = _first([span], "tool.call.arguments", "tool_arguments")
        result = _first([span], "tool.call.result", "tool_response")
        steps.append(
            {
                "tool": _first([span], "tool.name") or known.get("tool"),
                "input": known.get("input") if given is None else decoded(given),
                "output": known.get("output") if result is None else decoded(result),
                "error": span["error"],
            }
        )
    return steps or spoken


def _usage(spans: Sequence[Span]) -> dict[str, int]:
    usage = {}
    for name, spellings in _COUNTS.items():
        counts = [_first([span], *(f"usage.{spelling}" for spelling in spellings)) for span in spans]
        if any(count is not None for count in counts):
            usage[name] = sum(int(count or 0) for count in counts)
    return usage


def _messages(span: Span, side: str) -> list[Message]:
    """`prompt` and `completion` are the older names, and may hold bare text."""
    older, role = ("prompt", "user") if side == "input" else ("completion", "assistant")
    messages = decoded(_first([span], f"{side}.messages", older)) or []
    return messages if isinstance(messages, list) else [{"role": role, "content": messages}]


def _of(spans: Sequence[Span], operations: Sequence[str]) -> list[Span]:
    return [span for span in spans if _operation(span) in operations]


def _operation(span: Span) -> str | None:
    """Older spans do not state it."""
    attributes = span["attributes"]
    implied = "execute_tool" if "tool.name" in attributes else "chat" if "request.model" in attributes else None
    return attributes.get("operation.name") or implied


def _first(spans: Sequence[Span], *names: str) -> Any:
    return next((span["attributes"][name] for span in spans for name in names if name in span["attributes"]), None)


def _pairs(pairs: list[dict[str, Any]] | None) -> Iterator[tuple[str, Any]]:
    return ((pair["key"], _value(pair.get("value") or {})) for pair in pairs or ())


def _value(value: dict[str, Any]) -> Any:
    match value:
        case {"intValue": number}:
            return int(number)
        case {"arrayValue": array}:
            return [_value(item) for item in array.get("values", ())]
        case {"kvlistValue": mapping}:
            return dict(_pairs(mapping.get("values")))
    return next(iter(value.values()), None)
