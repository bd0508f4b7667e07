"""A language model as a target: one plain call, or with a warehouse the tool-using analyst."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from runner.core.config import ProviderConfig, TargetConfig
from runner.core.reply import Target
from runner.core.spec import Spec
from runner.core.template import placeholders
from runner.core.text import suggest
from runner.loading.variables import has_variable
from runner.targets import TargetContext
from runner.targets.templates import check_placeholder

TOOLS = ("search_fields", "describe_table", "run_sql", "make_chart", "answer", "refuse")


class TextFile(Spec):
    file: str


class ModelConfig(ProviderConfig, TargetConfig):
    """A model as a target: one plain call, or with a `warehouse` the tool-using analyst."""

    TEMPLATES = ("headers",)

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

    @model_validator(mode="after")
    def _check_placeholders(self) -> Self:
        for name in placeholders(self.headers):
            check_placeholder(name, {"params": self.params})
        return self

    @field_validator("tool_descriptions")
    @classmethod
    def _name_tools(cls, descriptions: dict[str, Any]) -> dict[str, Any]:
        for name in descriptions:
            if name not in TOOLS:
                hint = suggest(name, TOOLS) or f"; it has {', '.join(TOOLS)}"
                raise ValueError(f'the analyst has no tool "{name}"{hint}')
        return descriptions

    def prompts(self, folder: Path) -> dict[str, str]:
        from runner.targets.model.prompt_texts import prompts

        return prompts(self, folder)

    def preflight(self, folder: Path) -> dict[str, Callable[[], object]]:
        is_unset = has_variable(str((self.system_prompt, self.tool_descriptions, self.semantic_model)))
        return {} if is_unset else {"systemPrompt": partial(self.prompts, folder)}

    def open(self, context: TargetContext) -> AbstractAsyncContextManager[Target]:
        from runner.targets.model.target import open_target

        return open_target(self, context)
