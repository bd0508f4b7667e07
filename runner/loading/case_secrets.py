"""`${NAME}` in a case's `vars`, where the name is that of a secret. Only the request holds its value, not the case."""

import os
import re
from typing import Any

from runner.core.errors import Fault
from runner.core.secrets import SHORTEST, Secrets, find_texts, map_text
from runner.loading.masking import uses_secret_variable

_VARIABLE = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w*)\}")


def secret_values(case_vars: dict[str, Any]) -> dict[str, str]:
    """By the variable's name. One that is unset is empty."""
    found = (each for text in find_texts(case_vars) for each in _VARIABLE.finditer(text))
    return {each[1]: os.environ.get(each[1], "").rstrip("\r\n") for each in found if uses_secret_variable(each[0])}


def with_secrets(case_vars: dict[str, Any], secrets: Secrets) -> dict[str, Any]:
    """The vars as they are sent. `secrets` masks their values from now on. Raise `Fault` if a variable is unset."""
    if "${" not in str(case_vars):
        return case_vars
    values = secret_values(case_vars)
    if unset := [name for name, value in values.items() if not value]:
        raise Fault(f"the case's vars need the environment variable {unset[0]}, which is not set", "request")
    if new := [value for value in values.values() if len(value) >= SHORTEST and value not in secrets.values]:
        secrets.add(*new)

    def value_of(found: re.Match[str]) -> str:
        return values.get(found[1], found[0]) if found[1] else "${"

    return dict(map_text(case_vars, lambda text: _VARIABLE.sub(value_of, text)))


def without_secrets(value: Any) -> Any:
    """What is left to be sent as written: all but the secret variables and the escapes."""

    def kept(found: re.Match[str]) -> str:
        return found[0] if found[1] and not uses_secret_variable(found[0]) else ""

    return map_text(value, lambda text: _VARIABLE.sub(kept, text))


def escaped(value: Any) -> Any:
    """For vars from a log, whose text must never name a variable of ours."""
    return map_text(value, lambda text: text.replace("${", "$${"))
