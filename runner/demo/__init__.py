"""A generated warehouse and a rule-based analyst, so that a first run needs no key and no server."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path

from runner.demo.shop import build_warehouse

__all__ = ["build_warehouse", "serve"]


def serve(warehouse: Path, *, buggy: bool) -> AbstractAsyncContextManager[str]:
    """Serve the analyst on a free loopback port, in the `http` target's default protocol, and give its URL."""
    from runner.demo.server import listening  # only a run that asks the demo pays for aiohttp's server

    return listening(warehouse, buggy=buggy)
