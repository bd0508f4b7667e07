"""Settings of the targets that need no server of the user's."""

from typing import Any, Literal

from runner.core.config.common import BaseTargetConfig
from runner.core.datafile import Encoding


class PythonConfig(BaseTargetConfig):
    type: Literal["python"]
    function: str  # module:attribute
    params: dict[str, Any] | None = None


class ReplayConfig(BaseTargetConfig):
    type: Literal["replay"]
    file: str
    columns: dict[str, str] | None = None  # for each field of a recording, the heading or key that holds it
    sheet: str | None = None
    encoding: Encoding | None = None
    target: str | None = None  # whose recordings, where the file holds several
    rows_from: str | None = None  # the tool whose last result is the rows, for traces that do not state any


class DemoConfig(BaseTargetConfig):
    type: Literal["demo"]
    buggy: bool = False
