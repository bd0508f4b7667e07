"""An Omni prompt set as a suite: the reply of its API for one set, or the body that creates one."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, Field, ValidationError

from runner.core.errors import EvalError, InvalidFiles, Problem
from runner.loading.nodes import PlainScalar, untyped
from runner.loading.records import json_error

# Omni judges a prompt that has no expectation by general rules. Here a case must say what would fail it.
GENERAL_EXPECTATION = "Answers the question that was asked, and states only what its queries returned"
_NAME_WORDS = 8


class _Prompt(BaseModel):
    prompt_text: str = Field(pattern=r"\S")
    expectation: str | None = None


class _PromptSet(BaseModel):
    name: str | None = None
    slug: str | None = None
    description: str | None = None
    prompts: list[_Prompt] = Field(min_length=1)


def read_prompt_set(path: Path) -> dict[str, Any]:
    """Return the suite as a file would have it."""
    found = _parse(path)
    cases = named(
        (
            slug(prompt.prompt_text) or "prompt",
            {
                "question": prompt.prompt_text.strip(),
                "expectation": (prompt.expectation or "").strip() or GENERAL_EXPECTATION,
            },
        )
        for prompt in found.prompts
    )
    name = (found.slug or "").strip() or slug(found.name or "") or path.stem
    head = {"name": name, "description": (found.description or found.name or "").strip()}
    return {key: value for key, value in head.items() if value} | {"cases": cases}


def named(cases: Iterable[tuple[str, dict[str, Any]]]) -> list[dict[str, Any]]:
    """Give each case its name, with a number if that is taken."""
    seen: Counter[str] = Counter()
    found: dict[str, dict[str, Any]] = {}
    for wanted, case in cases:
        name = wanted
        while name in found:
            seen[wanted] += 1
            name = f"{wanted}.{seen[wanted] + 1}"
        found[name] = {"name": name, **case}
    return list(found.values())


def as_yaml(value: object, width: int = 120) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=width)


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # PyYAML would leave 1e3 bare, which a suite reads as a number, and would write these line breaks unescaped.
        needs_quotes = untyped(PlainScalar(text)) != text or re.search("[\x85\u2028\u2029]", text)
        style = '"' if needs_quotes else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _Dumper.represent_text)


def _parse(path: Path) -> _PromptSet:
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        message = f"this is not JSON: {json_error(error)}"
        raise InvalidFiles([Problem("MALFORMED_JSON", str(path), getattr(error, "lineno", 1), message)]) from None
    advice = "save the reply of GET /api/v1/ai/eval/prompt-sets/{id}"
    if not isinstance(document, dict) or "prompt_sets" in document:
        raise EvalError(f"{path} is not one prompt set with its prompts; {advice}")
    try:
        return _PromptSet.model_validate(document.get("prompt_set", document))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "prompt_set"
        why = "it is blank" if first["type"] == "string_pattern_mismatch" else first["msg"]
        raise EvalError(f"{path} is not an Omni prompt set ({where}: {why}); {advice}") from None


def slug(text: str) -> str:
    return "-".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text).lower())[:_NAME_WORDS])[:80]
