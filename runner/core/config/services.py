"""Settings of the Saiku and Omni targets. Setting one of their limits leaves the service's own default for the rest."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from runner.core.config.common import BaseTargetConfig, EndpointConfig, Limits
from runner.core.spec import Seconds


class SaikuLimits(Limits):
    requests_per_minute: PositiveFloat | None = 30


class SaikuConfig(EndpointConfig, BaseTargetConfig):
    type: Literal["saiku"]
    url: str
    username: str
    password: str
    limits: SaikuLimits | str = SaikuLimits()


class OmniLimits(Limits):
    concurrency: PositiveInt = 4  # more jobs would only wait for their share of the requests
    requests_per_minute: PositiveFloat | None = 60


class OmniConfig(EndpointConfig, BaseTargetConfig):
    OPERATIONAL = EndpointConfig.OPERATIONAL | {"pollInterval"}

    type: Literal["omni"]
    url: str
    api_key: str
    model_id: str
    branch_id: str | None = None
    topic: str | None = Field(default=None, max_length=256)
    poll_interval: Seconds = 3
    limits: OmniLimits | str = OmniLimits()
