"""The base class of what users write in files. It provides validation, the editor schema and the stored form."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from runner.core.errors import EvalError

_SPELLINGS = {
    0.001: "ms msec millisecond milliseconds",
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    86400: "d day days",
    604800: "w week weeks",
}
_UNITS = {word: length for length, words in _SPELLINGS.items() for word in words.split()}
_PART = rf"(\d+(?:\.\d+)?)\s*({'|'.join(_UNITS)})(?![a-z])\s*"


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

    SHORTHAND: ClassVar[str | None] = None  # the field to set when a file gives a plain string instead of a mapping


class InvalidOption(EvalError, ValueError):
    """A bad value given to the Python API."""


@contextmanager
def checking_option(*name: str) -> Iterator[None]:
    """Raise pydantic's first complaint as our own error. `name` is the option's, where pydantic cannot know it."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join([*name, *(part for part in first["loc"] if isinstance(part, str) and part.isidentifier())])
        if first["type"] == "extra_forbidden":
            raise InvalidOption(f"there is no option {place}") from None
        why = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
        raise InvalidOption(f"{place}: {why} (got {first['input']!r})") from None


class OptionSpec(Spec):
    """One that programs also construct, as an option of a run. A bad argument is an `EvalError`."""

    if not TYPE_CHECKING:

        def __init__(self, /, **values):
            with checking_option():
                super().__init__(**values)

        __init__.__pydantic_base_init__ = True  # so `model_validate`, which reads files, does not come through here


def seconds(value: object) -> float:
    """Read a duration: a number of seconds, or text such as `500ms`, `5 min` or `1h30m`."""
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
