"""Omni's agent, asked through its AI jobs, and its semantic queries as ground truth."""

from contextlib import AbstractAsyncContextManager
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from runner.core.config import EndpointConfig, Limits, TargetConfig
from runner.core.reply import Target
from runner.core.spec import Seconds
from runner.targets import TargetContext
from runner.targets.templates import FixedHeadersConfig


class OmniLimits(Limits):
    """A config that sets one limit keeps Omni's default for the others."""

    concurrency: PositiveInt = 4  # more jobs would only wait for their share of the requests
    requests_per_minute: PositiveFloat | None = 60


class OmniConfig(FixedHeadersConfig, TargetConfig):
    OPERATIONAL = EndpointConfig.OPERATIONAL | {"pollInterval"}
    RUNS_QUERIES = True
    REPORTS_INTENT = False
    KEEPS_JOBS = True
    LOCAL_ONLY = True  # a job must never be created twice

    type: Literal["omni"]
    url: str
    api_key: str
    model_id: str
    branch_id: str | None = None
    topic: str | None = Field(default=None, max_length=256)
    poll_interval: Seconds = 3
    limits: OmniLimits | str = OmniLimits()

    def open(self, context: TargetContext) -> AbstractAsyncContextManager[Target]:
        from runner.targets.omni.target import open_target

        return open_target(self, context)
