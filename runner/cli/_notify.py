"""`--notify`: post a run's verdict to a chat webhook. Its URL is a secret, so no message holds any part of it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from runner.core import jsonio
from runner.core.errors import EvalError, Fault
from runner.core.secrets import Secrets

TIMEOUT = 10  # seconds

log = structlog.get_logger()


def post(url: str, text: str) -> None:
    """A failed delivery is a warning. It is not tried again, since that could post the message twice."""
    if problem := asyncio.run(_deliver(url, text)):
        log.warning(f"the notification was not delivered: {problem}")


@contextmanager
def notifying_of_errors(url: str | None) -> Iterator[None]:
    """A run that cannot start has no verdict to post, and silence would look like a quiet night."""
    try:
        yield
    except EvalError as error:
        if url:
            from runner.reports.notification import quoted

            post(url, f"evalrunner NOT TRUSTED (exit 2): {quoted(str(error), 500)}")
        raise


async def _deliver(url: str, text: str) -> str | None:
    """Returns what went wrong. It quotes neither the server nor the system, as either may repeat the URL."""
    from runner.net import transport

    try:
        address = transport.parse_url(url)
        headers = transport.request_headers(address, {})
    except EvalError:
        return "--notify is not an http or https URL"
    request = transport.new_request("POST", address.copy_with(userinfo=b""), headers, jsonio.dumps({"text": text}))
    pool = transport.Transport(transport.tls_context(None), Secrets([url]), use_proxy=True)
    try:
        async with asyncio.timeout(TIMEOUT):
            response = await pool.send(request)
            await response.aclose()
    except TimeoutError:
        return f"there was no reply within {TIMEOUT}s"
    except (*transport.ERRORS, EvalError, Fault):
        return "the server could not be reached"
    finally:
        await pool.close()
    return None if response.is_success else f"the server answered HTTP {response.status_code}"
