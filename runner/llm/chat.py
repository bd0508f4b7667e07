"""OpenAI Chat Completions, including the quirks of compatible servers."""

from typing import Any
from urllib.parse import urlsplit

from runner.core.config import ProviderConfig
from runner.core.reply import Usage
from runner.llm.dialect import FILTERED, PartialObject, call, model_name, tokens
from runner.llm.outcomes import ending
from runner.llm.parts import Completion, Json, Prompt, ToolResult
from runner.net.headers import bearer

PATH = "/chat/completions"
LAST_EVENTS: tuple[str, ...] = ()  # it ends with [DONE]

_OPENAI_HOSTS = ("api.openai.com", ".openai.azure.com", ".cognitiveservices.azure.com")
_TEXTS = ("content", "refusal", "reasoning", "reasoning_content")


def headers(key: str | None) -> dict[str, str]:
    return bearer(key) if key else {}


def cap_field(settings: ProviderConfig) -> str:
    """OpenAI's reasoning models refuse the old name, and other servers refuse or ignore the new one."""
    is_openai = (urlsplit(settings.base_url).hostname or "").endswith(_OPENAI_HOSTS)
    return settings.max_tokens_field or ("max_completion_tokens" if is_openai else "max_tokens")


def write(prompt: Prompt, stream: bool) -> Json:
    messages: list[Json] = [{"role": "system", "content": prompt.system}] if prompt.system else []
    for turn in prompt.turns:
        if isinstance(turn, Completion):
            messages += turn.raw
        elif isinstance(turn, ToolResult):
            messages.append({"role": "tool", "tool_call_id": turn.call.id, "content": turn.text})
        else:
            messages.append({"role": turn.role, "content": turn.content})
    body: Json = {"messages": messages}
    if prompt.tools:
        functions = ({"name": t.name, "description": t.description, "parameters": t.parameters} for t in prompt.tools)
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    if prompt.schema:
        schema = {"name": prompt.schema.name, "schema": prompt.schema.definition, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if stream:
        body["stream_options"] = {"include_usage": True}
    return body


def read(body: Json) -> Completion:
    choice = body["choices"][0]
    stop, warnings = ending(finish := choice.get("finish_reason"))
    message = choice["message"] if stop == "done" else choice.get("message") or {}
    if message.get("refusal") or stop == "refused":
        stop, text = "refused", str(message.get("refusal") or FILTERED)
    elif stop == "bad-call":
        text = str(finish)
    else:
        text = _text(message.get("content"))
    calls = message.get("tool_calls") if stop == "done" else None
    return Completion(
        text=text,
        calls=tuple(call(c.get("id"), c["function"].get("name"), c["function"].get("arguments")) for c in calls or ()),
        stop=stop,
        warnings=warnings,
        usage=_usage(body.get("usage")),
        model=model_name(body),
        raw=(message,),
    )


def _text(content: Any) -> str:
    """Mistral gives a list of parts, of which some are thinking."""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def _usage(usage: Json | None) -> Usage | None:
    if not usage or not (prompt := tokens(usage, "prompt_tokens")):
        return None
    if usage.get("completion_tokens") is None and usage.get("total_tokens") is None:
        return None
    details = usage.get("prompt_tokens_details")
    output = max(tokens(usage, "completion_tokens"), tokens(usage, "total_tokens") - prompt)  # Gemini omits thinking
    return Usage(prompt, output, tokens(details, "cached_tokens"), tokens(details, "cache_write_tokens"))


def new_stream() -> "_ChatStream":
    return _ChatStream()


class _ChatStream:
    def __init__(self) -> None:
        self._body: Json = {}
        self._finish: str | None = None
        self._message = PartialObject({"role": "assistant", "content": None})
        self._details: list[PartialObject] = []  # OpenRouter's reasoning_details
        self._calls: list[tuple[Json, PartialObject]] = []  # each call, and its function
        self._by_index: dict[int | None, tuple[Json, PartialObject]] = {}

    def add(self, event: Json) -> bool:
        self._body |= {name: event[name] for name in ("model", "usage") if event.get(name)}
        choice: Json = next((each for each in event.get("choices") or () if not each.get("index")), {})
        self._finish = choice.get("finish_reason") or self._finish
        delta = {name: value for name, value in (choice.get("delta") or {}).items() if value and name != "role"}
        for name, value in delta.items():
            self._add_field(name, value)
        return bool(delta)

    def body(self) -> Json:
        message = self._message.whole()
        if self._details:
            message["reasoning_details"] = [detail.whole() for detail in self._details]
        if self._calls:
            message["tool_calls"] = [{**each, "function": function.whole()} for each, function in self._calls]
        return {**self._body, "choices": [{"message": message, "finish_reason": self._finish}]}

    def _add_field(self, name: str, value: Any) -> None:
        if name == "tool_calls":
            for piece in value:
                self._add_call(piece)
        elif name == "reasoning_details":
            for piece in value:
                self._add_detail(piece)
        elif name in _TEXTS:
            self._message.append(name, value if isinstance(value, str) else _text(value))
        else:
            self._message.fields[name] = value

    def _add_call(self, piece: Json) -> None:
        index, part = piece.pop("index", None), piece.pop("function", None) or {}
        known = self._by_index.get(index)
        if known is None or (part.get("name") and _is_another(piece, known[0], index)):
            known = self._by_index[index] = (
                {"id": "", "type": "function"},
                PartialObject({"name": "", "arguments": ""}),
            )
            self._calls.append(known)
        whole, function = known
        whole |= {name: value for name, value in piece.items() if value}
        for name, value in part.items():
            if name == "arguments" and isinstance(value, str):
                function.append(name, value)
            elif value:
                function.fields[name] = value

    def _add_detail(self, piece: Json) -> None:
        """Pieces of one block of reasoning are joined, since its signature covers the whole."""
        name = next((name for name in ("text", "summary") if piece.get("type") == f"reasoning.{name}"), None)
        last = self._details[-1] if self._details else None
        if name and last and all(last.fields.get(key) == piece.get(key) for key in ("type", "index")):
            last.append(name, piece.pop(name, None) or "")
            last.fields |= {key: value for key, value in piece.items() if value}
        else:
            self._details.append(PartialObject(piece))


def _is_another(piece: Json, known: Json, index: int | None) -> bool:
    """Whether a piece that names a function begins a new call. Gemini gives its calls no index, or all the same."""
    return piece["id"] != known["id"] if piece.get("id") else index is None
