"""OpenAI Responses, used without state on the server."""

from runner.core.config import ProviderConfig
from runner.core.errors import Fault
from runner.core.reply import Usage
from runner.core.text import clip
from runner.llm.chat import headers
from runner.llm.dialect import FILTERED, call, model_name, tokens
from runner.llm.outcomes import ending
from runner.llm.parts import Completion, Json, Prompt, Stop, ToolResult

__all__ = ["LAST_EVENTS", "PATH", "cap_field", "headers", "new_stream", "read", "write"]

PATH = "/responses"
LAST_EVENTS: tuple[str, ...] = ("response.completed", "response.incomplete", "response.failed")


def cap_field(settings: ProviderConfig) -> str:
    return "max_output_tokens"


def write(prompt: Prompt, stream: bool) -> Json:
    items: list[Json] = []
    for turn in prompt.turns:
        if isinstance(turn, Completion):
            items += turn.raw
        elif isinstance(turn, ToolResult):
            items.append({"type": "function_call_output", "call_id": turn.call.id, "output": turn.text})
        else:
            items.append({"type": "message", "role": turn.role, "content": turn.content})
    body: Json = {"input": items, "store": False}
    if prompt.system:
        body["instructions"] = prompt.system
    if prompt.tools:
        # Unlike on Chat, a tool is strict unless it says otherwise, which would make every argument required.
        shared = {"type": "function", "strict": False}
        body["tools"] = [
            {**shared, "name": t.name, "description": t.description, "parameters": t.parameters} for t in prompt.tools
        ]
    if prompt.schema:
        schema = {"name": prompt.schema.name, "schema": prompt.schema.definition, "strict": True}
        body["text"] = {"format": {"type": "json_schema", **schema}}
    return body


def read(body: Json) -> Completion:
    stop, output = _stop(body), body["output"]
    messages = [item for item in output if item["type"] == "message" and item.get("phase") != "commentary"]
    parts = [part for message in messages for part in message["content"]]
    refusal = "".join(part["refusal"] for part in parts if part["type"] == "refusal")
    if refusal or stop == "refused":
        stop, text = "refused", refusal or FILTERED
    else:
        text = "".join(part["text"] for part in parts if part["type"] == "output_text")
    calls = [item for item in output if item["type"] == "function_call" and stop == "done"]
    return Completion(
        text=text,
        calls=tuple(call(item["call_id"], item["name"], item.get("arguments")) for item in calls),
        stop=stop,
        usage=_usage(body.get("usage")),
        model=model_name(body),
        raw=_without_orphans(output),
    )


def _stop(body: Json) -> Stop:
    status = body.get("status") or "completed"
    if status == "completed":
        return "done"
    if status == "incomplete":
        return ending((body.get("incomplete_details") or {}).get("reason"), incomplete=True).stop
    raise Fault(f'the response ended with status "{clip(str(status))}"', "server")


def _without_orphans(output: list[Json]) -> list[Json]:
    """Reasoning that nothing follows, as in a cut-off turn, is refused if it is sent back."""
    end = len(output)
    while end and output[end - 1]["type"] == "reasoning":
        end -= 1
    return output[:end]


def _usage(usage: Json | None) -> Usage | None:
    if not usage or usage.get("output_tokens") is None or not (given := tokens(usage, "input_tokens")):
        return None
    details = usage.get("input_tokens_details")
    output = tokens(usage, "output_tokens")
    return Usage(given, output, tokens(details, "cached_tokens"), tokens(details, "cache_write_tokens"))


def new_stream() -> "_ResponsesStream":
    return _ResponsesStream()


class _ResponsesStream:
    def __init__(self) -> None:
        self._items: list[Json] = []
        self._response: Json = {}

    def add(self, event: Json) -> bool:
        kind: str = event.get("type", "")
        if kind == "response.output_item.done":
            self._items.append(event["item"])
        elif kind in LAST_EVENTS:
            self._response = {"status": kind.removeprefix("response."), **event["response"]}
        return kind.endswith(".delta")

    def body(self) -> Json:
        """The items as each was finished, since only there is encrypted reasoning sure to be whole."""
        return {**self._response, "output": max(self._items, self._response.get("output") or [], key=len)}
