"""What a run lends to a target."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from runner.core.config.common import EndpointConfig
from runner.core.secrets import Secrets
from runner.net.limiter import Limiter

if TYPE_CHECKING:
    from runner.net.client import Client
    from runner.warehouse import Warehouses


@dataclass(frozen=True)
class TargetContext:
    name: str
    limiter: Limiter
    secrets: Secrets
    warehouses: "Warehouses"
    folder: Path

    def connect(
        self, settings: EndpointConfig, url: str, headers: Mapping[str, str] | None = None
    ) -> AbstractAsyncContextManager["Client"]:
        from runner.net.client import connect  # a target that needs no server does not pay for aiohttp

        return connect(settings, url, self.limiter, folder=self.folder, headers=headers, secrets=self.secrets)
