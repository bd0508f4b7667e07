"""Settings of the `http` target."""

from typing import Any, Literal

from runner.core.config.common import Endpoint
from runner.core.spec import Spec


class Extract(Spec):
    """JMESPath rules that find each part of a reply."""

    intent: str | None = None
    answer: str | None = None
    refusal: str | None = None
    model: str | None = None
    rows: str | None = None
    columns: str | None = None  # the headings, where `rows` are arrays
    chart: str | None = None
    steps: str | None = None
    usage: str | None = None


class HttpConfig(Endpoint):
    type: Literal["http"]
    url: str
    params: dict[str, Any] | None = None
    body: Any = None
    extract: Extract | None = None
