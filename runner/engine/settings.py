"""Settings of a run that spans processes: which must stay the same, and how limits are divided."""

from dataclasses import replace
from typing import Any, TypeVar

from runner.core.config import CallConfig, Config, Limits
from runner.core.secrets import MASK
from runner.loading.target_types import find_type

C = TypeVar("C", bound=CallConfig)


def config_fingerprint(public: dict[str, Any], prompts: dict[str, dict[str, str]]) -> dict[str, Any]:
    """The settings of a stored config that can change an answer, keyed by dotted name."""
    called = {
        f"{section}.{name}.{key}": value
        for section in ("targets", "judges")
        for name, settings in public.get(section, {}).items()
        for key, value in (settings | {"headers": _without_secrets(settings.get("headers", {}))}).items()
        if key not in _operational(settings) and value not in (None, {}, [])
    }
    urls = {f"warehouses.{name}.url": each["url"] for name, each in public.get("warehouses", {}).items()}
    return called | urls | {f"the prompts of {name}": texts for name, texts in prompts.items()}


def _operational(settings: dict[str, Any]) -> frozenset[str]:
    return (find_type(settings.get("type", "model")) or CallConfig).OPERATIONAL


def _without_secrets(headers: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if MASK not in value}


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
