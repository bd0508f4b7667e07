"""Saiku's AI Ask, and its typed queries as ground truth."""

from contextlib import AbstractAsyncContextManager
from typing import Literal

from pydantic import PositiveFloat

from runner.core.config import Limits, TargetConfig
from runner.core.reply import Target
from runner.targets import TargetContext
from runner.targets.templates import FixedHeadersConfig


class SaikuLimits(Limits):
    """A config that sets one limit keeps Saiku's default for the others."""

    requests_per_minute: PositiveFloat | None = 30


class SaikuConfig(FixedHeadersConfig, TargetConfig):
    RUNS_QUERIES = True
    NEEDS_CUBE = True

    type: Literal["saiku"]
    url: str
    username: str
    password: str
    limits: SaikuLimits | str = SaikuLimits()

    def open(self, context: TargetContext) -> AbstractAsyncContextManager[Target]:
        from runner.targets.saiku.target import open_target

        return open_target(self, context)
