"""Settings of a language model, as a target or a judge."""

from typing import Any, Literal

from pydantic import Field, PositiveInt

from runner.core.config.common import Endpoint


class ProviderConfig(Endpoint):
    """How to call a model. A judge needs no more."""

    type: Literal["model"] = "model"
    api: Literal["openai-chat", "openai-responses", "anthropic"]
    base_url: str
    model: str
    api_key: str | None = None
    stream: bool = False
    max_tokens: PositiveInt | None = None
    params: dict[str, Any] = Field(default_factory=dict)


class ModelConfig(ProviderConfig):
    """A model as a target: one plain call, or with a `warehouse` the tool-using analyst."""

    system_prompt: str | None = None
    warehouse: str | None = None
    semantic_model: str | None = None
    tool_descriptions: dict[str, str] = Field(default_factory=dict)
    max_steps: PositiveInt = 20
    max_rows: PositiveInt = 10_000
