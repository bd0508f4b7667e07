"""Settings of the targets that need no server of the user's."""

from typing import Any, Literal

from runner.core.config.common import Callee


class PythonConfig(Callee):
    type: Literal["python"]
    function: str  # module:attribute
    params: dict[str, Any] | None = None


class ReplayConfig(Callee):
    type: Literal["replay"]
    file: str
    target: str | None = None  # whose recordings, where the file holds several
    rows_from: str | None = None  # the tool whose last result is the rows, for traces that do not state any


class DemoConfig(Callee):
    type: Literal["demo"]
    buggy: bool = False
