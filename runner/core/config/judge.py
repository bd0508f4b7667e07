"""Settings of a judge."""

from pydantic import Field

from runner.core.config.model import ProviderConfig


class JudgeConfig(ProviderConfig):
    max_prompt_chars: int = Field(default=100_000, ge=4000)  # a longer trace has its big results shortened
