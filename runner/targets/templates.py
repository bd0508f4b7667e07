"""The placeholders that a target's settings may hold, and their values for one question."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationInfo, field_validator

from runner.core.config import EndpointConfig, TargetConfig
from runner.core.reply import Ask
from runner.core.template import look_up, placeholders
from runner.core.text import suggest
from runner.targets.protocol import to_request

PLACEHOLDERS = (
    *("question", "history", "messages", "suite", "case", "repeat", "asOf", "cellsetDigest", "params", "vars"),
    *("run", "session", "schema", "dialect"),
    *("cube", "cube.connectionName", "cube.catalog", "cube.schema", "cube.cubeName"),
)


class TemplatedConfig(TargetConfig):
    """A target whose `TEMPLATES` are checked when the config is read. Put it last among the bases."""

    params: dict[str, Any] | None = None

    @field_validator("*")
    @classmethod
    def _check_placeholders(cls, value: Any, info: ValidationInfo) -> Any:
        for name in placeholders(value) if info.field_name in cls.TEMPLATES else ():
            check_placeholder(name, info.data)
        return value


class FixedHeadersConfig(EndpointConfig):
    """A service whose login belongs to no case, so that no placeholder could be filled for it."""

    @field_validator("headers")
    @classmethod
    def _refuse_placeholders(cls, headers: dict[str, str]) -> dict[str, str]:
        for name in placeholders(headers):
            raise ValueError(f"{{{{{name}}}}} cannot be filled, since this target's login belongs to no case")
        return headers


def check_placeholder(name: str, settings: Mapping[str, Any]) -> None:
    if name.startswith("params."):
        if look_up(name, settings) is None:
            raise ValueError(f"{{{{{name}}}}} is not set under params")
    elif name not in PLACEHOLDERS and not name.startswith("vars."):  # those are checked against the cases
        raise ValueError(f"{{{{{name}}}}} is not a placeholder{suggest(name, PLACEHOLDERS)}")


def placeholder_values(ask: Ask, params: Mapping[str, Any] | None) -> dict[str, Any]:
    """The values to pass to `runner.core.template.fill`."""
    request = to_request(ask, params)
    messages = [*request["history"], {"role": "user", "content": ask.question}]
    return {
        **request,
        **ask.warehouse,
        "messages": messages,
        "repeat": ask.repeat,
        "run": ask.run,
        "session": ask.session,
    }
