"""From nodes to any `Spec`, led by its annotations.

A field's type says how its value is read: text stays as it was typed, one value stands for a list of one, and a choice
may be in any letter case. Pydantic then checks the values. All that is wrong is recorded, and none of it is raised.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache, partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BeforeValidator, ValidationError
from pydantic_core import ErrorDetails

from runner.core.spec import Spec
from runner.core.suite import Tolerance
from runner.core.text import clip, suggest
from runner.loading.cells import Notation
from runner.loading.nodes import Diagnostics, MappingNode, SequenceNode, UnresolvedText, untyped

S = TypeVar("S", bound=Spec)

BAD: Any = object()  # stands for a value that cannot be used, and needs no further message

_UNKNOWN_NOTATION = Notation(decimal_mark=None, day_first=None)
_PERCENT = re.compile(r"(\d+(?:\.\d+|,\d\d?)?)\s*%")
_WORKBOOKS = (".xls", ".ods", ".numbers")
_OTHER_NAMES = {  # what other tools and people call our fields
    "name": "id|case|title",
    "question": "prompt|input|query|ask",
    "expectedAnswerContains": "answer|expected_?answer|expected_?output|ideal|contains",
    "referenceSql": "sql|(gold|expected)_?(sql|query)",
    "notes": "description|comments?|remarks?",
    "cases": "tests|questions|prompts",
    "url": "endpoint|base_?url",
    "baseUrl": "url|endpoint",
    "answer": "text|output|response|reply|content|message",
    "rows": "records|data|results?",
}
_HOMES = {  # where the fields belong that are often written one level too high
    "defaults": "tolerance|orderMatters|matchColumns|expectedIntent",
    "tolerance": "absolute|relative",
    "limits": "concurrency|(requests|tokens)PerMinute",
    "gates": "minPassRate|minCoverage|maxDegraded|maxLatencyP95|maxCostPerCase",
    "budget": "maxCost|maxTokens|maxTime",
    "params": "temperature|top_p|seed",
}


@dataclass(slots=True)
class Location:
    """Where a value stands."""

    diagnostics: Diagnostics
    name: str
    line: int
    in_list: bool = False

    def refuse(self, code: str, message: str) -> Any:
        self.diagnostics.error(code, self.line, f'"{self.name}" {message}')
        return BAD

    def mismatch(self, wanted: str, value: Any) -> Any:
        if value is BAD:
            return BAD
        found = {MappingNode: "a mapping", SequenceNode: "a list", NoneType: "empty"}.get(type(value), "a single value")
        hint = "; put quotes around text that holds a colon" if (wanted, found) == ("text", "a mapping") else ""
        if isinstance(value, str) and value.lower().endswith(_WORKBOOKS):
            hint = '; this kind of workbook cannot be read, so save it as .xlsx or "CSV UTF-8"'
        if self.in_list:
            return self.refuse("TYPE_MISMATCH", f"has an item that must be {wanted}, but is {found}{hint}")
        return self.refuse("TYPE_MISMATCH", f"must be {wanted}, but is {found}{hint}")


Shape = Callable[[Any, Location], Any]


def build(model: type[S], node: MappingNode, diagnostics: Diagnostics, also: Collection[str] = ()) -> S | None:
    """`also` names the fields of this mapping that the caller reads itself."""
    return validate(model, read_fields(model, node, diagnostics, also), node, diagnostics)


def read_fields(
    model: type[Spec], node: MappingNode, diagnostics: Diagnostics, also: Collection[str] = ()
) -> dict[str, Any]:
    """The fields that have a value, by the names that files use."""
    shapes, values = _shapes(model), {}
    for key, value in node.items():
        shape = shapes.get(key)
        if shape is None:
            if key not in also:
                diagnostics.error("UNKNOWN_FIELD", node.lines[key], unknown_field(key, (*shapes, *also)))
        elif value is not None and not (isinstance(value, str) and not value.strip()):
            values[key] = shape(value, Location(diagnostics, key, node.lines[key]))
        elif value is None and key in _liftable(model):
            values[key] = None
    return values


def validate(model: type[S], values: dict[str, Any], node: MappingNode, diagnostics: Diagnostics) -> S | None:
    usable = {key: value for key, value in values.items() if value is not BAD}
    whole = len(usable) == len(values)
    try:
        built = model.model_validate(usable, by_name=False)
    except ValidationError as error:
        for detail in error.errors():
            key = str(detail["loc"][0]) if detail["loc"] else None
            if key is None and whole:
                diagnostics.error("INVALID_VALUE", node.line, detail["msg"].removeprefix("Value error, "))
            elif key is not None and not _holds_bad(values.get(key)):
                _explain(detail, model, node, Location(diagnostics, key, node.line_of(key)))
        return None
    return built if whole else None


def _holds_bad(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_bad, value.values() if isinstance(value, dict) else value))
    return value is BAD


def field_names(model: type[Spec]) -> Collection[str]:
    return _shapes(model).keys()


@lru_cache(maxsize=256)  # a generated suite repeats its mistake in every case
def unknown_field(key: str, known: tuple[str, ...]) -> str:
    def look_up(table: dict[str, str]) -> str | None:
        bare = key.replace(" ", "")
        return next((name for name in known if name in table and re.fullmatch(table[name], bare, re.I)), None)

    advice = f'; it goes under "{home}"' if (home := look_up(_HOMES)) else hint(look_up(_OTHER_NAMES) or key, known)
    return f'unknown field "{clip(key, 60)}"{advice}'


def hint(word: str, known: Collection[str]) -> str:
    """The nearest known word, or else all of them if they are few."""
    return suggest(clip(word, 60), known) or (f"; choose from {', '.join(known)}" if 0 < len(known) <= 15 else "")


def _explain(detail: ErrorDetails, model: type[Spec], node: MappingNode, location: Location) -> None:
    kind, message = detail["type"], detail["msg"]
    if kind == "missing":
        if node.get(location.name) is None:
            location.refuse("MISSING_FIELD", "is required")
        else:
            location.refuse("BLANK_FIELD", "is blank")
    elif message.startswith("Input should"):
        code = "INVALID_TOLERANCE" if model is Tolerance else "INVALID_VALUE"
        wanted = (
            message.removeprefix("Input should").partition(", unable")[0].replace("a valid boolean", "true or false")
        )
        location.refuse("TYPE_MISMATCH" if kind.endswith(("_type", "_parsing")) else code, f"must{wanted}")
    else:
        location.refuse("INVALID_VALUE", f"is not valid: {message.removeprefix('Value error, ')}")


@cache
def _shapes(model: type[Spec]) -> dict[str, Shape]:
    fields = model.model_fields.items()
    return {field.alias or name: _shape_of(field.rebuild_annotation()) for name, field in fields}


@cache
def _liftable(model: type[Spec]) -> set[str]:
    """The fields whose default an explicit null takes away, such as a service's usual rate limit."""
    optional = ((name, field) for name, field in model.model_fields.items() if NoneType in get_args(field.annotation))
    return {field.alias or name for name, field in optional if field.default is not None}


def _shape_of(annotation: Any) -> Shape:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        reads_itself = any(isinstance(extra, BeforeValidator) for extra in arguments)
        return _anything if reads_itself else _shape_of(arguments[0])
    if origin in (Union, UnionType):
        return _union([member for member in arguments if member is not NoneType])
    if origin is Literal:
        return partial(_choice, {_folded(choice): choice for choice in arguments})
    if origin in (tuple, list):
        return partial(_list, _shape_of(arguments[0]), _has_text_form(arguments[0]))
    if origin is dict:
        return partial(_mapping, _any_text if arguments[1] is str else _shape_of(arguments[1]))
    if _is_spec(annotation):
        return partial(_spec, annotation)
    return {str: _text, datetime: _time, int: _number, float: _number}.get(annotation, _anything)


def _is_spec(annotation: Any) -> bool:
    return isinstance(annotation, type) and get_origin(annotation) is None and issubclass(annotation, Spec)


def _has_text_form(annotation: Any) -> bool:
    """Rows and turns have none, and Saiku refuses a lone one where a list is wanted."""
    return bool(annotation.SHORTHAND) if _is_spec(annotation) else get_origin(annotation) is not dict


def _union(members: list[Any]) -> Shape:
    specs = [member for member in members if _is_spec(member)]
    if len(members) == 1:
        return _shape_of(members[0])
    if members == [str, tuple[str, ...]]:
        return _shape_of(members[1])
    if len(specs) == 1 and str in members:
        return lambda value, location: (
            _text(value, location) if isinstance(value, str) else _spec(specs[0], value, location)
        )
    return _anything


def _anything(value: Any, location: Location) -> Any:
    return untyped(value)


def _any_text(value: Any, location: Location) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str) else location.mismatch("text", value)


def _text(value: Any, location: Location) -> Any:
    text = _any_text(value, location)
    return text if text is BAD or text.strip() else location.refuse("BLANK_FIELD", "holds a blank item")


def _number(value: Any, location: Location) -> Any:
    read = untyped(value)
    if location.name == "relative" and (percent := _PERCENT.fullmatch(str(read))):  # as a spreadsheet saves a share
        return float(f"{percent[1].replace(',', '.')}e-2")
    return location.refuse("TYPE_MISMATCH", "must be a number") if isinstance(read, bool) else read


def _time(value: Any, location: Location) -> Any:
    text = _text(value, location)
    try:
        return text if text is BAD else datetime.fromisoformat(_UNKNOWN_NOTATION.date(text.strip()) or text.strip())
    except ValueError:
        serial = ", which may be a spreadsheet's serial number" if re.fullmatch(r"\d{5}(\.\d+)?", text) else ""
        return location.refuse(
            "INVALID_VALUE", f'is "{clip(text, 60)}"{serial}; write it as 2025-03-31 or 2025-03-31T09:00:00Z'
        )


def _folded(choice: object) -> str:
    return str(choice).strip().casefold().replace("_", "-").replace(" ", "-")


def _choice(choices: dict[str, Any], value: Any, location: Location) -> Any:
    text = _text(value, location)
    if text is BAD or (choice := choices.get(_folded(text), BAD)) is not BAD:
        return BAD if text is BAD else choice
    if isinstance(value, UnresolvedText):
        return location.refuse("MISSING_VARIABLE", f"needs {value} to be set here too")
    return location.refuse(
        "INVALID_VALUE", f'cannot be "{clip(text, 60)}"{hint(text, list(map(str, choices.values())))}'
    )


def _list(item_shape: Shape, one_will_do: bool, value: Any, location: Location) -> Any:
    if isinstance(value, SequenceNode):
        places = zip(value, value.lines, strict=True)
        items = [
            item_shape(item, Location(location.diagnostics, location.name, line, in_list=True)) for item, line in places
        ]
    else:
        items = [item_shape(value, location) if one_will_do else location.mismatch("a list", value)]
    return BAD if BAD in items else tuple(items)


def _mapping(item_shape: Shape, value: Any, location: Location) -> Any:
    if not isinstance(value, MappingNode):
        return location.mismatch("a mapping", value)
    if item_shape is _anything:
        return untyped(value)
    items = {
        key: item_shape(item, Location(location.diagnostics, key, value.lines[key])) for key, item in value.items()
    }
    return BAD if BAD in items.values() else items


def _spec(model: type[Spec], value: Any, location: Location) -> Any:
    if model.SHORTHAND and isinstance(value, str):
        text, value = value, MappingNode(location.line)
        value.put(model.SHORTHAND, text, location.line)
    if not isinstance(value, MappingNode):
        return location.mismatch(f"a mapping (of {', '.join(field_names(model))})", value)
    return build(model, value, location.diagnostics) or BAD
