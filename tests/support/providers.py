"""A stand-in for the three model APIs, written from their wire formats.

    with Server(provider(reply(calls=[("run_sql", {"sql": "SELECT 1"})]), reply("It is 1."))) as server:
        ...  # baseUrl is server.url + "/v1", for any api in APIS, streamed or not

`provider` gives its replies in turn, and the last from then on. Each is a `reply(...)`, `overflow()`, a `Response`,
or a function from the request to one of those. `seen(request)` reads a request in any dialect.
"""

import json
from dataclasses import dataclass
from types import SimpleNamespace

from tests.support.server import Response, events

APIS = ("openai-chat", "openai-responses", "anthropic")
MODEL = "stand-in-1"


@dataclass
class Said:
    text: str
    calls: list  # (id, name, arguments as text)
    stop: str
    usage: tuple
    reason: str | None


def reply(text="", *, calls=(), stop="done", usage=(10, 5), reason=None):
    """`text` may be any value, to be sent as JSON. `stop` is done, cut-off or refused. `reason` is sent as is."""
    numbered = [(f"call_{n}", name, _as_text(arguments)) for n, (name, arguments) in enumerate(calls)]
    return Said(_as_text(text), numbered, stop, usage, reason)


def overflow():
    def respond(request):
        if request.path.endswith("/messages"):
            error = {"type": "invalid_request_error", "message": "prompt is too long: 9000 tokens > 8000 maximum"}
            return Response({"type": "error", "error": error}, 400)
        error = {"message": "Too long.", "type": "invalid_request_error", "code": "context_length_exceeded"}
        return Response({"error": error}, 400)

    return respond


def provider(*replies):
    def handle(request):
        said = replies[min(request.number, len(replies)) - 1]
        while callable(said):
            said = said(request)
        if not isinstance(said, Said):
            return said
        whole, streamed = _WRITERS[request.path.rpartition("/")[2]]
        return events(*streamed(whole(said))) if request.json.get("stream") else whole(said)

    return handle


def seen(request):
    body = request.json
    messages = [pair for item in body.get("messages") or body["input"] for pair in _pairs(item)]
    system = body.get("system") or body.get("instructions") or dict(messages).get("system")
    messages = [pair for pair in messages if pair[0] != "system"]
    tools = [tool.get("function", tool) for tool in body.get("tools", ())]
    holder = body.get("text") or body.get("output_config") or {}
    schema = body.get("response_format", {}).get("json_schema") or holder.get("format", {})
    return SimpleNamespace(
        model=body["model"],
        system=system,
        messages=messages,
        text="\n".join([system or "", *(text for _, text in messages)]),
        tools={tool["name"]: tool["description"] for tool in tools},
        schema=schema.get("schema"),
        max_tokens=body.get("max_tokens") or body.get("max_completion_tokens") or body.get("max_output_tokens"),
    )


def _pairs(item):
    if item.get("type") == "function_call_output":
        return [("tool", item["output"])]
    content = item.get("content") or []
    if isinstance(content, str):
        return [(item["role"], content)]
    results = [("tool", part["content"]) for part in content if part["type"] == "tool_result"]
    return results + [(item["role"], part["text"]) for part in content if "text" in part]


def _as_text(value):
    return value if isinstance(value, str) else json.dumps(value)


def _halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def _chat(said):
    message = {"role": "assistant", "content": None, "refusal" if said.stop == "refused" else "content": said.text}
    if said.calls:
        message["tool_calls"] = [
            {"id": key, "type": "function", "function": {"name": name, "arguments": arguments}}
            for key, name, arguments in said.calls
        ]
    finish = "length" if said.stop == "cut-off" else "tool_calls" if said.calls else "stop"
    usage = {"prompt_tokens": said.usage[0], "completion_tokens": said.usage[1], "total_tokens": sum(said.usage)}
    choice = {"index": 0, "message": message, "finish_reason": said.reason or finish}
    about = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": MODEL}
    return about | {"choices": [choice], "usage": usage}


def _chat_events(body):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {"object": "chat.completion.chunk", "model": MODEL, "choices": [choice]}

    message = body["choices"][0]["message"]
    yield chunk({"role": "assistant"})
    for name in ("content", "refusal"):
        yield from (chunk({name: piece}) for piece in _halves(message.get(name) or ""))
    for index, call in enumerate(message.get("tool_calls", ())):
        yield chunk({"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]})
        for piece in _halves(call["function"]["arguments"]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, body["choices"][0]["finish_reason"])
    yield {**chunk({}), "choices": [], "usage": body["usage"]}
    yield "[DONE]"


def _responses(said):
    kind, field = ("refusal", "refusal") if said.stop == "refused" else ("output_text", "text")
    message = {"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": kind, field: said.text}]}
    calls = [
        {"type": "function_call", "id": f"fc_{key}", "call_id": key, "name": name, "arguments": arguments}
        for key, name, arguments in said.calls
    ]
    is_cut = said.stop == "cut-off" or said.reason
    return {
        "object": "response",
        "model": MODEL,
        "status": "incomplete" if is_cut else "completed",
        "incomplete_details": {"reason": said.reason or "max_output_tokens"} if is_cut else None,
        "error": None,
        "output": [message, *calls] if said.text else calls,
        "usage": {"input_tokens": said.usage[0], "output_tokens": said.usage[1]},
    }


def _event(kind, **fields):
    return kind, {"type": kind, **fields}


def _responses_events(body):
    yield _event("response.created", response={**body, "status": "in_progress", "output": [], "usage": None})
    for index, item in enumerate(body["output"]):
        part = item.get("content", [{"type": "function_call_arguments", "text": item.get("arguments")}])[0]
        for piece in _halves(part.get("text") or part.get("refusal") or ""):
            yield _event(f"response.{part['type']}.delta", item_id=item["id"], output_index=index, delta=piece)
        yield _event("response.output_item.done", output_index=index, item=item)
    yield _event(f"response.{body['status']}", response=body)


def _anthropic(said):
    blocks = [{"type": "text", "text": said.text}] if said.text else []
    blocks += [{"type": "tool_use", "id": key, "name": name, "input": _object(text)} for key, name, text in said.calls]
    stop = {"cut-off": "max_tokens", "refused": "refusal"}.get(said.stop, "tool_use" if said.calls else "end_turn")
    usage = {"input_tokens": said.usage[0], "output_tokens": said.usage[1]}
    body = {"type": "message", "role": "assistant", "model": MODEL, "content": blocks}
    return {**body, "stop_reason": said.reason or stop, "usage": usage}


def _object(arguments):
    """This API always gives an object, whatever the model wrote."""
    try:
        return json.loads(arguments)
    except ValueError:
        return {}


def _anthropic_events(body):
    start = {**body, "content": [], "stop_reason": None, "usage": {**body["usage"], "output_tokens": 1}}
    yield _event("message_start", message=start)
    for index, block in enumerate(body["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in _halves(block["text"])]
        else:
            pieces = _halves(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield _event("content_block_start", index=index, content_block=block | empty)
        yield from (_event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield _event("content_block_stop", index=index)
    usage = {"output_tokens": body["usage"]["output_tokens"]}
    yield _event("message_delta", delta={"stop_reason": body["stop_reason"]}, usage=usage)
    yield _event("message_stop")


_WRITERS = {
    "completions": (_chat, _chat_events),
    "responses": (_responses, _responses_events),
    "messages": (_anthropic, _anthropic_events),
}
