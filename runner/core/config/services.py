"""Settings of the Saiku and Omni targets."""

from typing import Literal

from runner.core.config.common import Endpoint, Limits


class SaikuConfig(Endpoint):
    type: Literal["saiku"]
    url: str
    username: str
    password: str
    limits: Limits | str = Limits(requests_per_minute=30)


class OmniConfig(Endpoint):
    type: Literal["omni"]
    url: str
    api_key: str
    model_id: str
    branch_id: str | None = None
    topic: str | None = None
    limits: Limits | str = Limits(concurrency=4, requests_per_minute=60)
