"""Settings of a language model, as a target or a judge."""

from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from runner.core.config.common import BaseTargetConfig, EndpointConfig
from runner.core.spec import Spec
from runner.core.text import suggest

TOOLS = ("search_fields", "describe_table", "run_sql", "make_chart", "answer", "refuse")

_PATHS = ("/chat/completions", "/responses", "/messages")
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_SET_ELSEWHERE = {
    "model": "set `model` beside `params`",
    "stream": "set `stream` beside `params`",
    "messages": "they come from the case",
    "input": "it comes from the case",
}


class ProviderConfig(EndpointConfig):
    """How to call a model. A judge needs no more."""

    type: Literal["model"] = "model"
    api: Literal["openai-chat", "openai-responses", "anthropic"]
    base_url: str
    model: str
    api_key: str | None = None
    stream: bool = False
    max_tokens: PositiveInt | None = None
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None  # on Chat; by default, by the host
    params: dict[str, Any] = Field(default_factory=dict)

    @property
    def cap_param(self) -> str | None:
        """The name under which `params` holds an output cap, if it does."""
        return next((name for name in _CAPS if self.params.get(name)), None)

    @property
    def output_cap(self) -> int | None:
        """The most tokens that the config allows one reply, wherever it says so."""
        return self.max_tokens or (self.params[self.cap_param] if self.cap_param else None)

    @field_validator("base_url")
    @classmethod
    def _is_a_base(cls, url: str) -> str:
        for path in _PATHS:
            if url.partition("?")[0].rstrip("/").endswith(path):
                raise ValueError(f"leave {path} off the end; `api` decides that part of the URL")
        return url

    @field_validator("params")
    @classmethod
    def _are_free(cls, params: dict[str, Any]) -> dict[str, Any]:
        for name, value in params.items():
            if name in _SET_ELSEWHERE:
                raise ValueError(f"{name} cannot be set here; {_SET_ELSEWHERE[name]}")
            if name in _CAPS and value is not None and not (type(value) is int and value > 0):
                raise ValueError(f"{name} must be a whole number above 0")
        return params


class TextFile(Spec):
    file: str


class ModelConfig(ProviderConfig, BaseTargetConfig):
    """A model as a target: one plain call, or with a `warehouse` the tool-using analyst."""

    system_prompt: str | TextFile | None = None
    warehouse: str | None = None
    semantic_model: str | None = None
    tool_descriptions: dict[str, str | TextFile] = Field(default_factory=dict)
    max_steps: PositiveInt = 20
    max_rows: PositiveInt = 10_000  # kept of one query
    preview_rows: PositiveInt = 50  # of those, shown to the model

    @model_validator(mode="after")
    def _analyst_has_a_warehouse(self) -> Self:
        if self.warehouse is None and (self.semantic_model or self.tool_descriptions):
            raise ValueError("semanticModel and toolDescriptions are for the analyst, which needs a warehouse too")
        return self

    @field_validator("tool_descriptions")
    @classmethod
    def _name_tools(cls, descriptions: dict[str, Any]) -> dict[str, Any]:
        for name in descriptions:
            if name not in TOOLS:
                hint = suggest(name, TOOLS) or f"; it has {', '.join(TOOLS)}"
                raise ValueError(f'the analyst has no tool "{name}"{hint}')
        return descriptions
