"""Prompts and completions, independent of any provider's format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from runner.core.reply import Usage
from runner.core.suite import Turn

Json = dict[str, Any]

# "bad-call": the provider rejected the model's tool call. "looped": it stopped a model that kept repeating itself.
# "paused" never reaches a caller: `Model` carries on.
Stop = Literal["done", "cut-off", "refused", "bad-call", "looped", "paused"]


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: Json


@dataclass(frozen=True, slots=True)
class OutputSchema:
    """A JSON Schema for the reply. Strict mode wants every property required, and no others allowed."""

    name: str
    definition: Json


@dataclass(frozen=True, slots=True)
class Call:
    id: str  # the provider's, which may be empty or repeated
    name: str
    arguments: Any  # a mapping, unless the model wrote something else


@dataclass(frozen=True, slots=True)
class ToolResult:
    call: Call
    text: str
    is_error: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Completion:
    text: str = ""  # or the words of the refusal, or the provider's account of a bad call
    calls: tuple[Call, ...] = ()  # empty unless the turn is done: a cut-off call must never run
    stop: Stop = "done"
    warnings: tuple[str, ...] = ()
    usage: Usage | None = None
    model: str | None = None
    first_token_ms: float | None = None
    raw: Sequence[Json] = ()  # the turn as it came, with the signatures that the provider wants back


Message = Turn | Completion | ToolResult


@dataclass(frozen=True, slots=True)
class Prompt:
    turns: Sequence[Message]
    system: str | None = None
    tools: Sequence[Tool] = ()
    schema: OutputSchema | None = None
    max_tokens: int | None = None
