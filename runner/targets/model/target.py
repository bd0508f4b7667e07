"""Asks a target of type `model`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio import to_thread

from runner.core.reply import Ask, Reply, Step, Target
from runner.llm import Model, Prompt, open_model
from runner.targets import TargetContext
from runner.targets.model import ModelConfig
from runner.targets.model.conversation import first_turns, model_for, system_text, to_reply
from runner.targets.model.prompt_texts import read_texts


@asynccontextmanager
async def open_target(settings: ModelConfig, context: TargetContext) -> AsyncIterator[Target]:
    texts = await to_thread.run_sync(read_texts, settings, context.folder)
    async with open_model(settings, context.limiter, folder=context.folder, secrets=context.secrets) as model:
        if settings.warehouse is None:
            yield PlainTarget(settings, model, texts.system)
        else:
            from runner.targets.model.analyst import open_analyst

            yield await open_analyst(settings, model, context.warehouses[settings.warehouse], texts)


class PlainTarget:
    def __init__(self, settings: ModelConfig, model: Model, system: str | None) -> None:
        self._settings = settings
        self._model = model
        self._system = system

    async def ask(self, ask: Ask) -> Reply:
        prompt = Prompt(first_turns(ask), system_text(self._system, ask))
        completion = await model_for(ask, self._model, self._settings).complete(prompt, ask.call_stats)
        steps = tuple(Step(call.name, call.arguments) for call in completion.calls)  # tools from `params`; none is run
        return to_reply(completion, steps, self._settings)
