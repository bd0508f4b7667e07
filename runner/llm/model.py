"""One call to a model, in whichever dialect its provider speaks."""

from collections.abc import AsyncIterator, Mapping, Sized
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from runner.core import jsonio
from runner.core.config import ProviderConfig
from runner.core.errors import Fault
from runner.core.reply import CallStats, Usage
from runner.core.secrets import Secrets
from runner.core.thinking import without_thinking
from runner.llm import anthropic, chat, responses
from runner.llm.dialect import Dialect
from runner.llm.errors import ProviderError
from runner.llm.parts import Completion, Json, Prompt
from runner.net.client import Client, Request, connect
from runner.net.events import Event
from runner.net.limiter import Limiter
from runner.net.response import Response

_DIALECTS: dict[str, Dialect] = {"openai-chat": chat, "openai-responses": responses, "anthropic": anthropic}
_MAX_PAUSES = 10


@asynccontextmanager
async def open_model(
    settings: ProviderConfig, limiter: Limiter, *, folder: Path = Path(), secrets: Secrets | None = None
) -> AsyncIterator["Model"]:
    headers = _DIALECTS[settings.api].headers(settings.api_key)
    async with connect(settings, settings.base_url, limiter, folder=folder, headers=headers, secrets=secrets) as client:
        yield Model(settings, client)


def estimate_tokens(text: Sized) -> int:
    return len(text) // 4


class Model:
    def __init__(self, settings: ProviderConfig, client: Client) -> None:
        self._settings = settings
        self._client = client
        self._dialect = _DIALECTS[settings.api]
        self._cap = settings.output_cap
        self._cap_field = settings.cap_param or self._dialect.cap_field(settings)
        self._params = {name: value for name, value in settings.params.items() if name != settings.cap_param}

    def with_headers(self, headers: Mapping[str, str]) -> "Model":
        return Model(self._settings, self._client.with_headers(headers))

    async def complete(self, prompt: Prompt, call_stats: CallStats) -> Completion:
        """Get the model's next turn within its limits and retries, or raise `Fault`. Usage is added to `call_stats`."""
        completion = await self._call(prompt, call_stats)
        for _ in range(_MAX_PAUSES):
            if completion.stop != "paused":
                return completion
            rest = await self._call(replace(prompt, turns=[*prompt.turns, completion]), call_stats)
            completion = _joined(completion, rest)
        raise Fault(f"the provider paused one turn {_MAX_PAUSES} times")

    async def _call(self, prompt: Prompt, call_stats: CallStats) -> Completion:
        cap = prompt.max_tokens or self._cap
        body = self._body(prompt, cap)
        estimate = estimate_tokens(jsonio.dumps(body))
        if cap and self._dialect is not anthropic:  # OpenAI counts the cap against its limit up front
            estimate = max(estimate, cap)
        request = Request("POST", self._dialect.PATH, body, estimate)
        completion = await self._client.call(request, partial(self._read, cap), call_stats)
        call_stats.usage = _sum(call_stats.usage, completion.usage)
        return completion

    def _body(self, prompt: Prompt, cap: int | None) -> Json:
        body = self._dialect.write(prompt, self._settings.stream)
        body["model"] = self._settings.model
        if self._settings.stream:
            body["stream"] = True
        if cap:
            body[self._cap_field] = cap
        return _with_params(body, self._params) if self._params else body

    async def _read(self, cap: int | None, response: Response) -> Completion:
        try:
            found = await self._receive(response)
            if isinstance(found, Completion):
                found = replace(found, text=without_thinking(found.text))
        except (LookupError, TypeError, AttributeError, ValueError):
            raise Fault(f"the reply is not in the {self._settings.api} format: {response.excerpt}") from None
        if isinstance(found, ProviderError):
            return found.outcome(response.headers)
        if usage := found.usage:
            uncounted = usage.cached_tokens if self._dialect is anthropic else 0
            response.tokens = usage.input_tokens + usage.output_tokens - uncounted
            if usage.output_tokens == cap and found.stop == "done" and self._dialect is responses:
                return replace(found, stop="cut-off", calls=())  # llama.cpp calls such a reply complete
        return found

    async def _receive(self, response: Response) -> Completion | ProviderError:
        if not response.ok:
            return await ProviderError.of(response)
        if response.is_event_stream:
            return await self._follow(response)
        body = await response.json()
        return ProviderError.within(body) or self._dialect.read(body)

    async def _follow(self, response: Response) -> Completion | ProviderError:
        stream, first_token_ms = self._dialect.new_stream(), None
        async for event in response.events():
            if event.data == "[DONE]" and not self._dialect.LAST_EVENTS:
                break
            data = _event_data(event)
            if error := ProviderError.within(data):
                return error
            if stream.add(data):
                response.count_piece(at_ms := response.elapsed_ms)
                first_token_ms = first_token_ms or at_ms
            if data.get("type") in self._dialect.LAST_EVENTS:
                break
        else:
            raise Fault("the stream ended before the reply was complete", "connection")
        return replace(self._dialect.read(stream.body()), first_token_ms=first_token_ms)


def _event_data(event: Event) -> Json:
    """A named event need not hold JSON: it may be a keep-alive, or an error in plain words."""
    if event.data == "[DONE]":
        return {}
    try:
        data = jsonio.loads(event.data)
    except ValueError:
        if event.name == "message":
            raise
        data = {"message": event.data}
    return {"type": event.name, **data}


def _with_params(body: Json, params: Json) -> Json:
    """Mappings merge and lists add up, so that `output_config.effort` leaves a schema in place. Null removes."""
    merged = dict(body)
    for name, value in params.items():
        ours: Any = merged.pop(name, None)
        if isinstance(ours, dict) and isinstance(value, dict):
            merged[name] = _with_params(ours, value)
        elif isinstance(ours, list) and isinstance(value, list):
            merged[name] = ours + value
        elif value is not None:
            merged[name] = value
    return merged


def _joined(first: Completion, rest: Completion) -> Completion:
    return replace(
        rest,
        text=first.text + rest.text,
        usage=_sum(first.usage, rest.usage),
        first_token_ms=first.first_token_ms,
        raw=(*first.raw, *rest.raw),
    )


def _sum(first: Usage | None, second: Usage | None) -> Usage | None:
    return first + second if first and second else first or second
