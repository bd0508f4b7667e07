"""What the targets for hosted services share."""

from functools import partial
from typing import TypeVar

import anyio
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from runner.core.errors import FatalTargetError, Fault
from runner.core.reply import CallStats
from runner.net.client import Client, Reader, Request
from runner.net.response import Response


class ServiceModel(BaseModel):
    """The fields that we read from a service's JSON. Other fields are allowed."""

    model_config = ConfigDict(alias_generator=to_camel, extra="allow", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: object) -> object:
        return {name: value for name, value in data.items() if value is not None} if isinstance(data, dict) else data


W = TypeVar("W", bound=ServiceModel)


async def parse(response: Response, shape: type[W]) -> W:
    try:
        return shape.model_validate(await response.json())
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "body"
        raise Fault(f"the reply has an unexpected shape ({place}: {first['msg']}): {response.excerpt}") from None


async def parse_error(response: Response, shape: type[W]) -> W:
    """Read the body of a failure, which a proxy may have replaced with anything."""
    try:
        return shape.model_validate_json(await response.body())
    except ValidationError:
        return shape()


class Login:
    """Checks the credentials with one call before any other is made. If that fails, the target is stopped."""

    def __init__(self, client: Client, path: str, read: Reader[None]) -> None:
        self._call = partial(client.call, Request("GET", path), read)
        self._lock = anyio.Lock()
        self._passed = False
        self._fault: Fault | None = None

    async def ensure(self, call_stats: CallStats | None = None) -> None:
        started = anyio.current_time()
        async with self._lock:
            if not self._passed and not self._fault:
                try:
                    await self._call()
                    self._passed = True
                except Fault as fault:
                    self._fault = fault
        if call_stats:
            call_stats.waited_ms += (anyio.current_time() - started) * 1000
        if self._fault:
            raise FatalTargetError(str(self._fault), self._fault.kind)
