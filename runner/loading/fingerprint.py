"""The settings that can change an answer. A run stores their digests, since it does not store its variables' values."""

import hashlib
import json
from typing import Any

from runner.core.config import CallConfig
from runner.core.run import Plan
from runner.core.secrets import MASK, Secrets
from runner.loading.masking import Masker
from runner.loading.target_types import find_type

Prompts = dict[str, dict[str, str]]


def config_fingerprint(public: dict[str, Any], prompts: Prompts) -> dict[str, Any]:
    """The settings in `Config.public` that can change an answer, keyed by dotted name."""
    called = {
        f"{section}.{name}.{key}": value
        for section in ("targets", "judges")
        for name, settings in public.get(section, {}).items()
        for key, value in _without_operational(
            settings | {"headers": _without_secrets(settings.get("headers", {}))}
        ).items()
        if value not in (None, {}, [])
    }
    urls = {f"warehouses.{name}.url": each["url"] for name, each in public.get("warehouses", {}).items()}
    return called | urls | {f"the prompts of {name}": texts for name, texts in prompts.items()}


def setting_digests(public: dict[str, Any], prompts: Prompts) -> dict[str, str]:
    return {
        name: hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=6).hexdigest()
        for name, value in config_fingerprint(public, prompts).items()
    }


def stored_digests(plan: Plan, secrets: Secrets | None = None) -> dict[str, str]:
    """A run without digests stored the values themselves. They are masked by today's rules, so that they compare."""
    if plan.setting_digests:
        return plan.setting_digests
    mask = (secrets or Secrets()).mask
    sections = {
        section: {name: mask(Masker().mask(entry)) for name, entry in entries.items()}
        for section, entries in plan.config.items()
    }
    return setting_digests(sections, {name: mask(texts) for name, texts in plan.prompts.items()})


def _without_operational(settings: dict[str, Any]) -> dict[str, Any]:
    """`OPERATIONAL` names a setting, or with a dot one part of a setting."""
    names = (find_type(settings.get("type", "model")) or CallConfig).OPERATIONAL
    return {
        key: {k: v for k, v in value.items() if f"{key}.{k}" not in names} if isinstance(value, dict) else value
        for key, value in settings.items()
        if key not in names
    }


def _without_secrets(headers: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if MASK not in value}
