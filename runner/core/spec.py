"""The base of everything that people write in files. One class gives its checks, editor schema and stored form."""

import math
import re
from typing import Annotated, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"


class Spec(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=False,
        ser_json_inf_nan="constants",
        defer_build=True,  # a run pays only for the classes that it uses
    )

    SHORTHAND: ClassVar[str | None] = None  # the field that is meant where a file gives text in place of the mapping


def seconds(value: object) -> float:
    """Read a duration: a number of seconds, or text such as `500ms`, `90s` or `1h30m`."""
    text = str(value).strip().lower()
    if re.fullmatch(f"(?:{_PART})+", text):
        return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_PART, text))
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"{value!r} is not a duration; write seconds, or text such as 90s or 5m")
    return number


Seconds = Annotated[float, Field(gt=0), BeforeValidator(seconds, json_schema_input_type=float | str)]
Share = Annotated[float, Field(ge=0, le=1)]
