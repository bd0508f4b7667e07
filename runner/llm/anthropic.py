"""Anthropic Messages."""

from runner.core.config import ProviderConfig
from runner.core.reply import Usage
from runner.llm.dialect import PartialObject, call, decoded, model_name, tokens
from runner.llm.outcomes import ending
from runner.llm.parts import Completion, Json, Prompt, ToolResult

PATH = "/messages"
LAST_EVENTS: tuple[str, ...] = ("message_stop",)

_DEFAULT_MAX_TOKENS = 8192  # the API requires max_tokens
_PIECES = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "compaction_delta": "content",
    "input_json_delta": "partial_json",
}


def headers(key: str | None) -> dict[str, str]:
    return {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}


def cap_field(settings: ProviderConfig) -> str:
    return "max_tokens"


def write(prompt: Prompt, stream: bool) -> Json:
    body: Json = {"messages": _messages(prompt), "max_tokens": _DEFAULT_MAX_TOKENS}
    if prompt.system:
        body["system"] = prompt.system
    if prompt.tools:
        body["tools"] = [
            {"name": t.name, "description": t.description, "input_schema": t.parameters} for t in prompt.tools
        ]
    if prompt.schema:
        body["output_config"] = {"format": {"type": "json_schema", "schema": prompt.schema.definition}}
    return body


def _messages(prompt: Prompt) -> list[Json]:
    messages: list[Json] = []
    results: list[Json] = []  # all tool results of one turn go in one message
    for turn in prompt.turns:
        if isinstance(turn, ToolResult):
            if not results:
                messages.append({"role": "user", "content": results})
            result = {"tool_use_id": turn.call.id, "content": turn.text, "is_error": turn.is_error}
            results.append({"type": "tool_result", **result})
        else:
            results = []
            messages += turn.raw if isinstance(turn, Completion) else [{"role": turn.role, "content": turn.content}]
    return messages


def read(body: Json) -> Completion:
    blocks = body["content"]
    stop, warnings = ending(body.get("stop_reason"))
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    if stop == "refused":
        text = str((body.get("stop_details") or {}).get("explanation") or text or "The model refused.")
    calls = [block for block in blocks if block["type"] == "tool_use" and stop == "done"]
    return Completion(
        text=text,
        calls=tuple(call(block["id"], block["name"], block.get("input")) for block in calls),
        stop=stop,
        warnings=warnings,
        usage=_usage(body.get("usage")),
        model=model_name(body),
        raw=({"role": "assistant", "content": blocks},) if blocks else (),  # an empty turn may not be sent back
    )


def _usage(usage: Json | None) -> Usage | None:
    if not usage or usage.get("output_tokens") is None:
        return None
    cached, written = tokens(usage, "cache_read_input_tokens"), tokens(usage, "cache_creation_input_tokens")
    given = tokens(usage, "input_tokens") + cached + written
    return Usage(given, tokens(usage, "output_tokens"), cached, written) if given else None


def new_stream() -> "_MessagesStream":
    return _MessagesStream()


class _MessagesStream:
    def __init__(self) -> None:
        self._message: Json = {}
        self._usage: Json = {}
        self._blocks: dict[int, PartialObject] = {}

    def add(self, event: Json) -> bool:
        match event.get("type"):
            case "message_start":
                self._message = event["message"]
                self._usage = self._message.get("usage") or {}
            case "content_block_start":
                self._blocks[event["index"]] = PartialObject(event["content_block"])
            case "content_block_delta":
                self._add_delta(self._blocks[event["index"]], event["delta"])
                return True
            case "message_delta":
                self._message |= event["delta"]
                counts = (event.get("usage") or {}).items()  # cumulative, but those of the input may be left blank
                self._usage |= {name: count for name, count in counts if count or name == "output_tokens"}
        return False

    def body(self) -> Json:
        blocks = [block.whole() for block in self._blocks.values()]
        for block in blocks:
            if arguments := block.pop("partial_json", None):
                block["input"] = decoded(arguments)
        blocks = [block for block in blocks if block.get("text") != ""]  # the API refuses empty text if it is sent back
        return {**self._message, "content": blocks, "usage": self._usage}

    @staticmethod
    def _add_delta(block: PartialObject, delta: Json) -> None:
        if name := _PIECES.get(delta["type"]):
            block.append(name, delta[name] or "")
        elif delta["type"] == "citations_delta":
            block.fields["citations"] = [*(block.fields.get("citations") or ()), delta["citation"]]
