"""One interface to three model APIs, used by both targets and judges."""

from runner.llm.errors import ContextOverflow
from runner.llm.model import Model, estimate_tokens, open_model
from runner.llm.parts import Call, Completion, Message, OutputSchema, Prompt, Tool, ToolResult

__all__ = [
    "Call",
    "Completion",
    "ContextOverflow",
    "Message",
    "Model",
    "OutputSchema",
    "Prompt",
    "Tool",
    "ToolResult",
    "estimate_tokens",
    "open_model",
]
