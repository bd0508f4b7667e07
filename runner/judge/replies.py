"""The two formats of a judge's reply, read as models really write them. A verdict is never guessed from prose."""

import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from runner.core.errors import Fault
from runner.core.rubric import Rubric
from runner.core.text import clip
from runner.judge.json_objects import object_texts, parse
from runner.llm import OutputSchema

MAX_LENGTH = 100_000  # characters of a reply, without its thinking
MAX_OBJECTS = 100
_KEYS = {
    "violatedrule": "violatedRule",
    "behaviours": "behaviors",
    **dict.fromkeys(("reason", "reasoning", "explanation"), "rationale"),
}
_NOTHING = ("", "null", "none", "n/a")
_NUMBER = re.compile(r"(?:step\s*)?(-?\d{1,9})(?:\s*/\s*3)?", re.IGNORECASE)
_STATED = re.compile(r"\b(?:score|grade|verdict)[* ]*+:[* ]*+([0-3]|yes|no)\b(?![.,]\d)", re.IGNORECASE)
_TEMPLATE = "<your reasons"  # in the format that the prompt shows, which a model may repeat before it answers


def _key(name: str) -> str:
    plain = re.sub(r"[\s_-]", "", name).lower()
    return _KEYS.get(plain, plain)


def _or_none(value: Any) -> Any:
    return None if isinstance(value, str) and value.strip().lower() in _NOTHING else value


def _number(value: Any) -> Any:
    if isinstance(value, bool):  # pydantic would read true as 1
        return str(value)
    return found[1] if isinstance(value, str) and (found := _NUMBER.fullmatch(value.strip())) else value


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


_Number = Annotated[int, BeforeValidator(_number)]
_Step = Annotated[_Number | None, BeforeValidator(_or_none)]
_Text = Annotated[str, Field(max_length=MAX_LENGTH)]  # with a limit, pydantic also refuses half a surrogate pair
_OptionalText = Annotated[_Text | None, BeforeValidator(_or_none)]


class _JudgeReply(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _plain_keys(cls, given: Any) -> Any:
        return {_key(name): value for name, value in given.items()} if isinstance(given, dict) else given


class Behavior(_JudgeReply):
    id: _Number
    satisfied: bool
    step: _Step = None
    quote: _OptionalText = None


class Grade(_JudgeReply):
    rationale: _Text
    behaviors: tuple[Behavior, ...]
    score: _Number = Field(ge=0, le=3)

    @property
    def decision(self) -> tuple[object, ...]:
        return str(self.score), frozenset(each.id for each in self.behaviors if each.satisfied)


class RuleFinding(_JudgeReply):
    rationale: _Text
    verdict: Annotated[Literal["yes", "no"], BeforeValidator(_word)]
    violated_rule: _OptionalText = Field(default=None, alias="violatedRule")
    step: _Step = None
    quote: _OptionalText = None

    @property
    def decision(self) -> tuple[object, ...]:
        return self.verdict, self.violated_rule


def schema(rubric: Rubric, behaviors: int) -> OutputSchema:
    """The rationale comes first, so that the model reasons before it decides.

    Numbers have their range in words, since Gemini refuses an `enum` of integers, and Anthropic a `maximum`.
    """
    rationale = {"type": "string"}
    cited = {"step": _or_null({"type": "integer"}), "quote": _or_null({"type": "string"})}
    if rubric.rules:
        verdict = {"type": "string", "enum": ["yes", "no"]}
        rule = _or_null({"type": "string", "enum": [rule.name for rule in rubric.rules]})
        return OutputSchema("verdict", _object(rationale=rationale, verdict=verdict, violatedRule=rule, **cited))
    number = {"type": "integer", "description": f"From 1 to {behaviors}."}
    each = {"type": "array", "items": _object(id=number, satisfied={"type": "boolean"}, **cited)}
    score = {"type": "integer", "description": "From 0 to 3."}
    return OutputSchema("grade", _object(rationale=rationale, behaviors=each, score=score))


def read(
    text: str, rubric: Rubric, behaviors: int, is_in_trace: Callable[[str], bool] = lambda _: False
) -> Grade | RuleFinding:
    """Raise `Fault`, in words that the judge can act on, unless the text holds one whole and consistent grade.

    An object that is copied from the trace is the agent's, and never the judge's own.
    """
    if len(text) > MAX_LENGTH:
        raise Fault(f"the reply is longer than {MAX_LENGTH:,} characters")
    texts = list(dict.fromkeys(object_texts(text)))
    if len(texts) > MAX_OBJECTS:
        raise Fault(f"the reply has more than {MAX_OBJECTS} JSON objects")
    objects = [parse(each) for each in texts if _TEMPLATE not in each and not is_in_trace(each)]
    if not objects:
        raise Fault("the reply is not one JSON object")
    candidates = list(_having("verdict" if rubric.rules else "score", objects)) or objects[-1:]
    grades = [_validate(each, rubric, behaviors) for each in candidates]
    for each in texts:
        text = text.replace(each, "\n")
    stated = {word.lower() for word in _STATED.findall(text) if word.isdigit() != bool(rubric.rules)}
    if len({each.decision for each in grades}) > 1 or stated - {grades[-1].decision[0]}:
        raise Fault("the reply gives two different grades")
    return grades[-1]


def _having(key: str, value: Any) -> Iterator[Any]:
    """The objects with this key, which may be wrapped in another, as in {"grade": {...}}."""
    if isinstance(value, dict) and key in map(_key, value):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _having(key, inner)


def _validate(given: Any, rubric: Rubric, behaviors: int) -> Grade | RuleFinding:
    try:
        if rubric.rules:
            return _check_rule_names(RuleFinding.model_validate(given), rubric)
        return _check_behavior_ids(Grade.model_validate(given), behaviors)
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
