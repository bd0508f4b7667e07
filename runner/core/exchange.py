"""One request to a target and its raw reply, which `evalrunner ask` prints."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Exchange:
    to: str  # such as "POST https://host/ask", a command line or a function's name
    request: Any = None
    headers: dict[str, str] = field(default_factory=dict)
    status: str | None = None  # such as "HTTP 200, application/json"; None if nothing came back
    reply: bytearray = field(default_factory=bytearray)
    failed: bool = False  # the reply tells of an error, so it holds no answer
