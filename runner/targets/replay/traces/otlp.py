"""The spans and log records in OTLP JSON, as plain data."""

from collections.abc import Iterator
from typing import Any, TypedDict

_SIGNALS = ("resourceSpans", "resourceLogs", "resourceMetrics")


class SpanEvent(TypedDict):
    name: str
    attributes: dict[str, Any]  # with the fields of a log record's body


class RawSpan(TypedDict):
    trace: str
    id: str
    parent: str
    name: str
    start: int  # nanoseconds
    end: int
    error: str | None
    dropped: bool  # it had more attributes or events than the SDK keeps
    attributes: dict[str, Any]  # without the prefix `gen_ai.`, as are the names of events
    events: list[SpanEvent]


def is_otlp(document: dict[str, Any]) -> bool:
    return any(signal in document for signal in _SIGNALS)


def spans_in(document: dict[str, Any]) -> Iterator[RawSpan]:
    for span in _items(document, "resourceSpans", "scopeSpans", "spans"):
        attributes = _attributes(span)
        events = [_event(event.get("name", ""), _attributes(event)) for event in span.get("events") or ()]
        yield RawSpan(
            trace=span["traceId"].lower(),
            id=span["spanId"].lower(),
            parent=(span.get("parentSpanId") or "").lower(),
            name=str(span.get("name", "")),
            start=_nanoseconds(span["startTimeUnixNano"]),
            end=_nanoseconds(span["endTimeUnixNano"]),
            error=_error(span.get("status") or {}, attributes, events),
            dropped=bool(span.get("droppedAttributesCount") or span.get("droppedEventsCount")),
            attributes=attributes,
            events=events,
        )


def log_events_in(document: dict[str, Any]) -> Iterator[tuple[str, str, int, SpanEvent]]:
    """Each GenAI event that was sent as a log record, after the ids of its trace and span, and its time."""
    for record in _items(document, "resourceLogs", "scopeLogs", "logRecords"):
        attributes, body = _attributes(record), _value(record.get("body") or {})
        name = record.get("eventName") or attributes.get("event.name", "")
        if name.startswith("gen_ai.") and record.get("spanId"):
            time = _nanoseconds(record.get("timeUnixNano") or record.get("observedTimeUnixNano") or 0)
            event = _event(name, attributes | body if isinstance(body, dict) else attributes)
            yield record["traceId"].lower(), record["spanId"].lower(), time, event


def _items(document: dict[str, Any], resources: str, scopes: str, items: str) -> Iterator[dict[str, Any]]:
    for resource in document.get(resources) or ():
        for scope in resource.get(scopes) or ():
            yield from scope.get(items) or ()


def _event(name: str, attributes: dict[str, Any]) -> SpanEvent:
    return SpanEvent(name=name.removeprefix("gen_ai."), attributes=attributes)


def _nanoseconds(value: Any) -> int:
    if not 0 <= int(value) < 2**63:
        raise ValueError(f"{value} is not a time in nanoseconds")
    return int(value)


def _error(status: dict[str, Any], attributes: dict[str, Any], events: list[SpanEvent]) -> str | None:
    failed = status.get("code") in (2, "STATUS_CODE_ERROR") or attributes.get("tool.status") == "error"
    if failed or "error.type" in attributes:
        raised = next(
            (each["attributes"].get("exception.message") for each in events if each["name"] == "exception"), ""
        )
        return str(status.get("message") or raised or attributes.get("error.type") or "failed")
    return None


def _attributes(holder: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix("gen_ai."): value for name, value in _pairs(holder.get("attributes"))}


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
