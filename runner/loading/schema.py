"""JSON Schemas for editors. They allow what the readers allow beyond the models, such as one value for a list."""

import re
from functools import reduce
from operator import or_
from types import GenericAlias
from typing import Any, Literal

import structlog
from pydantic import Field, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from runner.core.config import Settings, TargetConfig
from runner.core.datafile import DataFile, RecordFile
from runner.core.errors import EvalError
from runner.core.rubric import Rubric
from runner.core.spec import Spec
from runner.core.suite import Case, Suite
from runner.loading.casefiles import CASE_FILES
from runner.loading.cases import SUITE_WIDE
from runner.loading.sections import MODELS
from runner.loading.table import TABLES
from runner.loading.target_types import find_type, type_names
from runner.loading.turns import CONVERSATION_WIDE

FileKind = Literal["suite", "config", "rubric"]
Schema = dict[str, Any]

_VARIABLE = {"type": "string", "pattern": r"\$\{"}


def file_schema(kind: FileKind) -> Schema:
    return titled({"suite": _suite, "config": _config, "rubric": _rubric}[kind](), kind)


def titled(schema: Schema, kind: str) -> Schema:
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": f"evalrunner {kind}"}


class _Generator(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        choices = schema["expected"]
        return {"enum": list(dict.fromkeys([*choices, *(c.lower() for c in choices if isinstance(c, str))]))}

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> JsonSchemaValue:
        return {"type": "string", "pattern": r"^\d{4}-\d\d-\d\d"}

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        listed = super().tuple_schema(schema)
        return {"anyOf": [listed, listed["items"]]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        mapping = super().model_schema(schema)
        return mapping | {"type": ["object", "string"]} if schema["cls"].SHORTHAND else mapping

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def model_schema(base: type[Spec], **fields: Any) -> Schema:
    model: type[Spec] = create_model("File", __base__=base, **fields)
    return model.model_json_schema(schema_generator=_Generator) | {"patternProperties": {"^x-": {}}}


def _rubric() -> Schema:
    return Rubric.model_json_schema(schema_generator=_Generator)


def _suite() -> Schema:
    schema = model_schema(Suite, cases=(list[Case], Field(min_length=1)))
    top, case = schema["properties"], schema["$defs"]["Case"]
    fields = case["properties"]
    case["required"] = ["name"]  # the question may be a default
    fields["history"] = fields["history"]["anyOf"][0]
    rows = {"type": ["array", "null"], "items": {"type": "object"}}
    fields["expectedRows"] = {"anyOf": [rows, _file(DataFile, TABLES)]}
    turn = {name: field for name, field in fields.items() if name not in CONVERSATION_WIDE}
    turn = {"type": ["object", "string"], "properties": turn, "additionalProperties": False}
    fields["turns"] = {"type": "array", "items": turn, "minItems": 1}
    top["cases"] = {"anyOf": [top["cases"], _file(RecordFile, CASE_FILES)]}
    defaults = {name: field for name, field in fields.items() if name != "turns"}
    top["defaults"] = {"type": "object", "properties": defaults, "additionalProperties": False}
    top.update({name: fields[name] for name in SUITE_WIDE})
    return schema


def _file(model: type[DataFile], endings: tuple[str, ...]) -> Schema:
    """A path, or a mapping that says how to read it."""
    path = {"type": "string", "pattern": f"({'|'.join(map(re.escape, endings))})$"}
    mapping: Schema = model.model_json_schema(schema_generator=_Generator) | {"type": "object"}
    mapping["properties"]["file"] = path
    return {"anyOf": [path, mapping]}


def _target_type(name: str) -> type[TargetConfig] | None:
    try:
        return find_type(name)
    except EvalError as error:
        structlog.get_logger().warning(f"the schema leaves out a target type: {error}")
        return None


def _config() -> Schema:
    types = [model for name in type_names() if (model := _target_type(name))]
    sections = {"targets": reduce(or_, types), **MODELS}
    schema = model_schema(
        Settings, **{name: (GenericAlias(dict, (str, model)), {}) for name, model in sections.items()}
    )
    for definition in (schema, *schema["$defs"].values()):
        fields = definition.get("properties", {})
        fields.update({name: {"anyOf": [field, _VARIABLE]} for name, field in fields.items() if name != "type"})
    for model in types:
        target = schema["$defs"][model.__name__]
        target["properties"]["matrix"] = {"type": "object", "additionalProperties": {"type": ["array", "object"]}}
        # A matrix may supply any setting but the type.
        target["if"], target["else"] = {"required": ["matrix"]}, {"required": target.get("required", [])}
        target["required"] = ["type"]
    return schema
