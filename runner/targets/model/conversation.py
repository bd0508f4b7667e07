"""How a case opens a conversation with a model, and how the model's last turn becomes a reply."""

from runner.core.errors import Fault
from runner.core.reply import Ask, Reply, Step
from runner.core.suite import Turn
from runner.core.template import fill, fill_known, placeholders
from runner.core.text import clip
from runner.llm import Completion, Message, Model
from runner.targets.model import ModelConfig
from runner.targets.templates import placeholder_values


def model_for(ask: Ask, model: Model, settings: ModelConfig) -> Model:
    """The model with this question's values in its headers."""
    if not any(placeholders(settings.headers)):
        return model
    return model.with_headers(fill(settings.headers, placeholder_values(ask, settings.params), "header"))


def first_turns(ask: Ask) -> list[Message]:
    on_screen = f"This data is on screen:\n\n{ask.cellset_digest}\n\n" if ask.cellset_digest else ""
    return [*ask.history, Turn(role="user", content=on_screen + ask.question)]


def system_text(system: str | None, ask: Ask) -> str | None:
    if system and ask.warehouse:
        system = fill_known(system, ask.warehouse)
    if (now := ask.as_of) is None:
        return system
    return f"{system or ''}\n\nThe current date and time is {now:%A} {now.isoformat(' ', 'seconds')}.".lstrip()


def to_reply(last: Completion, steps: tuple[Step, ...], settings: ModelConfig) -> Reply:
    is_refusal = last.stop == "refused"
    failure = None if last.stop == "done" else _failure(last, settings.output_cap)
    if not (failure or steps or last.text.strip()):
        raise Fault("the model's reply is empty")
    return Reply(
        answer=None if is_refusal or last.stop == "bad-call" else last.text or None,
        refusal=last.text if is_refusal else None,
        failure=failure,
        steps=steps,
        warnings=last.warnings,
        model=last.model or settings.model,
        usage=last.usage,
        first_token_ms=last.first_token_ms,
    )


def _failure(last: Completion, cap: int | None) -> str | None:
    """Hitting a limit that the config sets is a FAIL. Hitting a default limit is a fault, since nobody chose it."""
    if last.stop == "bad-call":
        return f"the provider rejected the model's tool call: {clip(last.text)}"
    if last.stop == "looped":
        return "the server stopped the model, which kept repeating itself"
    if last.stop != "cut-off":
        return None
    if cap is None:
        raise Fault(f"the reply was cut off at a default limit; set maxTokens to choose one. {_quoted(last)}")
    if last.usage and last.usage.output_tokens < cap / 2:  # well short, since providers round the count
        cause = "the model's context window or its own limit"
        raise Fault(f"the reply was cut off short of maxTokens ({cap:,}), so by {cause}. {_quoted(last)}")
    return f"the reply was cut off at maxTokens ({cap:,})"


def _quoted(last: Completion) -> str:
    return f"It starts: {clip(last.text)}" if last.text else "It has no text."
