"""The built-in demo agent. `api/demo.py` starts it and puts an `http` target in its place, so it has no `open`."""

from typing import Literal

from runner.core.config import TargetConfig


class DemoConfig(TargetConfig):
    FREE = True

    type: Literal["demo"]
    buggy: bool = False
