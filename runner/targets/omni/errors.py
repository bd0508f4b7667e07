"""The HTTP statuses that mean something unusual when Omni sends them."""

from typing import Any

from runner.core.errors import FatalTargetError, Fault
from runner.net.response import Response
from runner.targets.service import ServiceModel, parse_error


class OmniErrorBody(ServiceModel):
    error: Any = None  # an object where the authentication layer answers; routes give a `detail` instead


async def check(response: Response) -> None:
    """A bad key gives 403, as does a missing permission, which may concern one route alone."""
    if response.status == 403:
        if isinstance((await parse_error(response, OmniErrorBody)).error, dict):
            raise _refused(response)
        raise Fault(f"the API key lacks a permission or a feature (HTTP 403: {response.excerpt})", "request")
    if not response.ok:
        raise await response.fault()


async def read_whoami(response: Response) -> None:
    await response.body()
    if response.status in (400, 403):  # 400 is a key that does not fit in the header
        raise _refused(response)
    if response.status != 404:  # the published spec lacks this route, so it may be absent
        await check(response)


def _refused(response: Response) -> FatalTargetError:
    return FatalTargetError(f"Omni refused the API key (HTTP {response.status}: {response.excerpt})", "credentials")
