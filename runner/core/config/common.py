"""Settings that every kind of target shares."""

from typing import ClassVar

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from runner.core.config.price import Price
from runner.core.spec import Seconds, Spec


class Limits(Spec):
    concurrency: PositiveInt = 8
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None


class CallConfig(Spec):
    """Anything that is called under limits: a target or a judge."""

    # Fields that do not change what answers, so that a resumed run may differ in them.
    OPERATIONAL: ClassVar[frozenset[str]] = frozenset(
        {"limits", "timeout", "retries", "maxReplyBytes", "caFile", "useProxy", "price"}
        | {"apiKey", "username", "password"}
    )

    limits: Limits | str = Limits()  # a mapping, or the name of a shared limit
    timeout: Seconds = 120
    retries: NonNegativeInt = 4
    price: Price | None = None


class BaseTargetConfig(CallConfig):
    """What every type of target has."""

    run_sql: bool | None = None  # a reply without rows gets them by running its SQL


class EndpointConfig(CallConfig):
    """A callee that is reached over HTTP."""

    headers: dict[str, str] = Field(default_factory=dict)
    max_reply_bytes: PositiveInt = 32 * 2**20
    ca_file: str | None = None
    use_proxy: bool = True  # the one that the environment names, if any
