"""The two formats of a judge's reply. A verdict is never guessed from a reply in any other format."""

import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from runner.core.errors import Fault
from runner.core.rubric import Rubric
from runner.core.text import clip
from runner.llm import OutputSchema

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)  # from servers that ignore the schema


class _JudgeReply(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)


class Behavior(_JudgeReply):
    id: int
    satisfied: bool
    step: int | None = None
    quote: str | None = None


class Grade(_JudgeReply):
    rationale: str
    behaviors: tuple[Behavior, ...]
    score: int = Field(ge=0, le=3)


class RuleFinding(_JudgeReply):
    rationale: str
    verdict: Literal["yes", "no"]
    violated_rule: str | None = Field(default=None, alias="violatedRule")
    step: int | None = None
    quote: str | None = None


def schema(rubric: Rubric, behaviors: int) -> OutputSchema:
    """The rationale comes first, so that the model reasons before it decides."""
    rationale = {"type": "string"}
    cited = {"step": _or_null({"type": "integer"}), "quote": _or_null({"type": "string"})}
    if rubric.rules:
        verdict = {"type": "string", "enum": ["yes", "no"]}
        rule = _or_null({"type": "string", "enum": [rule.name for rule in rubric.rules]})
        return OutputSchema("verdict", _object(rationale=rationale, verdict=verdict, violatedRule=rule, **cited))
    number = {"type": "integer", "enum": list(range(1, behaviors + 1))}
    each = {"type": "array", "items": _object(id=number, satisfied={"type": "boolean"}, **cited)}
    score = {"type": "integer", "enum": [0, 1, 2, 3]}
    return OutputSchema("grade", _object(rationale=rationale, behaviors=each, score=score))


def read(text: str, rubric: Rubric, behaviors: int) -> Grade | RuleFinding:
    """Raise `Fault`, in words that the judge can act on, unless the text is a whole and consistent reply."""
    document = fenced[1] if (fenced := _FENCED.fullmatch(text.strip())) else text
    try:
        if rubric.rules:
            return _check_rule_names(RuleFinding.model_validate_json(document), rubric)
        return _check_behavior_ids(Grade.model_validate_json(document), behaviors)
    except ValidationError as error:
        raise Fault(_explain(error)) from None


def _check_rule_names(finding: RuleFinding, rubric: Rubric) -> RuleFinding:
    names = [rule.name for rule in rubric.rules]
    if finding.verdict == "yes" and finding.violated_rule:
        raise Fault('the verdict is "yes", yet violatedRule is not null')
    if finding.verdict == "no" and finding.violated_rule not in names:
        raise Fault(f'the verdict is "no", but violatedRule is not one of {", ".join(names)}')
    return finding


def _check_behavior_ids(grade: Grade, behaviors: int) -> Grade:
    ids, wanted = sorted(each.id for each in grade.behaviors), list(range(1, behaviors + 1))
    if ids != wanted:
        raise Fault(f"behaviors must have the ids {wanted}, once each, and has {clip(str(ids))}")
    return grade


def _explain(error: ValidationError) -> str:
    problems = error.errors(include_input=False)[:3]
    if not problems[0]["loc"]:
        return "the reply is not one JSON object"
    return "; ".join(
        ".".join(map(str, each["loc"]))
        + (" is missing" if each["type"] == "missing" else each["msg"].removeprefix("Input"))
        for each in problems
    )


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _or_null(definition: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [definition, {"type": "null"}]}
