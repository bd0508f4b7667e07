"""Calling a model as a target or a judge does."""

from runner.core.config import ProviderConfig
from runner.core.reply import CallStats
from runner.core.suite import Turn
from runner.llm import Prompt, open_model
from runner.net.limiter import Limiter

HELLO = Prompt([Turn(role="user", content="Hello")])


def opened_model(url, *, adaptive=True, **settings):
    config = ProviderConfig(**{"api": "openai-chat", "base_url": url, "model": "m", **settings})
    return open_model(config, Limiter(config.limits, adaptive=adaptive))


async def complete(server, prompt=HELLO, **settings):
    async with opened_model(server.url + "/v1", **settings) as model:
        return await model.complete(prompt, CallStats())
