"""Divides the limits of a run that spans processes."""

from dataclasses import replace
from typing import TypeVar

from runner.core.config import CallConfig, Config, Limits

C = TypeVar("C", bound=CallConfig)


def share_of(config: Config, parts: int) -> Config:
    """The config for one of several processes that must stay within the declared limits together."""

    def divided(settings: C) -> C:
        limits = settings.limits
        return settings if isinstance(limits, str) else settings.model_copy(update={"limits": divide(limits, parts)})

    return replace(
        config,
        targets={name: divided(each) for name, each in config.targets.items()},
        judges={name: divided(each) for name, each in config.judges.items()},
        limits={name: divide(each, parts) for name, each in config.limits.items()},
    )


def divide(limits: Limits, parts: int) -> Limits:
    declared = limits.model_dump(by_alias=False, exclude_unset=True, exclude_none=True)
    shares = {
        name: max(1, value // parts) if name == "concurrency" else value / parts for name, value in declared.items()
    }
    return limits.model_copy(update=shares)
