"""The interface that each API's module implements, and the helpers that they share."""

from collections import defaultdict
from typing import Any, Protocol

from runner.core import jsonio
from runner.core.config import ProviderConfig
from runner.llm.parts import Call, Completion, Json, Prompt

FILTERED = "The provider's content filter blocked this."
_MAX_TOKENS = 10**12


class Stream(Protocol):
    """Builds, from events, the body that would have come without streaming."""

    def add(self, event: Json) -> bool:
        """Take an event, and say whether it holds tokens."""

    def body(self) -> Json: ...


class Dialect(Protocol):
    """A module that speaks one API. A body of the wrong shape may raise any lookup or type error."""

    PATH: str
    LAST_EVENTS: tuple[str, ...]  # the types of event that end a stream

    def headers(self, key: str | None) -> dict[str, str]: ...

    def cap_field(self, settings: ProviderConfig) -> str: ...

    def write(self, prompt: Prompt, stream: bool) -> Json: ...

    def read(self, body: Json) -> Completion: ...

    def new_stream(self) -> Stream: ...


class PartialObject:
    """A JSON object whose text arrives in pieces."""

    def __init__(self, fields: Json) -> None:
        self.fields = fields
        self._pieces: defaultdict[str, list[str]] = defaultdict(list)

    def append(self, name: str, piece: str) -> None:
        self._pieces[name].append(piece)

    def whole(self) -> Json:
        joined = {name: (self.fields.get(name) or "") + "".join(pieces) for name, pieces in self._pieces.items()}
        return self.fields | joined


def call(call_id: Any, name: Any, arguments: Any) -> Call:
    """Arguments come as JSON text or as an object, and for a tool without parameters as nothing at all."""
    return Call(str(call_id or ""), str(name or ""), decoded(arguments) if arguments else {})


def decoded(arguments: Any) -> Any:
    """Text that is not JSON stays text, so that the model can be shown its mistake."""
    try:
        return jsonio.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return arguments


def tokens(counts: Any, name: str) -> int:
    """One count from a usage object. Either may be missing or null."""
    count = counts.get(name) if counts else None
    return int(count) if isinstance(count, int | float) and 0 < count < _MAX_TOKENS else 0


def model_name(body: Json) -> str | None:
    name = body.get("model")
    return name if name and isinstance(name, str) else None
